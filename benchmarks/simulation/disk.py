"""A disk that keeps, through a power cut, what was synced and any part of what was not.

The files are real, and stand for the page cache. `interposer.c` reports each sync that is really made, and
the content at that moment is remembered as durable. Nothing here knows how LMDB commits.
"""

import ctypes
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

import lmdb

from benchmarks.simulation.scheduler import scheduler
from benchmarks.simulation.threads import Lock

SECTOR, BLOCK = 512, 4096
# LMDB fills it anew once nobody has the store open. Closing a descriptor of it would drop LMDB's locks.
READERS_FILE = "lock.mdb"
# The chance that an unsynced sector or name outlives a power cut. Each cut draws one for each.
SURVIVAL = (0, 0.5, 0.9, 1)
LONGEST_COMMIT_SECONDS = 0.004


@dataclass(eq=False)
class _Inode:
    descriptor: int
    """Kept open, so that it can be read when it has no name, and its number is not used again."""
    is_folder: bool
    durable_bytes: bytearray = field(default_factory=bytearray)
    durable_names: dict[str, "_Inode"] = field(default_factory=dict)

    def content(self) -> bytes:
        return os.pread(self.descriptor, os.fstat(self.descriptor).st_size, 0)


class Disk:
    def __init__(self, path: Path, crash: Callable[[], None]) -> None:
        """`crash` ends the machine's process, and with it the calling thread."""
        self.path = path
        self.room: int | None = None
        """In blocks, while it is nearly full."""
        self.copies_on_write = False
        """Then overwriting takes room too, as on Btrfs or ZFS."""
        self.refusals = 0
        self.fuse = 0
        """Counts down before and after each sync, and the machine crashes when it reaches zero."""
        self._crash = crash
        self._inodes: dict[int, _Inode] = {}
        self._outside = path.parent.stat().st_ino
        """The folder that holds the homes. Each home is there already, and stays."""
        path.mkdir()

    def admit(self, descriptor: int, offset: int, count: int) -> int:
        if self.room is None:
            return count
        allocated = 0 if self.copies_on_write else -(-os.fstat(descriptor).st_size // BLOCK)
        first = max(allocated, offset // BLOCK)
        needed = max(0, -(-(offset + count) // BLOCK) - first)
        granted = min(needed, self.room)
        self.room -= granted
        if granted == needed:
            return count
        self.refusals += 1
        scheduler.note(f"no room to write to {self._name_of(descriptor)}", "writes refused or cut short")
        return max(0, (first + granted) * BLOCK - offset)

    def sync(self, descriptor: int, offset: int, count: int) -> None:
        if os.fstat(descriptor).st_ino == self._outside:
            return
        self._burn_fuse("during", descriptor)
        inode = self._inode(f"/proc/self/fd/{descriptor}")
        if inode.is_folder:
            inode.durable_names = self._names(inode)
        elif count < 0:
            inode.durable_bytes = bytearray(inode.content())
        else:
            inode.durable_bytes = inode.durable_bytes.ljust(offset + count, b"\0")
            inode.durable_bytes[offset : offset + count] = os.pread(inode.descriptor, count, offset)
        self._burn_fuse("just after", descriptor)

    def move(self, path: Path, *, power_cut: bool) -> None:
        """The next boot gets a copy, since the dead threads still hold the files and their locks."""
        root = self._inode(str(self.path))
        if power_cut:
            random = scheduler.stream(f"power cut {path}")
            self._salvage(root, path, random, random.choice(SURVIVAL), random.choice(SURVIVAL))
        else:
            self._copy(root, path)
        self.path = path

    def _copy(self, inode: _Inode, path: Path) -> None:
        """What was not synced stays so, and a later power cut can still lose it."""
        if inode.is_folder:
            path.mkdir()
            for name, child in self._names(inode).items():
                self._copy(child, path / name)
        else:
            path.write_bytes(inode.content())
        inode.descriptor = os.open(path, os.O_RDONLY)
        self._inodes[os.fstat(inode.descriptor).st_ino] = inode

    def _salvage(self, inode: _Inode, path: Path, random: Random, names: float, sectors: float) -> _Inode:
        if not inode.is_folder:
            path.write_bytes(content := _surviving_bytes(inode, path, sectors))
            (made := self._inode(str(path))).durable_bytes = content
            return made
        path.mkdir()
        made, latest = self._inode(str(path)), self._names(inode)
        for name in sorted(latest.keys() | inode.durable_names.keys()):
            child, durable = latest.get(name), inode.durable_names.get(name)
            if child is not durable and random.random() >= names:
                scheduler.note(f"lost the unsynced name {path / name}", "unsynced names lost")
                child = durable
            if child:
                made.durable_names[name] = self._salvage(child, path / name, random, names, sectors)
        return made

    def _names(self, folder: _Inode) -> dict[str, _Inode]:
        names = sorted(name for name in os.listdir(folder.descriptor) if name != READERS_FILE)
        return {name: self._inode(name, folder.descriptor) for name in names}

    def _inode(self, name: str, folder: int | None = None) -> _Inode:
        status = os.stat(name, dir_fd=folder)
        if status.st_ino not in self._inodes:
            descriptor = os.open(name, os.O_RDONLY, dir_fd=folder)
            self._inodes[status.st_ino] = _Inode(descriptor, stat.S_ISDIR(status.st_mode))
        return self._inodes[status.st_ino]

    def _burn_fuse(self, moment: str, descriptor: int) -> None:
        if self.fuse:
            self.fuse -= 1
            if not self.fuse:
                scheduler.note(f"{moment} a sync of {self._name_of(descriptor)}:", "crashes at a sync")
                self._crash()

    def _name_of(self, descriptor: int) -> str:
        return os.path.relpath(os.readlink(f"/proc/self/fd/{descriptor}"), self.path)


def _surviving_bytes(inode: _Inode, path: Path, chance: float) -> bytearray:
    latest, durable = inode.content(), inode.durable_bytes
    if latest == durable:
        return durable.copy()
    random = scheduler.stream(f"power cut {path}")
    size = len(latest) if random.random() < (1 + chance) / 2 else len(durable)
    content = durable[:size].ljust(size, b"\0")
    kept, lost = list[int](), list[int]()
    for start in range(0, len(latest), SECTOR):
        survives, sector = random.random() < chance, latest[start : start + SECTOR]
        if sector != durable[start : start + SECTOR].ljust(len(sector), b"\0"):
            (kept if survives and start < size else lost).append(start // BLOCK)
            if survives:
                content[start : start + len(sector)] = sector
    torn = len(set(kept) & set(lost))
    scheduler.counts.update({"unsynced sectors lost": len(lost), "blocks torn": torn})
    scheduler.note(f"{path}: {len(kept)} unsynced sectors kept and {len(lost)} lost; {torn} blocks torn")
    return content[:size]


class _Environment:
    """LMDB's, but that a second writer waits in the scheduler and not in the kernel."""

    def __init__(self, real: lmdb.Environment) -> None:
        self._real = real
        self._writer = Lock()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def begin(self, write: bool = False) -> Any:
        return self._writing() if write else self._real.begin()

    @contextmanager
    def _writing(self) -> Iterator[Any]:
        with self._writer, self._real.begin(write=True) as transaction:
            yield transaction
            scheduler.pause(LONGEST_COMMIT_SECONDS * scheduler.random.random())


def _current() -> Disk | None:
    machine = None if scheduler.current is None else scheduler.current.process.machine
    return machine and machine.disk


@ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_int, ctypes.c_long, ctypes.c_long)
def _room(descriptor: int, offset: int, count: int) -> int:
    return disk.admit(descriptor, offset, count) if (disk := _current()) else count


@ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_long, ctypes.c_long)
def _sync(descriptor: int, offset: int, count: int) -> None:
    if disk := _current():
        disk.sync(descriptor, offset, count)


def install() -> None:
    for name, hook in (("simulation_sync", _sync), ("simulation_room", _room)):
        ctypes.c_void_p.in_dll(ctypes.CDLL(None), name).value = ctypes.cast(hook, ctypes.c_void_p).value
    real_open = lmdb.open
    vars(lmdb).update(open=lambda *arguments, **options: _Environment(real_open(*arguments, **options)))
