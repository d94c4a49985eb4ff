"""The sandbox workers, which may come and go, lent to one caller at a time in the order asked."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Condition
from typing import Generic, TypeVar

from genesis_cluster.errors import Interrupted, TransientFault

W = TypeVar("W")

# Each worker that joins in has to fetch the snapshot and warm up, so more would cost more than they give.
MOST_FOR_ONE_GOAL = 8
EMPTY_SECONDS = 60


@dataclass(eq=False)
class _Place(Generic[W]):
    worker: W
    leases: set[str] = field(default_factory=set)
    """Those that it has served, and may hold something for."""
    idle_since: float | None = field(default_factory=time.monotonic)


class Pool(Generic[W]):
    def __init__(self, workers: Iterable[W] = ()) -> None:
        self._places = [_Place(worker) for worker in workers]
        self._changed = Condition()
        self._line: deque[object] = deque()
        self._released: deque[str] = deque(maxlen=1024)

    @property
    def workers(self) -> list[W]:
        return [place.worker for place in self._places]

    def add(self, worker: W) -> None:
        with self._changed:
            self._places = [*self._places, _Place(worker)]
            self._changed.notify_all()

    def remove(self, worker: W, *, if_idle_for: float | None = None) -> bool:
        """Says whether it is gone. A worker that holds something for a goal is not idle."""
        with self._changed:
            for place in (each for each in self._places if each.worker is worker):
                if if_idle_for is not None and (
                    place.leases
                    or place.idle_since is None
                    or time.monotonic() - place.idle_since < if_idle_for
                ):
                    return False
            self._places = [each for each in self._places if each.worker is not worker]
            self._changed.notify_all()
            return True

    def share(self, lease_id: str) -> int:
        """How many workers the lease should use at once."""
        with self._changed:
            leases = {lease_id}.union(*(place.leases for place in self._places))
            return max(1, min(MOST_FOR_ONE_GOAL, -(-len(self._places) // len(leases))))

    @contextmanager
    def borrow(self, lease_id: str) -> Iterator[W]:
        """If it can be, one that has served the lease before. Raises Interrupted once that is released."""
        place = self._wait_for_place(lease_id)
        try:
            yield place.worker
        finally:
            with self._changed:
                place.idle_since = time.monotonic()
                self._changed.notify_all()

    def release(self, lease_id: str) -> list[W]:
        """The workers that served it."""
        with self._changed:
            self._released.append(lease_id)
            served = [place for place in self._places if lease_id in place.leases]
            for place in served:
                place.leases.remove(lease_id)
            self._changed.notify_all()
        return [place.worker for place in served]

    def _wait_for_place(self, lease_id: str) -> _Place[W]:
        turn = object()
        with self._changed:
            self._line.append(turn)
            try:
                while lease_id not in self._released:
                    idle = [place for place in self._places if place.idle_since is not None]
                    if idle and self._line[0] is turn:
                        place = min(idle, key=lambda each: (lease_id not in each.leases, len(each.leases)))
                        place.idle_since = None
                        place.leases.add(lease_id)
                        return place
                    if not self._changed.wait(EMPTY_SECONDS) and not self._places:
                        raise TransientFault(
                            "no_workers", "no sandbox worker is left\n`ray status` shows the machines."
                        )
                raise Interrupted
            finally:
                self._line.remove(turn)
                self._changed.notify_all()
