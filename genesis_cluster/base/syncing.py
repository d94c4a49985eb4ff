"""Makes what has been written outlast a power cut."""

import os
from contextlib import suppress
from pathlib import Path


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_names(folder: Path) -> None:
    """A file's own sync does not cover its name."""
    # Some network file systems cannot sync a folder.
    with suppress(OSError):
        sync(folder)
