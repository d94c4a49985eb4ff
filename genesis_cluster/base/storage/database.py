"""An LMDB store with named tables and a format version."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from google.protobuf.message import DecodeError

from genesis_cluster.base.storage.environment import Environment
from genesis_cluster.base.storage.environment import Table as Table
from genesis_cluster.base.storage.environment import Transaction as Transaction
from genesis_cluster.base.storage.erasing import DELETION_KEY, DUE_FILE, Eraser, is_due
from genesis_cluster.base.storage.faults import Damage
from genesis_cluster.base.storage.pages import STORE_FILE, Pages
from genesis_cluster.errors import EnvironmentFault

FORMAT = 1
FORMAT_KEY = b"format"


class Database:
    """A process may open a path only once. A write is on disk when its `with` block ends."""

    def __init__(self, path: Path) -> None:
        self._environment = Environment(path)
        try:
            with self.read() as transaction, (path / STORE_FILE).open("rb") as file:
                Pages(file).check()
                version = format_in(transaction.get(FORMAT_KEY, b"0"))
                has_erased = transaction.get(DELETION_KEY) is not None
            refuse_if_newer(path, version)
            if not version:
                with self._environment.begin(write=True) as transaction:
                    transaction.put(FORMAT_KEY, str(FORMAT).encode())
                    transaction.put(DELETION_KEY, b"", overwrite=False)
            self._eraser = Eraser(path, self._environment)
            if version and not has_erased:
                # Release 0.1.0 erased nothing.
                self.erase_deleted()
        except BaseException:
            self._environment.close()
            raise
        if is_due(path):
            self._eraser.start()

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
        self._eraser.close()
        self._environment.close()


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
