"""Snapshots laid out as folders, in a cache that processes and threads share."""

import fcntl
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from google.protobuf.message import DecodeError

from genesis_cluster.base.folder_locks import locked
from genesis_cluster.core.ports import Blobs
from genesis_cluster.core.workspace.paths import check_layout, check_path, unsafe_path
from genesis_cluster.core.workspace.snapshot import digest, take_snapshot
from genesis_cluster.core.workspace.states import create_file, write_states
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.v1.workspace_pb2 import File, FileMode, FileState, Snapshot

__all__ = ["ChangedFiles", "Tree", "Trees", "batches", "check_snapshot", "write_states"]

BATCH_BYTES = 16 << 20
UNUSED_TREES = 3
MOST_TREES_CONSULTED = 8
_DIGEST = re.compile(r"[0-9a-f]{64}")


def check_snapshot(snapshot: Snapshot) -> None:
    """Refuse a snapshot that could not be laid out inside one folder."""
    paths: set[str] = set()
    for file in snapshot.files:
        check_path(file.path)
        if file.path in paths:
            raise unsafe_path(file.path, "is listed twice")
        paths.add(file.path)
    check_layout(paths)


class _Contents(Mapping[str, bytes]):
    def __init__(self, read: Callable[[str], bytes], paths: Iterable[str]) -> None:
        self._read = read
        self._paths = dict.fromkeys(paths)

    def __getitem__(self, path: str) -> bytes:
        if path not in self._paths:
            raise KeyError(path)
        return self._read(path)

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


class ChangedFiles(Mapping[str, bytes]):
    def __init__(self, files: Mapping[str, bytes], states: Sequence[FileState]) -> None:
        self._files = files
        self._written = {state.path: state.content for state in states if not state.absent}
        self._paths = dict.fromkeys([*files, *self._written])
        for state in (state for state in states if state.absent):
            self._paths.pop(state.path, None)

    def __getitem__(self, path: str) -> bytes:
        if path not in self._paths:
            raise KeyError(path)
        return self._written[path] if path in self._written else self._files[path]

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


@dataclass(frozen=True)
class Tree:
    """A snapshot and the folder that holds its files. Others share the folder, so never write to it."""

    path: Path
    snapshot: Snapshot
    stored: Mapping[str, bytes] = field(default_factory=dict, compare=False, repr=False)
    """By digest, the contents that the folder does not hold, such as an earlier commit's."""

    @classmethod
    def of_folder(cls, path: Path) -> Self:
        return cls(path, take_snapshot(path))

    @cached_property
    def listed(self) -> Mapping[str, File]:
        return {file.path: file for file in self.snapshot.files}

    @cached_property
    def modes(self) -> Mapping[str, FileMode.ValueType]:
        """Every path, symlinks included."""
        return {file.path: file.mode for file in self.snapshot.files}

    @cached_property
    def files(self) -> Mapping[str, bytes]:
        """The regular files by path, read on demand."""
        regular = (path for path, mode in self.modes.items() if mode != FileMode.FILE_MODE_SYMLINK)
        return _Contents(self._read, regular)

    def with_states(self, states: Sequence[FileState]) -> Mapping[str, bytes]:
        return ChangedFiles(self.files, states) if states else self.files

    def state(self, path: str) -> FileState:
        if path not in self.modes:
            return FileState(path=path, absent=True)
        return FileState(path=path, content=self._read(path), mode=self.modes[path])

    def _read(self, path: str) -> bytes:
        if self.stored and (name := self.listed[path].digest) in self.stored:
            return self.stored[name]
        is_link = self.modes[path] == FileMode.FILE_MODE_SYMLINK
        return os.readlink(bytes(self.path / path)) if is_link else (self.path / path).read_bytes()


class Trees:
    """A user holds a shared lock on its tree's entry, which the kernel drops if the user dies."""

    def __init__(self, folder: Path, blobs: Blobs) -> None:
        self._folder = folder
        self._blobs = blobs

    @contextmanager
    def checkout(self, snapshot_id: str) -> Iterator[Tree]:
        if not _DIGEST.fullmatch(snapshot_id):
            raise _not_a_snapshot(snapshot_id)
        entry = self._folder / snapshot_id
        with ExitStack() as in_use:
            try:
                with locked(self._folder, fcntl.LOCK_EX):
                    in_use.enter_context(locked(entry, fcntl.LOCK_SH))
                    os.utime(entry)
                    self._evict()
                with locked(entry / "building", fcntl.LOCK_EX):
                    if not (_is_of_this_boot(entry) and (entry / "files").exists()):
                        if not _is_intact(entry):
                            self._build(entry)
                        shutil.rmtree(entry / "git", ignore_errors=True)
                        (entry / "boot").write_bytes(boot_id())
            except OSError as error:
                raise EnvironmentFault(
                    "cannot_write",
                    f"cannot lay the snapshot out in {self._folder}: {error.strerror}\n"
                    "Free some space there, or move GENESIS_HOME.",
                ) from None
            yield Tree(entry / "files", Snapshot.FromString((entry / "snapshot").read_bytes()))

    def _build(self, entry: Path) -> None:
        [serialized] = self._blobs.read([entry.name])
        try:
            snapshot = Snapshot.FromString(serialized)
        except DecodeError:
            raise _not_a_snapshot(entry.name) from None
        check_snapshot(snapshot)
        draft = entry / "draft"
        # What a power cut has damaged goes, with the git objects that were made of it.
        for stale in (draft, entry / "files", entry / "git"):
            shutil.rmtree(stale, ignore_errors=True)
        draft.mkdir()
        try:
            for batch in batches(self._link_known(snapshot, draft)):
                contents = self._blobs.read([file.digest for file in batch])
                for file, content in zip(batch, contents, strict=True):
                    if file.mode == FileMode.FILE_MODE_SYMLINK and (not content or b"\0" in content):
                        raise unsafe_path(file.path, "is a symlink without a valid target")
                    (draft / file.path).parent.mkdir(parents=True, exist_ok=True)
                    create_file(draft / file.path, content, file.mode)
            (entry / "snapshot").write_bytes(serialized)
            draft.rename(entry / "files")
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _link_known(self, snapshot: Snapshot, draft: Path) -> list[File]:
        """Link the files that a cached tree has already, and return the others."""
        wanted = {file.path: file for file in snapshot.files}
        listings = [each for each in self._folder.glob("*/snapshot") if _is_of_this_boot(each.parent)]
        for listing in listings[:MOST_TREES_CONSULTED]:
            # Either may be evicted meanwhile.
            with suppress(OSError, DecodeError):
                for file in Snapshot.FromString(listing.read_bytes()).files:
                    if wanted.get(file.path) == file:
                        (draft / file.path).parent.mkdir(parents=True, exist_ok=True)
                        os.link(
                            listing.parent / "files" / file.path, draft / file.path, follow_symlinks=False
                        )
                        del wanted[file.path]
        return list(wanted.values())

    def _evict(self) -> None:
        unused = 0
        for entry in sorted(self._folder.iterdir(), key=lambda entry: -entry.stat().st_mtime_ns):
            with suppress(BlockingIOError), locked(entry, fcntl.LOCK_EX | fcntl.LOCK_NB):
                unused += 1
                if unused > UNUSED_TREES:
                    # Renamed first, so that a crash cannot leave half a tree that looks whole.
                    with suppress(FileNotFoundError):
                        (entry / "files").rename(entry / "draft")
                    shutil.rmtree(entry)


def boot_id() -> bytes:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_bytes()
    return b"unknown"


def _is_of_this_boot(entry: Path) -> bool:
    """Trees are not synced, which would be slow. So one from an earlier boot may have lost any part."""
    with suppress(OSError):
        return (entry / "boot").read_bytes() == boot_id()
    return False


def _is_intact(entry: Path) -> bool:
    with suppress(OSError):
        if (entry / "files").exists() and digest(listing := (entry / "snapshot").read_bytes()) == entry.name:
            tree = Tree(entry / "files", Snapshot.FromString(listing))
            return all(digest(tree.state(file.path).content) == file.digest for file in tree.snapshot.files)
    return False


def batches(files: Iterable[File]) -> Iterator[list[File]]:
    batch: list[File] = []
    size = 0
    for file in files:
        if batch and size + file.size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += file.size
    if batch:
        yield batch


def _not_a_snapshot(snapshot_id: str) -> InputError:
    return InputError(
        "bad_snapshot", f"{snapshot_id!r} is not a snapshot's id\nUpload a Snapshot, and name its SHA-256."
    )
