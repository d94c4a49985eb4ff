"""What set-up has changed, and the backups. These stay in the home, since settings often hold keys."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, TypeAdapter, ValidationError

from genesis_cluster.base.home import Home
from genesis_cluster.errors import InputError
from genesis_cluster.frontends.setup import files


class Record(BaseModel):
    path: Path
    servers: list[str] = []
    """The editors that keep their servers in this file."""
    hooks: list[str] = []
    original: str | None = None
    """The name of its first backup. None if there was no such file."""
    written: str | None = None
    """Its digest as set-up left it. None once it holds an edit that the original lacks."""
    folders: list[Path] = []
    """Those that were made for it, innermost first."""


RECORDS = TypeAdapter(list[Record])


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Ledger:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._folder = home.path / "setup"
        self._file = self._folder / "ledger.json"

    def records(self) -> list[Record]:
        try:
            return RECORDS.validate_json(self._file.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return []
        except ValidationError:
            raise InputError(
                "bad_ledger",
                f"{self._file} is damaged\nDelete it; `genesis setup --revert` finds its entries without it.",
            ) from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        self._home.create()
        self._folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(self._folder / "lock"):
            yield

    def note(self, path: Path, record: Record | None) -> None:
        """None forgets the file."""
        real = os.path.realpath(path)
        kept = [each for each in self.records() if os.path.realpath(each.path) != real]
        self._home.write_private(self._file, RECORDS.dump_json([*kept, *filter(None, [record])]).decode())

    def backup_name(self, path: Path, content: bytes) -> str:
        return f"{digest(content)[:12]}-{path.name}"

    def back_up(self, path: Path, content: bytes) -> Path:
        backup = self._folder / "backups" / self.backup_name(path, content)
        files.replace(backup, files.read(backup), content)
        return backup

    def backup(self, name: str) -> bytes | None:
        """None if it has been deleted or changed."""
        content = files.read(self._folder / "backups" / name)
        return content if content is not None and name.startswith(digest(content)[:12]) else None
