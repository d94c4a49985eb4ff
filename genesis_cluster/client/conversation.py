"""One conversation, as `Client.chats.open()` gives it."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from genesis_cluster.base.ids import new_id
from genesis_cluster.client.embedder import EmbedderSupply
from genesis_cluster.client.session import Session
from genesis_cluster.core.models.choice import api_keys, choose_models, key_names
from genesis_cluster.errors import GenesisError, InputError
from genesis_cluster.faculties.chat.admission import admit
from genesis_cluster.v1 import chat_pb2 as pb
from genesis_cluster.v1.chat_pb2 import ChatIntent, ChatTurn
from genesis_cluster.v1.goal_pb2 import Goal
from genesis_cluster.v1.model_pb2 import ModelChoice

if TYPE_CHECKING:
    from genesis_cluster.faculties.chat.repository import Repository

Solve = Callable[[str, str, str | None], Goal]
"""Starts a goal, given its description, its repository and its test command."""


class Conversation:
    def __init__(
        self,
        session: Session,
        solve: Solve,
        chat: pb.Chat,
        root: Path | None,
        test: str | None,
        notify: Callable[[str], None],
    ) -> None:
        self.chat = chat
        self.root = root
        self.classifier = True
        """Off, the model routes every message."""
        self._session = session
        self._solve = solve
        self._node = session.connection
        self._test = test
        self._notify = notify
        self._embedder = EmbedderSupply(self._node, notify)

    def begin_anew(self) -> None:
        self.chat = pb.Chat(id=new_id(), project=self.chat.project)

    def say(
        self,
        text: str,
        intent: ChatIntent.ValueType = ChatIntent.INTENT_UNSPECIFIED,
        on_update: Callable[[ChatTurn], None] = lambda turn: None,
    ) -> ChatTurn:
        """The finished turn, which may hold a `fault`. If its intent is a goal, call `start_goal`.

        Ctrl-C stops the model; `on_update` hears how the turn ended before the interrupt goes on.
        """
        message = self._message(text, intent)
        try:
            for turn in self._node.stream(lambda node: node.chat.Say(message, metadata=node.token)):
                on_update(turn)
        except KeyboardInterrupt:
            stop = pb.StopAnswerRequest(chat=message.chat, id=message.id)
            # The node may not have had the message yet.
            with suppress(GenesisError):
                if ended := self._node.call_if_running(
                    lambda node: node.chat.StopAnswer(stop, None, node.token)
                ):
                    on_update(ended)
            raise
        return turn

    def start_goal(self, turn: ChatTurn) -> Goal:
        """Its description is the user's message, and nothing that a model or a source wrote."""
        if self.root is None:
            raise InputError(
                "no_repo", "a goal needs a repository\nRun `genesis chat` in one, or give --repo."
            )
        goal = self._solve(turn.message, str(self.root), self._test)
        self.record(turn, goal)
        return goal

    def record(self, turn: ChatTurn, goal: Goal) -> ChatTurn:
        """Tell the conversation how the turn's goal stands, so that later answers know."""
        request = pb.RecordChatGoalRequest(chat=self.chat.id, id=turn.id, goal=goal)
        return self._node.ask(lambda node: node.chat.RecordGoal, request)

    def _message(self, text: str, intent: ChatIntent.ValueType) -> pb.ChatMessage:
        message = pb.ChatMessage(
            chat=self.chat.id, id=new_id(), text=text, project=self.chat.project, intent=intent
        )
        message.bypass_classifier = not self.classifier
        admit(message)
        if intent in (ChatIntent.INTENT_UNSPECIFIED, ChatIntent.INTENT_ANSWER):
            message.models.CopyFrom(self._models)
            message.api_keys.update(api_keys(key_names(self._models), os.environ))
            message.passages.extend(self._repository.search(message.text) if self._repository else ())
        if intent != ChatIntent.INTENT_GOAL:
            self._embedder.supply()
        return message

    @cached_property
    def _models(self) -> ModelChoice:
        """Chosen when first needed, so that slash commands wait for no download."""
        return choose_models(self._session.settings, os.environ, self._notify, self._node.host)

    @cached_property
    def _repository(self) -> "Repository | None":
        # Its index is of no use to any other command.
        from genesis_cluster.faculties.chat.repository import Repository

        return Repository(self.root, self._session.home.path, self._notify) if self.root else None
