"""The files that one borrower has sent, in a folder of the cache. A file's name is its digest."""

import os
import shutil
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

from genesis_cluster.core.workspace.snapshot import digest as digest_of
from genesis_cluster.peers.protocol.lender import FILE_OVERHEAD


class LentFiles:
    """Nothing is synced to the disk, since each file is checked when it is read, and can be sent again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def size(self, digest: str) -> int | None:
        with suppress(FileNotFoundError):
            return (self._folder / digest).stat().st_size
        return None

    def received(self, digest: str) -> int:
        return self.size(f"{digest}.part") or 0

    def append(self, digest: str, content: bytes, size: int) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        part = self._folder / f"{digest}.part"
        with part.open("ab") as file:
            file.write(content)
        if self.received(digest) >= size:
            if digest_of(part.read_bytes()) == digest:
                part.rename(self._folder / digest)
            else:
                part.unlink()

    def read(self, digest: str) -> bytes:
        path = self._folder / digest
        with suppress(FileNotFoundError):
            if digest_of(content := path.read_bytes()) == digest:
                return content
            path.unlink()
        raise KeyError(digest)

    def shrink(self, most_bytes: int, keep: Set[str]) -> None:
        """The oldest go first."""
        with suppress(FileNotFoundError), os.scandir(self._folder) as entries:
            files = sorted((entry.stat().st_mtime, entry.stat().st_size, entry.name) for entry in entries)
            surplus = sum(size + FILE_OVERHEAD for _, size, _ in files) - most_bytes
            for _, size, name in files:
                if surplus > 0 and name.removesuffix(".part") not in keep:
                    (self._folder / name).unlink()
                    surplus -= size + FILE_OVERHEAD

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
