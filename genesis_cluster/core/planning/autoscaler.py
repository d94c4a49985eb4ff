"""Grows and shrinks the pool with the queue. A worker that finds no room makes Ray add a machine."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event, Lock, Thread
from typing import Generic, TypeVar

from genesis_cluster.base.telemetry import metrics
from genesis_cluster.core.planning.pool import Pool
from genesis_cluster.errors import GenesisError

log = logging.getLogger(__name__)

W = TypeVar("W")
WORKERS_FOR_A_GOAL = 2
PULSE_SECONDS = 2.0
# A larger pool is pinged less often. A call that fails shows a loss too.
MOST_PINGS_A_SECOND = 10


@dataclass(frozen=True)
class WorkerSource(Generic[W]):
    start: Callable[[], W]
    """Returns at once, before the worker has started."""
    ping: Callable[[W], object]
    """Blocks until it answers. Raises if it is lost."""
    stop: Callable[[W], None]


class Autoscaler(Generic[W]):
    def __init__(
        self, pool: Pool[W], source: WorkerSource[W], least: int, most: int, spare_seconds: float
    ) -> None:
        """The bounds include the workers that the pool has now, which stay."""
        self._pool = pool
        self._source = source
        self._permanent = len(pool.workers)
        self._least, self._most = least, most
        self._spare_seconds = spare_seconds
        self._added: dict[W, Event] = {}
        """Each with the event that says that it was stopped."""
        self._lock = Lock()
        self._resting_until = 0.0

    def adjust(self, goals: int) -> None:
        wanted = max(self._least, min(self._most, WORKERS_FOR_A_GOAL * goals)) - self._permanent
        with self._lock:
            while len(self._added) < wanted and time.monotonic() >= self._resting_until:
                worker = self._source.start()
                self._added[worker] = Event()
                Thread(target=self._watch, args=[worker, self._added[worker]], daemon=True).start()
            # Those that have not started go first, so that no machine is started for them.
            working = set(self._pool.workers)
            for worker in sorted(self._added, key=lambda each: each in working):
                if len(self._added) > wanted and self._pool.remove(worker, if_idle_for=self._spare_seconds):
                    self._added.pop(worker).set()
                    self._source.stop(worker)

    def _watch(self, worker: W, stopped: Event) -> None:
        try:
            self._source.ping(worker)
            with self._lock:
                if not stopped.is_set():
                    self._pool.add(worker)
            while not stopped.wait(max(PULSE_SECONDS, len(self._added) / MOST_PINGS_A_SECOND)):
                self._source.ping(worker)
        except GenesisError as error:
            self.lose(worker, error.__cause__ or error)

    def lose(self, worker: W, cause: BaseException) -> None:
        """The next `adjust` replaces it."""
        with self._lock:
            if stopped := self._added.pop(worker, None):
                stopped.set()
                log.warning("a sandbox worker was lost: %s", cause)
                # One that could not even start, as on a machine without Genesis, is not replaced at once.
                if worker not in self._pool.workers:
                    self._resting_until = time.monotonic() + PULSE_SECONDS
                self._pool.remove(worker)
                self._source.stop(worker)
                metrics.RESTARTS.note(label="sandbox")
