"""The model servers that Genesis runs itself, started on first use."""

import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event, Lock

from genesis_cluster.actors.remote import Described, NodeConfig, Remote, kill, spawn
from genesis_cluster.actors.vllm import open_fleet, vllm_obstacle
from genesis_cluster.core.models.engine import Engine
from genesis_cluster.v1.model_pb2 import ModelEndpoint, Provider

# A CPU can take many minutes over one answer.
LONGEST_LOAN_SECONDS = 3600


class EngineActor(Described):
    kind = "model"

    def __init__(self, config: NodeConfig, endpoint: ModelEndpoint) -> None:
        super().__init__(config)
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
    """One actor for each weights file in use, and vLLM's replicas. They end with the actor that owns this."""

    def __init__(self, config: NodeConfig) -> None:
        self.fleet = open_fleet(config)
        self._config = config
        self._actors: dict[tuple[str, int], Remote[EngineActor]] = {}
        self._loans: dict[str, ExitStack] = {}
        self._lock = Lock()
        self._last_asked = 0.0

    def obstacle(self) -> str:
        """Why vLLM cannot be started, if it cannot."""
        self._last_asked = time.monotonic()
        return "" if self.fleet.serving() else vllm_obstacle(self._config.settings)

    def starting(self) -> bool:
        return self.fleet.starting()

    @contextmanager
    def lease(self, endpoint: ModelEndpoint, cancel: Event) -> Iterator[tuple[str, str]]:
        self._last_asked = time.monotonic()
        if endpoint.provider == Provider.PROVIDER_VLLM:
            with self.fleet.lease(endpoint.name, cancel) as server:
                yield server.base_url, server.api_key
            return
        key = (endpoint.weights_path, endpoint.context_tokens)
        with self._lock:
            if key not in self._actors:
                name = f"model-{Path(endpoint.weights_path).stem}-{uuid.uuid4().hex[:4]}"
                self._actors[key] = spawn(EngineActor, name, 8, self._config, endpoint)
            actor = self._actors[key]
        yield actor.remote.address()

    def lend(self, loan: str, endpoint: ModelEndpoint) -> tuple[str, str]:
        """A lease for another actor, which cannot hold a `with` block open here. `take_back` ends it."""
        return self._loans.setdefault(loan, ExitStack()).enter_context(self.lease(endpoint, Event()))

    def take_back(self, loan: str) -> None:
        self._last_asked = time.monotonic()
        self._loans.pop(loan, ExitStack()).close()

    def unload(self, unused_for: float = 0) -> None:
        if unused_for and self._loans:
            unused_for = max(unused_for, LONGEST_LOAN_SECONDS)
        if time.monotonic() - self._last_asked < unused_for:
            return
        # A borrower that died has given nothing back.
        for loan in list(self._loans):
            self.take_back(loan)
        self.fleet.unload()
        with self._lock:
            while self._actors:
                kill(self._actors.popitem()[1].remote)
