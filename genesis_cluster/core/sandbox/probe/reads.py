"""Reports which of the repository's files open the ones that the host watches."""

from __future__ import annotations

import os
import sys
from json import dumps
from types import FrameType
from typing import Any

from .orders import ORDERS, append, relative

# These read a Python file to run it or to quote it.
SOURCE_READERS = (
    "importlib._bootstrap",
    "_frozen_importlib",
    "linecache",
    "runpy",
    "_pytest",
    "coverage",
    "genesis_probe.loops",
)

_names = {path.rpartition("/")[2] for path in ORDERS["watched"]}
_reported: set[tuple[str, str]] = set()


def note_open(event: str, arguments: tuple[Any, ...]) -> None:
    file, _, flags = arguments
    if isinstance(file, int) or flags & (os.O_WRONLY | os.O_TRUNC):
        return
    file = os.fsdecode(file)
    if file.rpartition("/")[2] not in _names:
        return
    path = relative(os.path.abspath(file))
    if path not in ORDERS["watched"]:
        return
    reader, modules = _reader(sys._getframe(2))
    if path.endswith(".py") and (not reader or any(name.startswith(SOURCE_READERS) for name in modules)):
        return
    if (path, reader) not in _reported:
        _reported.add((path, reader))
        append("events", dumps({"read": (path, reader)}))


def _reader(frame: FrameType | None) -> tuple[str, list[str]]:
    """The innermost of the repository's files on the stack, and the modules that it called through."""
    modules = []
    while frame and not relative(frame.f_code.co_filename):
        modules.append(str(frame.f_globals.get("__name__")))
        frame = frame.f_back
    return relative(frame.f_code.co_filename) if frame else "", modules
