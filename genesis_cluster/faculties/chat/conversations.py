"""Conversations as a whole: one method for each call of ChatService, and a thread for each open turn."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from threading import Condition, Event, Thread

from genesis_cluster.base.enums import enum_name
from genesis_cluster.base.project_names import project_name
from genesis_cluster.errors import EnvironmentFault, GenesisError, InputError, from_bug
from genesis_cluster.faculties.chat.admission import admit, check_ids
from genesis_cluster.faculties.chat.history import History
from genesis_cluster.faculties.chat.reply import ChatServices, Reply
from genesis_cluster.faculties.chat.router import Router
from genesis_cluster.v1 import chat_pb2 as pb
from genesis_cluster.v1.chat_pb2 import Chat, ChatMessage, ChatTurn
from genesis_cluster.v1.goal_pb2 import Goal, Status
from genesis_cluster.v1.memory_pb2 import Memory

log = logging.getLogger(__name__)

MOST_OPEN_TURNS = 16
STOP_SECONDS = 10
# Enough to talk about a patch. `genesis show` has all of it.
PATCH_CHARACTERS = 1500


@dataclass
class _Open:
    turn: ChatTurn
    """A copy, replaced whole, so that readers never see one half written."""
    cancel: Event = field(default_factory=Event)
    forgotten: list[Memory] = field(default_factory=list)
    """The memories that were forgotten while it was being answered."""


class Conversations:
    def __init__(self, path: Path, services: ChatServices) -> None:
        self._history = History(path)
        self._router = Router(self._history)
        self._services = services
        self._open: dict[tuple[str, str], _Open] = {}
        self._changed = Condition()

    def close(self) -> None:
        self._history.close()

    def say(self, message: ChatMessage, seen: ChatTurn, seconds: float) -> ChatTurn:
        """The message's turn, once it differs from `seen` or the time is up.

        Any call takes up a turn that is neither done nor under way, so a restart needs no other recovery.
        """
        with self._changed:
            if not (under_way := self._open.get((message.chat, message.id))):
                admit(message)
                stored = self._history.turn(message.chat, message.id)
                if stored and stored.done:
                    return stored
                if seen.number and not stored:
                    raise _no_such_turn()
                under_way = self._start(message, stored)
            self._changed.wait_for(lambda: under_way.turn != seen, seconds)
            return under_way.turn

    def stop(self, request: pb.StopAnswerRequest) -> ChatTurn:
        with self._changed:
            if not (under_way := self._open.get((request.chat, request.id))):
                return self._stored(request.chat, request.id)
            under_way.cancel.set()
            self._changed.wait_for(lambda: under_way.turn.done, STOP_SECONDS)
            return under_way.turn

    def record_goal(self, request: pb.RecordChatGoalRequest) -> ChatTurn:
        with self._changed:
            turn = self._stored(request.chat, request.id)
            if turn.intent != pb.ChatIntent.INTENT_GOAL:
                raise InputError("bad_message", "that message asked for no goal\nName one that did.")
            turn.goal_id, turn.answer = request.goal.id, _account_of(request.goal)
            self._history.save(request.chat, turn)
            return turn

    def page(self, request: pb.ListChatsRequest) -> pb.ListChatsResponse:
        return pb.ListChatsResponse(chats=self._history.chats(request.project))

    def transcript(self, request: pb.GetChatRequest) -> pb.ChatTranscript:
        return self._history.transcript(request.id)

    def delete(self, request: pb.DeleteChatRequest) -> Chat:
        with self._changed:
            chat = self._history.find(request.id)
            if any(chat_id == chat.id for chat_id, _ in self._open):
                raise InputError("chat_busy", f"chat {chat.id} is being answered\nTry again when that ends.")
            self._history.delete(chat)
        self._router.retrain()
        return chat

    def move(self, source: str, target: str) -> None:
        with self._changed:
            self._history.move(project_name(source), project_name(target))

    def remove_quoted(self, project: str, forgotten: Sequence[Memory]) -> None:
        project = project_name(project)
        with self._changed:
            for (chat_id, _), under_way in self._open.items():
                if self._history.find(chat_id).project == project:
                    under_way.forgotten += forgotten
            changed = self._history.remove_quoted(project, forgotten)
        if changed:
            self._router.retrain()

    def _stored(self, chat_id: str, message_id: str) -> ChatTurn:
        check_ids(chat_id, message_id)
        if not (turn := self._history.turn(chat_id, message_id)):
            raise _no_such_turn()
        return turn

    def _start(self, message: ChatMessage, begun: ChatTurn | None) -> _Open:
        if len(self._open) >= MOST_OPEN_TURNS:
            raise EnvironmentFault(
                "too_many_answers", f"{MOST_OPEN_TURNS} answers are being written\nTry again in a moment."
            )
        turn = begun or self._history.begin(message)
        turn.intent = message.intent
        so_far = self._history.transcript(message.chat)
        under_way = self._open[message.chat, message.id] = _Open(deepcopy(turn))

        def publish(latest: ChatTurn) -> None:
            with self._changed:
                under_way.turn = deepcopy(latest)
                if latest.done:
                    del self._open[message.chat, message.id]
                self._changed.notify_all()

        earlier = so_far.turns[: turn.number - 1]
        reply = Reply(self._services, message, so_far.chat, earlier, turn, publish, under_way.cancel)
        Thread(target=self._see_through, args=(reply, under_way), name="chat", daemon=True).start()
        return under_way

    def _see_through(self, reply: Reply, under_way: _Open) -> None:
        turn = reply.turn
        try:
            reply.make(self._router)
        except GenesisError as error:
            turn.fault.CopyFrom(error.to_fault())
        except Exception as error:
            log.exception("a turn failed")
            turn.fault.CopyFrom(from_bug(error).to_fault())
        turn.done, turn.interrupted = True, reply.cancel.is_set()
        try:
            with self._changed:
                self._history.save(reply.chat.id, turn)
                if under_way.forgotten:
                    self._history.remove_quoted(reply.chat.project, under_way.forgotten)
        except GenesisError as error:
            turn.fault.CopyFrom(error.to_fault())
        finally:
            reply.publish(turn)


def _account_of(goal: Goal) -> str:
    if goal.status not in Status.values() or not goal.status:
        return f"Started goal {goal.id}."
    status = enum_name(Status, goal.status).replace("_", " ")
    lines = [f"Goal {goal.id} ended: {status}.", *goal.reasons[:3]]
    if goal.patch:
        cut = "[... trimmed ...]" if len(goal.patch) > PATCH_CHARACTERS else ""
        lines += [f"`genesis apply {goal.id}` writes its patch:", goal.patch[:PATCH_CHARACTERS] + cut]
    return "\n".join(lines).strip()


def _no_such_turn() -> InputError:
    return InputError(
        "unknown_chat", "that conversation or message is not stored\n`genesis chats` lists them."
    )
