"""An LMDB store with named tables and a format version."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from weakref import WeakValueDictionary

from google.protobuf.message import DecodeError

from genesis_cluster.base.storage.environment import Environment
from genesis_cluster.base.storage.environment import Table as Table
from genesis_cluster.base.storage.environment import Transaction as Transaction
from genesis_cluster.base.storage.erasing import DELETION_KEY, DUE_FILE, Eraser, is_due
from genesis_cluster.base.storage.faults import Damage
from genesis_cluster.base.storage.pages import STORE_FILE, Pages
from genesis_cluster.base.syncing import sync_names
from genesis_cluster.errors import EnvironmentFault

FORMAT = 1
FORMAT_KEY = b"format"
SETTLED_SECONDS = 2


class _Opened:
    """A process's one handle on a store. LMDB allows no second."""

    def __init__(self, path: Path) -> None:
        self.users = 0
        self.environment = Environment(path)
        try:
            with self.environment.begin(write=False) as transaction:
                _check_pages(path / STORE_FILE)
                version = format_in(transaction.get(FORMAT_KEY, b"0"))
                has_erased = transaction.get(DELETION_KEY) is not None
            refuse_if_newer(path, version)
            if not version:
                # Any of these folders may be new, and a store is lost with the name of any.
                for folder in (path, *path.parents):
                    sync_names(folder)
                with self.environment.begin(write=True) as transaction:
                    transaction.put(FORMAT_KEY, str(FORMAT).encode())
                    transaction.put(DELETION_KEY, b"", overwrite=False)
            self.eraser = Eraser(path, self.environment)
            if version and not has_erased:
                # Release 0.1.0 erased nothing.
                with self.environment.begin(write=True) as transaction:
                    transaction.erasing = True
                    self.eraser.before_commit(transaction)
        except BaseException:
            self.environment.close()
            raise
        if is_due(path):
            self.eraser.start()


_opened = WeakValueDictionary[Path, _Opened]()
_opening = Lock()
_checked: dict[Path, tuple[int, int, int]] = {}


class Database:
    """Any number of threads and processes may open a path. A write is on disk when its `with` block ends."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        with _opening:
            opened = _opened.get(self._path) or _opened.setdefault(self._path, _Opened(path))
            opened.users += 1
        self._opened: _Opened | None = opened
        self._environment, self._eraser = opened.environment, opened.eraser

    def table(self, name: str) -> Table:
        """To pass as `db=`. Get it before starting a transaction."""
        return self._environment.table(name)

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._environment.begin(write=False) as transaction:
            try:
                yield transaction
            except DecodeError as error:
                raise Damage(f"a record is damaged ({error})") from error

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self._environment.begin(write=True) as transaction:
            yield transaction
            self._eraser.before_commit(transaction)

    def erase_deleted(self) -> None:
        """Have all that earlier transactions deleted or replaced erased from the file."""
        with self.write() as transaction:
            transaction.erasing = True

    def close(self) -> None:
        with _opening:
            opened, self._opened = self._opened, None
            if opened:
                opened.users -= 1
                if not opened.users:
                    del _opened[self._path]
                    self._eraser.close()
                    self._environment.close()


def _check_pages(path: Path) -> None:
    """Not twice for a file that has not changed, since a client opens the goal store for each question."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        stamp = status.st_ino, status.st_size, status.st_ctime_ns
        # A file's times are coarse, so a recent one may hide a further change.
        settled = time.time() - status.st_ctime > SETTLED_SECONDS
        if _checked.get(path) != stamp:
            Pages(file).check()
            # A killed writer may have left its last commit unsynced, and this process will build on it.
            os.fsync(file.fileno())
            if settled:
                _checked[path] = stamp


def refuse_if_newer(store: Path, version: int) -> None:
    if version > FORMAT:
        raise EnvironmentFault(
            "newer_format",
            f"{store} has format {version}, and this Genesis reads format {FORMAT}\n"
            "Upgrade Genesis, or set GENESIS_HOME to another folder.",
        )


def format_in(stored: bytes) -> int:
    if not (stored.isdigit() and len(stored) < 10):
        raise Damage("its format version is damaged")
    return int(stored)


def finish_erasing(home: Path) -> None:
    """Erase what a stopped or killed node had deleted. A store that cannot be opened is reported on use."""
    for due in (*home.glob(f"*/{DUE_FILE}"), *home.glob(f"*/*/{DUE_FILE}")):
        if (due.parent / STORE_FILE).exists():
            with suppress(EnvironmentFault):
                Database(due.parent).close()


def scan(
    transaction: Transaction, table: Table, prefix: bytes, after: bytes = b""
) -> Iterator[tuple[bytes, bytes]]:
    cursor = transaction.cursor(table)
    if cursor.set_range(max(prefix, after)):
        for key, value in cursor:
            if not key.startswith(prefix):
                return
            if key != after:
                yield key, value
