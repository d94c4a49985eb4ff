"""The embedded model server, started on first use."""

import uuid
from pathlib import Path
from threading import Lock

from genesis_cluster.actors.remote import Described, kill, spawn
from genesis_cluster.models.engine import Engine
from genesis_cluster.v1.model_pb2 import ModelEndpoint


class EngineActor(Described):
    kind = "model"

    def __init__(self, endpoint: ModelEndpoint) -> None:
        self._endpoint = endpoint
        self._engine: Engine | None = None
        self._lock = Lock()

    def address(self) -> tuple[str, str]:
        """Loading happens here, not in the constructor, so that its errors reach the caller."""
        with self._lock:
            if self._engine is None:
                self._engine = Engine(self._endpoint.weights_path, self._endpoint.context_tokens)
            return self._engine.base_url, self._engine.api_key


class Engines:
    """One actor for each weights file in use. They end with the actor that owns this object."""

    def __init__(self) -> None:
        self._actors: dict[tuple[str, int], EngineActor] = {}
        self._lock = Lock()

    def address(self, endpoint: ModelEndpoint) -> tuple[str, str]:
        key = (endpoint.weights_path, endpoint.context_tokens)
        with self._lock:
            if key not in self._actors:
                name = f"model-{Path(endpoint.weights_path).stem}-{uuid.uuid4().hex[:4]}"
                self._actors[key] = spawn(EngineActor, name, 8, endpoint)
            actor = self._actors[key]
        return actor.address()

    def unload(self) -> None:
        with self._lock:
            while self._actors:
                kill(self._actors.popitem()[1])
