"""Batches of blobs that are published once, however many machines lay out the same snapshot."""

import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from threading import Lock
from typing import Generic, NamedTuple, TypeVar

from genesis_cluster.core.workspace.snapshot import digest

Reference = TypeVar("Reference")

# Less than this costs less in the answer itself.
LEAST_BYTES = 100_000
MOST_BYTES = 1 << 30
KEEP_SECONDS = 600


class _Size(NamedTuple):
    bytes: int
    used_at: float


class SharedBatches(Generic[Reference]):
    """Machines that lack the same files ask for the same batches, since `Trees` cuts them alike."""

    def __init__(
        self, read: Callable[[Sequence[str]], list[bytes]], publish: Callable[[list[bytes]], Reference]
    ) -> None:
        """What is published lasts for as long as its reference is held."""
        self._read, self._publish = read, publish
        self._kept: OrderedDict[str, tuple[Reference, _Size]] = OrderedDict()
        self._lock = Lock()

    def share(self, digests: Sequence[str]) -> list[bytes] | Reference:
        key = digest(" ".join(digests).encode())
        with self._lock:
            if key in self._kept:
                reference, (size, _) = self._kept.pop(key)
            else:
                contents = self._read(digests)
                if (size := sum(map(len, contents))) < LEAST_BYTES:
                    return contents
                reference = self._publish(contents)
            self._kept[key] = reference, _Size(size, time.monotonic())
        self.tidy()
        return reference

    def tidy(self) -> None:
        with self._lock:
            total = sum(size.bytes for _, size in self._kept.values())
            for key, (_, size) in list(self._kept.items()):
                if total <= MOST_BYTES and time.monotonic() - size.used_at < KEEP_SECONDS:
                    return
                del self._kept[key]
                total -= size.bytes
