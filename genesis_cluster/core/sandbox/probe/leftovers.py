"""Finds what tests leave behind for later ones: in memory, in the process's settings, and on the disk."""

from __future__ import annotations

import abc
import contextvars
import gc
import os
import posix
import sys
from _locale import LC_ALL, setlocale
from signal import SIGALRM, SIGCONT, SIGPROF, getsignal, valid_signals
from stat import S_ISDIR
from typing import Any

from .heap import Heap
from .orders import FOLDER, ROOT

SIGNALS = sorted(valid_signals() - {SIGALRM, SIGCONT, SIGPROF})
UNSEEN = "more than can be watched"


class Leftovers:
    def __init__(self) -> None:
        self.fixtures: dict[str, dict[str, Any]] = {}
        """The values of those that outlast a test, each in a dictionary of its own."""
        self.private_folders: set[str] = set()
        """Each was made for one test, and no other knows of it."""
        self._heap: Heap | None = Heap()
        self._folders = {ROOT, *(os.environ[name] for name in ("TMPDIR", "HOME") if name in os.environ)}
        self._context: dict[Any, Any] = {}
        self._settings: dict[str, object] = {}
        self._files: dict[str, object] = {}

    @property
    def compiled(self) -> str:
        return self._heap.compiled if self._heap else ""

    def since_last_look(self) -> str:
        """Something that has changed, in a few words, or "" if nothing has."""
        if self._heap is None:
            return UNSEEN
        try:
            settings, files = _settings(), self._stamps()
            self._context.clear()
            self._context.update(contextvars.copy_context())
            roots = {**self.fixtures, "a context variable": self._context}
            found = [f"state in {name}" for name in self._heap.changes(roots)]
        except Exception:
            self._heap = None
            return UNSEEN
        found += _differences(self._settings, settings)
        found += [f"the file {path}" for path in _differences(self._files, files)]
        self._settings, self._files = settings, files
        if _has_children():
            # Any test may have changed what that holds.
            found.append("a process that is still running")
        return found[-1] if found else ""

    def _stamps(self) -> dict[str, object]:
        stamps: dict[str, object] = {}
        pending = list(self._folders)
        while pending:
            folder = pending.pop()
            try:
                with posix.scandir(folder) as listing:
                    entries = {entry.path: entry.stat(follow_symlinks=False) for entry in listing}
            except OSError:
                continue
            # The environment is mounted read-only.
            if f"{folder}/pyvenv.cfg" in entries and folder != ROOT:
                continue
            for path, status in entries.items():
                is_pytests_link = path.endswith("current") and "/pytest-of-" in path
                if path in self.private_folders or is_pytests_link or path.endswith("/__pycache__"):
                    continue
                if not S_ISDIR(status.st_mode):
                    stamps[path] = status.st_mode, status.st_size, status.st_mtime_ns
                    continue
                stamps[path] = status.st_mode
                if path != FOLDER and not path.endswith("/node_modules"):
                    pending.append(path)
        return stamps


def _settings() -> dict[str, object]:
    mask = posix.umask(0o22)
    posix.umask(mask)
    return {
        **{f"the variable {name}": value for name, value in os.environ.items()},
        "the working directory": _working_directory(),
        "the umask": mask,
        "the locale": setlocale(LC_ALL),
        "a signal's handler": [id(getsignal(number)) for number in SIGNALS],
        "a setting of the interpreter": (sys.getrecursionlimit(), gc.isenabled(), abc.get_cache_token()),
        "the sockets' time-out": "_socket" in sys.modules and sys.modules["_socket"].getdefaulttimeout(),
    }


def _working_directory() -> str:
    try:
        return posix.getcwd()
    except OSError:
        return ""


def _has_children() -> bool:
    try:
        posix.waitid(posix.P_ALL, 0, posix.WEXITED | posix.WNOHANG | posix.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _differences(old: dict[str, object], new: dict[str, object]) -> list[str]:
    return [] if old == new else [name for name in {**old, **new} if old.get(name) != new.get(name)]
