"""What the host asks of this run, and where the repository is."""

from __future__ import annotations

import marshal
import os
import posix

# Every Python that a test starts imports this module, and `typing` is slow to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.path.dirname(os.path.dirname(__file__))
with open(os.path.join(FOLDER, "orders"), "rb") as _file:
    ORDERS: dict[str, Any] = marshal.load(_file)
ROOT: str = os.path.realpath(ORDERS["root"])

# Present in the environment until a runner takes it, so the runners that its tests launch stay silent.
UNCLAIMED = "GENESIS_PROBE_UNCLAIMED"

_known: dict[str, str] = {}


def relative(filename: str) -> str:
    """The file's path in the repository, or "" for a file that is not the repository's own."""
    if filename not in _known:
        foreign = filename.startswith(("<", FOLDER)) or "/site-packages/" in filename
        real = "" if foreign else os.path.realpath(filename)
        _known[filename] = real[len(ROOT) + 1 :] if real.startswith(ROOT + "/") else ""
    return _known[filename]


def append(name: str, line: str) -> None:
    # Opened anew each time, because tests close and reuse descriptors. Tests also mock `os`, and pyfakefs
    # replaces its functions under any name in any module, but `posix` is left alone.
    descriptor = posix.open(f"{FOLDER}/{name}", posix.O_WRONLY | posix.O_APPEND)
    try:
        posix.write(descriptor, line.encode("utf-8", "replace") + b"\n")
    finally:
        posix.close(descriptor)
