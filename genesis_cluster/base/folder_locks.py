"""Locks on folders, which threads and processes share. The kernel drops those of a process that dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(folder: Path, operation: int) -> Iterator[None]:
    """`operation` is `flock`'s. With `LOCK_NB`, a lock that is taken raises `BlockingIOError`."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)
