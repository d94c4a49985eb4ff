"""Carries out each line of a conversation: a message, or a slash command."""

from __future__ import annotations

import difflib
import re
from typing import TYPE_CHECKING, Any

from genesis_cluster.errors import GenesisError, InputError, from_fault, from_os_error
from genesis_cluster.frontends.cli.chat import commands
from genesis_cluster.frontends.cli.chat.turns import Typewriter, print_afterword, turn_document
from genesis_cluster.frontends.cli.following import follow
from genesis_cluster.frontends.cli.formats.terminal import print_result
from genesis_cluster.frontends.cli.output import INTERRUPTED, error_document, notify, print_error
from genesis_cluster.frontends.cli.result import exit_code_of, result_document
from genesis_cluster.v1.chat_pb2 import ChatIntent, ChatTurn
from genesis_cluster.v1.goal_pb2 import Status

if TYPE_CHECKING:
    from genesis_cluster.client import Client
    from genesis_cluster.client.conversation import Conversation

# A message may well begin with a path, such as /etc/hosts.
COMMAND = re.compile(r"(/[a-zA-Z]*)(?:\s+(.*))?", re.DOTALL)
# Bytes that were not UTF-8, and the NULs that fill UTF-16.
UNDECODED = re.compile(r"[\x00\udc80-\udcff]")


class Session:
    def __init__(self, client: Client, conversation: Conversation, as_json: bool) -> None:
        self.client = client
        self.conversation = conversation
        self.as_json = as_json
        self.over = False
        self.exit_code = 0
        """The highest that any line has earned."""
        self._entries: list[dict[str, Any]] = []
        self._error: dict[str, object] = {}

    def document(self) -> dict[str, object]:
        chat = self.conversation.chat
        return {"chat": chat.id, "project": chat.project, "turns": self._entries, **self._error}

    def take(self, line: str) -> None:
        """An error ends the line, and not the conversation."""
        if not (line := line.strip()):
            return
        entry: dict[str, Any] = {}
        self._entries.append(entry)
        try:
            if UNDECODED.search(line):
                raise InputError(
                    "bad_message", f"the line {line[:40]!a} is not UTF-8 text\nType it or save it as UTF-8."
                )
            if typed := COMMAND.fullmatch(line):
                self._obey(typed[1].lower(), typed[2] or "", entry)
            else:
                self._say(line, ChatIntent.INTENT_UNSPECIFIED, entry)
        except BrokenPipeError:
            raise
        except (GenesisError, OSError) as cause:
            error = from_os_error(cause) if isinstance(cause, OSError) else cause
            entry |= error_document(error)
            self.fail(error)

    def fail(self, error: GenesisError) -> None:
        print_error(error, as_json=False)
        if error.exit_code > self.exit_code:
            self.exit_code, self._error = error.exit_code, error_document(error)

    def _obey(self, name: str, argument: str, entry: dict[str, Any]) -> None:
        entry["command"] = name
        if not (command := commands.COMMANDS.get(commands.ALIASES.get(name, name))):
            near = difflib.get_close_matches(name, commands.COMMANDS, n=1)
            advice = f"Did you mean {near[0]}?" if near else "/help lists them."
            raise InputError("bad_usage", f"{name[:40]} is not a command\n{advice}")
        if bool(argument) != bool(command.argument):
            problem = f"needs its {command.argument}" if command.argument else "takes nothing after it"
            raise InputError("bad_usage", f"{name} {problem}\nWrite: {name} {command.argument}".rstrip())
        if command.run:
            entry |= command.run(self, argument)
        else:
            self._say(argument, command.intent, entry)

    def _say(self, text: str, intent: ChatIntent.ValueType, entry: dict[str, Any]) -> None:
        typewriter = Typewriter()

        def show(turn: ChatTurn) -> None:
            entry.update(turn_document(turn))
            if not self.as_json:
                typewriter.show(turn)

        turn = self.conversation.say(text, intent, show)
        if not self.as_json:
            print_afterword(turn)
        if turn.HasField("fault"):
            raise from_fault(turn.fault)
        if turn.interrupted:
            raise INTERRUPTED
        if turn.intent == ChatIntent.INTENT_PROGRESS:
            entry |= commands.goals(self, "")
        elif turn.intent == ChatIntent.INTENT_GOAL:
            self._pursue(turn, entry)

    def _pursue(self, turn: ChatTurn, entry: dict[str, Any]) -> None:
        goal = self.conversation.start_goal(turn)
        try:
            notify(f"goal {goal.id} in {goal.repo}; Ctrl-C cancels it")
            goal = follow(self.client, goal.id)
        except KeyboardInterrupt:
            goal = self.client.cancel(goal.id)
            raise
        finally:
            entry |= turn_document(self.conversation.record(turn, goal)) | {"goal": result_document(goal)}
            if not (self.as_json or goal.HasField("fault")):
                print_result(goal)
        if goal.HasField("fault"):
            raise from_fault(goal.fault)
        self.exit_code = max(self.exit_code, exit_code_of(goal))
        if goal.status in (Status.STATUS_VERIFIED, Status.STATUS_NEEDS_REVIEW):
            notify(f"Your files are unchanged. To write the patch: /apply {goal.id}")
