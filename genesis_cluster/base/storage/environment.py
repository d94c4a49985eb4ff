"""An open LMDB environment that can be closed and opened again while threads use it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Condition
from typing import NewType, overload

import lmdb

from genesis_cluster.base.storage.faults import MAP_BYTES, explained, is_failed_write
from genesis_cluster.base.storage.pages import STORE_FILE, Pages
from genesis_cluster.base.syncing import sync

DRAFT_FILE = "new.mdb"
# How long new transactions are held back, so that those under way can end.
DRAIN_SECONDS = 0.25

Table = NewType("Table", str)
"""LMDB's own handles end with the environment that gave them, so callers hold names."""
_Handles = dict[Table | None, "lmdb._Database | None"]


class Transaction:
    """As LMDB's. Without `db`, it works on the store's own keys."""

    def __init__(self, transaction: "lmdb.Transaction[bytes]", handles: _Handles) -> None:
        self._lmdb = transaction
        self._handles = handles
        self.erasing = False
        """Set it to have what this transaction deletes or replaces erased from the file."""

    @overload
    def get(self, key: bytes, *, db: Table | None = None) -> bytes | None: ...

    @overload
    def get(self, key: bytes, default: bytes, *, db: Table | None = None) -> bytes: ...

    def get(self, key: bytes, default: bytes | None = None, *, db: Table | None = None) -> bytes | None:
        return self._lmdb.get(key, default, self._handles[db])

    def put(self, key: bytes, value: bytes, *, db: Table | None = None, overwrite: bool = True) -> bool:
        return self._lmdb.put(key, value, overwrite=overwrite, db=self._handles[db])

    def delete(self, key: bytes, *, db: Table | None = None) -> bool:
        return self._lmdb.delete(key, db=self._handles[db])

    def cursor(self, db: Table) -> "lmdb.Cursor[bytes]":
        return self._lmdb.cursor(self._handles[db])

    def stat(self, db: Table) -> "lmdb._StatDict":
        return self._lmdb.stat(self._handles[db])

    def clear(self, db: Table) -> None:
        handle = self._handles[db]
        assert handle is not None
        self._lmdb.drop(handle, delete=False)


class Environment:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._handles: _Handles = {None: None}
        self._changed = Condition()
        self._users = 0
        self._draining = False
        self._write_failed = False
        """If that was the header's, LMDB refuses everything until the store is opened again."""
        with explained(path):
            _create_if_missing(path)
            self._lmdb = self._open()
        self._must_reopen = False

    def table(self, name: str) -> Table:
        with self._using() as environment:
            self._open_tables(environment, [Table(name)])
        return Table(name)

    @contextmanager
    def begin(self, *, write: bool) -> Iterator[Transaction]:
        with self._using() as environment, environment.begin(write=write) as transaction:
            if write:
                # A backup is a reader too, and may be killed while this process lives on.
                environment.reader_check()
            yield Transaction(transaction, self._handles)

    def has_earlier_readers(self) -> bool:
        """Whether any process still reads an earlier commit. Ask within a transaction."""
        latest = self._lmdb.info()["last_txnid"]
        # A line has a process, a thread, and a commit's number or a dash.
        commits = [line.split()[-1] for line in self._lmdb.readers().splitlines()]
        return any(commit.isdigit() and int(commit) < latest for commit in commits)

    def reopen(self) -> bool:
        """False if transactions were under way for too long."""
        with self._changed:
            self._draining = True
            if idle := self._changed.wait_for(lambda: not self._users, DRAIN_SECONDS):
                self._lmdb.close()
                self._must_reopen = True
            self._draining = False
            self._changed.notify_all()
        return idle

    def close(self) -> None:
        with self._changed:
            self._must_reopen = self._write_failed = False
            self._lmdb.close()

    @contextmanager
    def _using(self) -> Iterator[lmdb.Environment]:
        with explained(self._path):
            with self._changed:
                while self._draining:
                    self._changed.wait()
                if self._must_reopen:
                    self._lmdb, self._must_reopen = self._open(), False
                self._users += 1
            try:
                yield self._lmdb
            except lmdb.Error as error:
                self._write_failed |= is_failed_write(error)
                raise
            finally:
                with self._changed:
                    self._users -= 1
                    if self._write_failed and not self._users:
                        self._lmdb.close()
                        self._must_reopen, self._write_failed = True, False
                    if self._draining:
                        self._changed.notify_all()

    def _open(self) -> lmdb.Environment:
        environment = open_lmdb(self._path, readonly=False)
        try:
            # A killed process leaves its reader slots taken, which would pin old pages for ever.
            environment.reader_check()
            if names := list(filter(None, self._handles)):
                self._open_tables(environment, names)
        except lmdb.Error:
            environment.close()
            raise
        return environment

    def _open_tables(self, environment: lmdb.Environment, names: list[Table]) -> None:
        # Without a transaction, `open_db` would wait for another thread's write while holding the GIL.
        with environment.begin(write=True) as transaction:
            handles = {name: environment.open_db(name.encode(), transaction) for name in names}
        self._handles.update(handles.items())


def open_lmdb(path: Path, *, readonly: bool) -> lmdb.Environment:
    """Only the header is checked here. Check the pages before reading a record."""
    with explained(path):
        with (path / STORE_FILE).open("rb") as file:
            Pages(file)
        return lmdb.open(
            str(path), readonly=readonly, map_size=MAP_BYTES, max_dbs=32, max_readers=512, mode=0o600
        )


def _create_if_missing(path: Path) -> None:
    """The file appears whole, so an empty one has lost its content, and is not taken for a new store."""
    if (path / STORE_FILE).exists():
        return
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        if not (path / STORE_FILE).exists():
            (draft := path / DRAFT_FILE).unlink(missing_ok=True)
            lmdb.open(str(draft), subdir=False, lock=False, mode=0o600).close()
            sync(draft)
            draft.rename(path / STORE_FILE)
    finally:
        os.close(folder)
