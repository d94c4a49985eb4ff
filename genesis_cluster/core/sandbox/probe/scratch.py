"""Lays a candidate's files down for one trial, and leaves the disk as it was for the next."""

from __future__ import annotations

import mmap
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator

from .orders import FOLDER, ROOT

# Audit events after which the disk may have changed.
RISKY = frozenset(
    "os.mkdir os.remove os.rename os.rmdir os.symlink os.link os.chmod os.truncate os.utime "  # noqa: SIM905
    "os.fork os.forkpty os.system os.exec os.posix_spawn subprocess.Popen sqlite3.connect".split()
)


def use_private_temp_folder() -> None:
    tempfile.tempdir = os.environ["TMPDIR"] = tempfile.mkdtemp()


class Scratch:
    def __init__(self) -> None:
        self._server = os.getpid()
        self._folders = [ROOT, tempfile.gettempdir()]
        self._stamps = self._take_stamps()
        self._originals: dict[Path, tuple[bytes, os.stat_result]] = {}
        # Shared with the trials, which set it when they write. Most never do, and then no sweep is needed.
        self._dirty = mmap.mmap(-1, 1)
        sys.addaudithook(self._notice)

    def take_over(self) -> bool:
        """In a fork that is to be the server. False if the disk is not as it was."""
        self._server = os.getpid()
        return self._take_stamps() == self._stamps

    def lay(self, changes: dict[str, bytes], stamp: int) -> None:
        for name, content in changes.items():
            path = Path(ROOT, name)
            if path.exists():
                self._originals[path] = (path.read_bytes(), path.stat())
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                self._dirty[0] = 1
            _overwrite(path, content, stamp * 10**9)

    def restore(self) -> bool:
        """False if a trial changed or removed something that was there before."""
        try:
            while self._originals:
                path, (content, status) = self._originals.popitem()
                _overwrite(path, content, status.st_mtime_ns)
            return not self._dirty[0] or self._sweep()
        except OSError:
            return False

    def _take_stamps(self) -> dict[str, tuple[int, ...]]:
        return {entry.path: _stamp(entry) for folder in self._folders for entry in _walk(folder)}

    def _sweep(self) -> bool:
        self._dirty[0] = 0
        kept = {}
        for folder in self._folders:
            for entry in _walk(folder):
                if entry.path in self._stamps:
                    kept[entry.path] = _stamp(entry)
                elif entry.is_dir(follow_symlinks=False):
                    shutil.rmtree(entry.path)
                else:
                    os.unlink(entry.path)
        return kept == self._stamps

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in RISKY or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            path = str(arguments[0]) if arguments else ""
            if os.getpid() != self._server and not path.startswith(FOLDER) and "__pycache__" not in path:
                self._dirty[0] = 1


def _overwrite(path: Path, content: bytes, modified_ns: int) -> None:
    # Truncating to nothing first would make ext4 flush the file to disk.
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
        file.write(content)
        file.truncate()
    os.utime(path, ns=(modified_ns, modified_ns))


def _stamp(entry: os.DirEntry[str]) -> tuple[int, ...]:
    status = entry.stat(follow_symlinks=False)
    is_folder = entry.is_dir(follow_symlinks=False)
    return (status.st_mode,) if is_folder else (status.st_mode, status.st_size, status.st_mtime_ns)


def _walk(folder: str) -> Iterator[os.DirEntry[str]]:
    for entry in list(os.scandir(folder)):
        if entry.name != "__pycache__":
            yield entry
            mounted = entry.name == "node_modules" or os.path.exists(f"{entry.path}/pyvenv.cfg")
            if entry.is_dir(follow_symlinks=False) and not mounted and os.access(entry.path, os.R_OK):
                yield from _walk(entry.path)
