"""The chat actor, started on first use."""

import time

from genesis_cluster.actors.faculties import faculties_of
from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.parts import on_first_use
from genesis_cluster.actors.planner_access import models_on_borrowed_engines
from genesis_cluster.actors.remote import Described, NodeConfig, Remote, shared
from genesis_cluster.core.planning.patience import PATIENCE_SECONDS, answer_or
from genesis_cluster.faculties.chat.conversations import MOST_OPEN_TURNS, Conversations
from genesis_cluster.faculties.chat.reply import ChatServices

THREADS = 2 * MOST_OPEN_TURNS
# The narrative is part of the prompt's prefix, which a model reads again whenever it changes.
NARRATIVE_SECONDS = 300


class ChatActor(Described):
    kind = "chat"

    def __init__(self, config: NodeConfig) -> None:
        super().__init__(config)
        self._temperament = faculties_of(config).part(lambda actor: actor.temperament)
        self._told, self._told_until = "", 0.0

    @on_first_use
    def conversations(self) -> Conversations:
        services = ChatServices(lazy_memory(self.config), models_on_borrowed_engines(), self._narrative)
        return Conversations(self.config.home.chats, services)

    def _narrative(self) -> str:
        if self.config.settings.minds("narrative") and time.monotonic() > self._told_until:
            ask = self._temperament.remote.temperament
            self._told = answer_or(self._told, "the mind", lambda: ask().narrative, PATIENCE_SECONDS)
            self._told_until = time.monotonic() + NARRATIVE_SECONDS
        return self._told


def conversations_of(config: NodeConfig) -> Remote[Conversations]:
    return shared(ChatActor, "chat", THREADS, config).part(lambda actor: actor.conversations)
