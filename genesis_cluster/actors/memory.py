"""The memory actor holds the first shard itself, so that with one shard a search is a single call."""

import uuid
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from threading import Lock, Timer
from typing import Any, cast

from google.protobuf import symbol_database
from google.protobuf.message import Message

from genesis_cluster.actors.remote import Described, NodeConfig, kill_self, spawn
from genesis_cluster.base.storage import capsules
from genesis_cluster.base.telemetry import metrics
from genesis_cluster.faculties.memory.shard import Shard
from genesis_cluster.faculties.memory.store import MemoryStore
from genesis_cluster.v1.memory_pb2 import GetOverviewRequest

THREADS = 32

Packed = list[Any]
"""A message's name and bytes, which Ray carries without pickling. That is felt in a search."""


class ShardActor(Shard, Described):
    kind = "memory"

    def __init__(self, node_config: NodeConfig, path: Path) -> None:
        Described.__init__(self, node_config)
        super().__init__(path)

    def destroy(self) -> None:
        super().destroy()
        # Once this call has been answered.
        Timer(1, kill_self).start()


class MemoryActor(Described):
    kind = "memory"

    def __init__(self, node_config: NodeConfig) -> None:
        super().__init__(node_config)
        self._store: MemoryStore | None = None
        self._lock = Lock()

    def call(self, method: str, kind: str, request: bytes) -> Packed:
        """The store is opened here, not in the constructor, so that its errors reach the caller."""
        with self._lock:
            if self._store is None:
                home = self.node_config.home
                withdraw = partial(capsules.remove_quoted, home)
                self._store = MemoryStore(home.memory, self._open_shard, withdraw=withdraw)
                self._store.start_upkeep()
        return _pack(getattr(self._store, method)(_unpack(kind, request)))

    def gauges(self) -> list[metrics.Reading]:
        sizes = self._store.overview(GetOverviewRequest()).shards if self._store else ()
        return [metrics.SHARD_MEMORIES.reading(size, str(number)) for number, size in enumerate(sizes)]

    def _open_shard(self, number: int, path: Path) -> Shard:
        # These end with this actor, and their names may outlast them by a moment.
        name = f"memory-{number}-{uuid.uuid4().hex[:4]}"
        return spawn(ShardActor, name, THREADS, self.node_config, path) if number else Shard(path)


class _LazyMemory:
    def __init__(self, node_config: NodeConfig) -> None:
        self._actor = cache(lambda: spawn(MemoryActor, "memory", THREADS, node_config, shared=True))

    def __getattr__(self, method: str) -> Callable[[Any], object]:
        return lambda request: _unpack(*self._actor().call(method, *_pack(request)))


def _pack(message: Message) -> Packed:
    return [message.DESCRIPTOR.full_name, message.SerializeToString()]


def _unpack(kind: str, content: bytes) -> object:
    return symbol_database.Default().GetSymbol(kind).FromString(content)


def lazy_memory(node_config: NodeConfig) -> MemoryStore:
    """The node's one memory, whose actor starts with the first call from anywhere."""
    return cast(MemoryStore, _LazyMemory(node_config))
