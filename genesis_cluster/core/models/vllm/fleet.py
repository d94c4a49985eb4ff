"""The replicas of the model that vLLM serves. Each request goes to the healthy one with the fewest."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import Condition, Event, Thread
from typing import Protocol

from genesis_cluster.base.telemetry import metrics
from genesis_cluster.core.models.vllm.server import LOAD_SECONDS, Standing
from genesis_cluster.errors import EnvironmentFault, GenesisError, Interrupted

POLL_SECONDS = 0.5
# A model that could not be loaded is not tried again for this long.
REST_SECONDS = 120
# Another model must wait this long after the last request, or two goals would keep evicting each other's.
HOLD_SECONDS = 60
MOST_LOSSES = 5


class Replica(Protocol):
    def standing(self) -> Standing:
        """Blocks while the replica waits for its GPUs. Raises if it is lost."""

    def stop(self) -> None: ...


@dataclass(eq=False)
class _Berth:
    replica: Replica
    standing: Standing | None = None
    """None until it has its GPUs."""
    requests: int = 0
    last_used: float = 0
    closed: Event = field(default_factory=Event)


class Fleet:
    """One model at a time, since vLLM takes nearly all of a GPU's memory."""

    def __init__(
        self, start: Callable[[str], Replica], end: Callable[[Replica], None], replicas: Callable[[], int]
    ) -> None:
        self._start, self._end, self._replicas = start, end, replicas
        self._changed = Condition()
        self._model = ""
        self._berths: list[_Berth] = []
        self._waiting = 0
        self._failures: dict[str, tuple[float, str]] = {}

    def serving(self) -> bool:
        return any(map(_healthy, self._berths))

    def starting(self) -> bool:
        return self._waiting > 0

    def prepare(self, model: str) -> int:
        """Wait until it is served, and give the size of its context."""
        with self.lease(model, Event()) as standing:
            return standing.context_tokens

    @contextmanager
    def lease(self, model: str, cancel: Event) -> Iterator[Standing]:
        berth, standing = self._wait_for_berth(model, cancel)
        try:
            yield standing
        finally:
            with self._changed:
                berth.requests -= 1
                berth.last_used = time.monotonic()

    def unload(self) -> None:
        """Free the GPUs."""
        with self._changed:
            berths, self._berths, self._model = self._berths, [], ""
            for berth in berths:
                berth.closed.set()
                if berth.standing:
                    with suppress(GenesisError):
                        berth.replica.stop()
                self._end(berth.replica)

    def _wait_for_berth(self, model: str, cancel: Event) -> tuple[_Berth, Standing]:
        deadline = time.monotonic() + LOAD_SECONDS
        with self._changed:
            self._waiting += 1
            try:
                while not cancel.is_set():
                    self._turn_to(model)
                    if self._model == model and (healthy := list(filter(_healthy, self._berths))):
                        berth = min(healthy, key=lambda each: (each.requests, each.last_used))
                        berth.requests += 1
                        assert berth.standing
                        return berth, berth.standing
                    if time.monotonic() > deadline:
                        raise EnvironmentFault(
                            "model_unavailable",
                            f"vLLM got no GPU for {model} in {LOAD_SECONDS // 60} minutes\n"
                            "`ray status` shows what holds them.",
                        )
                    self._changed.wait(POLL_SECONDS)
                raise Interrupted
            finally:
                self._waiting -= 1

    def _turn_to(self, model: str) -> None:
        now = time.monotonic()
        started = [berth.standing for berth in self._berths if berth.standing]
        if started and all(standing.problem for standing in started):
            self._failures[self._model] = now + REST_SECONDS, started[0].problem
            self.unload()
        until, problem = self._failures.get(model, (0, ""))
        if now < until:
            raise EnvironmentFault("model_unavailable", problem)
        wanted = any(berth.requests or now - berth.last_used < HOLD_SECONDS for berth in self._berths)
        loading = self._berths and not self.serving() and self._waiting > 1
        if model != self._model and not (wanted or loading):
            self.unload()
            self._model = model
            self._berths = [_Berth(self._start(model), last_used=now) for _ in range(self._replicas())]
            for berth in self._berths:
                Thread(target=self._watch, args=[berth, model], daemon=True).start()

    def _watch(self, berth: _Berth, model: str) -> None:
        losses = 0
        while not berth.closed.is_set():
            try:
                standing: Standing | None = berth.replica.standing()
                losses = 0 if standing and standing.base_url else losses
            except GenesisError as error:
                losses += 1
                standing = Standing(problem=error.message) if losses == MOST_LOSSES else None
            with self._changed:
                if berth.closed.is_set():
                    return
                if standing != berth.standing:
                    berth.standing, berth.last_used = standing, time.monotonic()
                    self._changed.notify_all()
            if standing and not standing.problem:
                berth.closed.wait(POLL_SECONDS)
                continue
            self._end(berth.replica)
            if standing:
                losses = 0
                berth.closed.wait(REST_SECONDS)
            with self._changed:
                if not berth.closed.is_set():
                    metrics.RESTARTS.note(label="model")
                    berth.replica, berth.standing = self._start(model), None


def _healthy(berth: _Berth) -> bool:
    return bool(berth.standing and berth.standing.base_url)
