"""Writes a home into an archive, and unpacks one: an encrypted, gzipped tar of regular files."""

import gzip
import io
import os
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from genesis_cluster.base.syncing import sync
from genesis_cluster.errors import InputError, from_os_error
from genesis_cluster.faculties.backup.cipher import (
    CHUNK_BYTES,
    MAGIC,
    ArchiveKey,
    Decrypting,
    Encrypting,
    damaged,
)
from genesis_cluster.faculties.backup.consistent_copy import one_moment
from genesis_cluster.faculties.backup.contents import LEFT_OUT, files_of

PARTIAL = ".partial"


@dataclass(frozen=True)
class Written:
    file: Path
    files: int
    bytes: int


def check_source(home: Path) -> None:
    # A mistyped GENESIS_HOME must not replace a good archive with an empty one.
    if not (home.is_dir() and any(files_of(home))):
        raise InputError("empty_home", f"there is nothing to back up in {home}\nCheck GENESIS_HOME.")


def check_outside(home: Path, path: Path) -> None:
    if path.resolve().is_relative_to(home):
        raise InputError(
            "bad_path", f"{path} is inside the home, and would be lost with it\nName a place outside {home}."
        )


def check_target(home: Path, file: Path) -> None:
    check_outside(home, file)
    if file.is_dir():
        raise InputError("bad_path", f"{file} is a folder\nName a file, or add --every HOURS for a schedule.")
    if not file.parent.is_dir():
        raise InputError("bad_path", f"there is no folder {file.parent}\nCreate it, or mount its disk.")
    if file.exists() and not _is_replaceable(file):
        raise InputError("bad_path", f"{file} exists and is not a Genesis backup\nName another file.")


def write_archive(home: Path, file: Path, archive_key: ArchiveKey) -> Written:
    """An earlier archive of that name stays until the new one is whole, and on disk."""
    check_source(home)
    check_target(home, file)
    count = 0
    with explained(file.parent), _replacing(file) as draft, one_moment(home) as members:
        stream = Encrypting(draft, archive_key)
        with (
            gzip.GzipFile("", "wb", compresslevel=1, fileobj=stream) as packed,
            tarfile.open(fileobj=packed, mode="w") as tar,
        ):
            for member in members:
                entry = tarfile.TarInfo(member.name)
                entry.size, entry.mtime = member.size, int(member.status.st_mtime)
                entry.mode = member.status.st_mode & 0o700
                tar.addfile(entry, member.content)
                count += 1
        stream.finish()
        size = draft.tell()
    return Written(file, count, size)


def read_archive(stream: Decrypting, name: str, take: Callable[[tarfile.TarInfo, IO[bytes]], object]) -> int:
    """Hand over each file, and count them. What was taken is good only if this returns."""
    seen: set[str] = set()
    try:
        with gzip.GzipFile(fileobj=io.BufferedReader(stream)) as packed:
            with tarfile.open(fileobj=packed, mode="r|") as tar:
                for entry in tar:
                    if not _is_safe(entry) or entry.name in seen or not (content := tar.extractfile(entry)):
                        raise InputError(
                            "unsafe_backup",
                            f"{name} holds {entry.name[:200]!a}, which no backup does\nDo not use it.",
                        )
                    seen.add(entry.name)
                    take(entry, content)
            # The end of the tar comes before the chunk that proves the archive whole.
            while packed.read(CHUNK_BYTES):
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise damaged(name, f"it cannot be unpacked ({error})") from None
    return len(seen)


def unpack(folder: Path, entry: tarfile.TarInfo, content: IO[bytes]) -> None:
    path = folder / entry.name
    for parent in reversed(Path(entry.name).parents):
        (folder / parent).mkdir(mode=0o700, exist_ok=True)
    path.touch(mode=0o600 | entry.mode & 0o100, exist_ok=False)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
    os.utime(path, (entry.mtime, entry.mtime))


@contextmanager
def explained(place: Path) -> Iterator[None]:
    """A failed write does not say which disk is full."""
    try:
        yield
    except OSError as error:
        raise from_os_error(
            OSError(error.errno, error.strerror or str(error), error.filename or place)
        ) from None


def _is_safe(entry: tarfile.TarInfo) -> bool:
    parts = entry.name.split("/")
    plain = "\0" not in entry.name and {"", ".", ".."}.isdisjoint(parts)
    return entry.isreg() and plain and not any(map(LEFT_OUT.fullmatch, (parts[0], entry.name)))


def _is_replaceable(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as earlier:
        return earlier.read(len(MAGIC)) in (MAGIC, b"")


@contextmanager
def _replacing(file: Path) -> Iterator[IO[bytes]]:
    descriptor, draft = tempfile.mkstemp(PARTIAL, f".{file.name[:60]}.", file.parent)
    try:
        with open(descriptor, "wb") as opened:
            yield opened
        sync(Path(draft))
        os.replace(draft, file)
    finally:
        Path(draft).unlink(missing_ok=True)
    # Some network file systems cannot sync a folder.
    with suppress(OSError):
        sync(file.parent)
