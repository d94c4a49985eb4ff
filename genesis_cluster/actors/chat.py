"""The chat actor, started on first use."""

import logging
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock

from genesis_cluster.actors.blobs import PLANNER
from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.remote import Described, NodeConfig, find, spawn
from genesis_cluster.core.models.breakers import Breakers
from genesis_cluster.core.models.routing import open_model
from genesis_cluster.errors import GenesisError
from genesis_cluster.faculties.chat.conversations import MOST_OPEN_TURNS, Conversations
from genesis_cluster.faculties.chat.reply import ChatServices
from genesis_cluster.v1.model_pb2 import ModelEndpoint

log = logging.getLogger(__name__)

THREADS = 2 * MOST_OPEN_TURNS
# The narrative is part of the prompt's prefix, which a model reads again whenever it changes.
NARRATIVE_SECONDS = 300


class ChatActor(Described):
    kind = "chat"

    def __init__(self, node_config: NodeConfig) -> None:
        super().__init__(node_config)
        self._planner, breakers = find(PLANNER), Breakers()
        self._around = ChatServices(
            lazy_memory(node_config),
            lambda models, keys: open_model(models, keys, breakers, self._lease),
            self._narrative,
        )
        self._conversations: Conversations | None = None
        self._opening = Lock()
        self._told, self._told_until = "", 0.0

    @property
    def conversations(self) -> Conversations:
        """The store is opened here, not in the constructor, so that its errors reach the caller."""
        with self._opening:
            self._conversations = self._conversations or Conversations(
                self.node_config.home.chats, self._around
            )
            return self._conversations

    @contextmanager
    def _lease(self, endpoint: ModelEndpoint, cancel: Event) -> Iterator[tuple[str, str]]:
        """The planner owns the engines, so that goals and conversations share one copy of a model."""
        loan = uuid.uuid4().hex
        try:
            yield self._planner.engines.lend(loan, endpoint)
        finally:
            with suppress(GenesisError):
                self._planner.engines.take_back(loan)

    def _narrative(self) -> str:
        if time.monotonic() > self._told_until:
            try:
                self._told = self._planner.steering.temperament().narrative
            except Exception:
                log.exception("answering without a fresh narrative")
            self._told_until = time.monotonic() + NARRATIVE_SECONDS
        return self._told


def conversations_of(node_config: NodeConfig) -> Conversations:
    return spawn(ChatActor, "chat", THREADS, node_config, shared=True).conversations
