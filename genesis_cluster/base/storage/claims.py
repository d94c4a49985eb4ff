"""Which unfinished goals belong to clients, and whether those still live. All others are the node's.

A claim is a file that its owner keeps locked. The kernel drops the lock if the owner dies, and whoever takes
it next goes on with the goal.
"""

import fcntl
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

SUFFIX = ".lock"


@dataclass(frozen=True)
class Claim:
    path: Path
    file: IO[bytes]
    """A process that inherits it holds the claim."""

    @property
    def name(self) -> str:
        return self.path.stem

    def let_go(self) -> None:
        """Leave it for another to take."""
        self.file.close()

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self.file.close()


class Claims:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __contains__(self, name: str) -> bool:
        return self.path_of(name).exists()

    def names(self) -> list[str]:
        return [path.stem for path in self._folder.glob(f"*{SUFFIX}")]

    def path_of(self, name: str) -> Path:
        return self._folder / f"{name}{SUFFIX}"

    def make(self, name: str) -> Claim | None:
        """None if another holds it."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self._lock(name, os.O_CREAT)

    def take(self, name: str) -> Claim | None:
        """None unless it exists and has been abandoned."""
        return self._lock(name, 0)

    def _lock(self, name: str, flags: int) -> Claim | None:
        path = self.path_of(name)
        with suppress(FileNotFoundError):
            claim = Claim(path, os.fdopen(os.open(path, os.O_RDWR | flags, 0o600), "r+b", 0))
            with suppress(BlockingIOError):
                fcntl.flock(claim.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Its last owner may have removed it since it was opened.
                if os.fstat(claim.file.fileno()).st_nlink:
                    return claim
            claim.let_go()
        return None
