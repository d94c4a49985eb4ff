"""The node never downloads and never stores a key, so its embedder gets both from a client."""

import os
from collections.abc import Callable
from contextlib import suppress
from threading import Lock

from genesis_cluster.client.connection import Connection
from genesis_cluster.core.models.embedding import fetch_embedder
from genesis_cluster.core.models.servers import api_keys
from genesis_cluster.errors import EnvironmentFault, GenesisError
from genesis_cluster.v1.memory_pb2 import Embedder, PrepareEmbedderRequest, PrepareEmbedderResponse

# Enough for memory's actor to start on a busy machine.
PATIENCE_SECONDS = 60


class EmbedderSupply:
    def __init__(self, node: Connection, notify: Callable[[str], None]) -> None:
        self._node = node
        self._notify = notify
        self._embedder: Embedder | None = None
        self._lock = Lock()

    def supply_if_able(self) -> None:
        """For a goal, which goes on while memory is off or out of order."""
        with suppress(GenesisError):
            self.supply(PATIENCE_SECONDS)

    def supply(self, seconds: float | None = None) -> None:
        """Once for each client. If it cannot be done, that is said, and memory works by keywords."""
        with self._lock:
            if self._embedder is not None:
                return
            state = self._state(seconds)
            if state.HasField("successor") and not self._node.remote:
                try:
                    fetch_embedder(state.successor, self._notify)
                    state = self._state(seconds)
                except EnvironmentFault as fault:
                    self._notify(f"{fault.message.splitlines()[0]}; going on with {state.embedder.spec}")
            self._embedder = state.embedder
            if state.embedder.key_name:
                if not self.supply_key_again() and not state.ready:
                    self._notify(f"{state.embedder.key_name} is not set; going on with keyword recall only")
            elif not state.ready and self._node.remote:
                self._notify("keyword recall only, until `genesis models pull` is run on the node's machine")
            elif not state.ready:
                try:
                    fetch_embedder(state.embedder, self._notify)
                except EnvironmentFault as fault:
                    self._notify(f"{fault.message.splitlines()[0]}; going on with keyword recall only")

    def supply_key_again(self) -> bool:
        """As a restarted node needs. Says whether there was a key to send."""
        key = key_for(self._embedder) if self._embedder else ""
        if key:
            self._node.call_memory(lambda memory: memory.PrepareEmbedder, PrepareEmbedderRequest(api_key=key))
        return bool(key)

    def _state(self, seconds: float | None) -> PrepareEmbedderResponse:
        request = PrepareEmbedderRequest()
        return self._node.call(lambda node: node.memory.PrepareEmbedder(request, seconds, node.token))


def key_for(embedder: Embedder) -> str:
    return api_keys([embedder.key_name], os.environ).get(embedder.key_name, "")
