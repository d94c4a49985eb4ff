"""The memory actor holds the first shard itself, so that with one shard a search is a single call."""

import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path
from threading import Lock, Timer
from typing import Any, cast

from genesis_cluster.actors.remote import Described, kill_self, spawn
from genesis_cluster.home import Home
from genesis_cluster.memory.shard import Shard
from genesis_cluster.memory.store import MemoryStore

THREADS = 32


class ShardActor(Shard, Described):
    kind = "memory"

    def destroy(self) -> None:
        super().destroy()
        # Once this call has been answered.
        Timer(1, kill_self).start()


class MemoryActor(Described):
    kind = "memory"

    def __init__(self, home: Home) -> None:
        self._home = home
        self._store: MemoryStore | None = None
        self._lock = Lock()

    def call(self, method: str, request: object) -> object:
        """The store is opened here, not in the constructor, so that its errors reach the caller."""
        with self._lock:
            if self._store is None:
                self._store = MemoryStore(self._home.memory, self._open_shard)
                self._store.start_upkeep()
        return getattr(self._store, method)(request)

    def _open_shard(self, number: int, path: Path) -> Shard:
        # These end with this actor, and their names may outlast them by a moment.
        name = f"memory-{number}-{uuid.uuid4().hex[:4]}"
        return spawn(ShardActor, name, THREADS, path) if number else Shard(path)


class _LazyMemory:
    def __init__(self, home: Home) -> None:
        self._actor = cache(lambda: spawn(MemoryActor, "memory", THREADS, home, shared=True))

    def __getattr__(self, method: str) -> Callable[[Any], object]:
        return lambda request: self._actor().call(method, request)


def lazy_memory(home: Home) -> MemoryStore:
    """The node's one memory, whose actor starts with the first call from anywhere."""
    return cast(MemoryStore, _LazyMemory(home))
