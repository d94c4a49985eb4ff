"""A table of messages of one type, by name."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import Generic, TypeVar

from google.protobuf.message import Message

from genesis_cluster.base.storage.database import Database, Transaction, scan
from genesis_cluster.errors import InputError

M = TypeVar("M", bound=Message)
LONGEST_ID = 64


class Table(Generic[M]):
    """Each call is a transaction of its own, unless it is given one."""

    def __init__(self, database: Database, name: str, kind: type[M]) -> None:
        self._database = database
        self._table = database.table(name)
        self._kind = kind

    def get(self, key: str, transaction: "Transaction | None" = None) -> M | None:
        with _joined(transaction, self._database.read()) as reading:
            stored = reading.get(key.encode(), db=self._table)
            return None if stored is None else self._kind.FromString(stored)

    def has(self, key: str, transaction: "Transaction | None" = None) -> bool:
        with _joined(transaction, self._database.read()) as reading:
            return reading.cursor(self._table).set_key(key.encode())

    def put(self, key: str, message: M, transaction: "Transaction | None" = None) -> None:
        with _joined(transaction, self._database.write()) as writing:
            writing.put(key.encode(), message.SerializeToString(), db=self._table)

    def delete(self, key: str, transaction: "Transaction | None" = None) -> None:
        with _joined(transaction, self._database.write()) as writing:
            writing.delete(key.encode(), db=self._table)

    def values(self, prefix: str = "") -> list[M]:
        """In the order of their keys."""
        with self._database.read() as reading:
            return [self._kind.FromString(value) for _, value in scan(reading, self._table, prefix.encode())]

    def count(self, prefix: str) -> int:
        with self._database.read() as reading:
            return sum(1 for _ in scan(reading, self._table, prefix.encode()))

    def last(self, count: int) -> list[M]:
        """Those with the greatest keys, the greatest first."""
        with self._database.read() as reading:
            values: Iterator[bytes] = reading.cursor(self._table).iterprev(keys=False, values=True)
            return [self._kind.FromString(value) for value in islice(values, count)]

    def find(self, prefix: str, noun: str, listing: str) -> M:
        """The one with this id, or the only one whose id starts so. `listing` is a command."""
        key = prefix.strip().lower().encode()
        with self._database.read() as reading:
            stored = islice(scan(reading, self._table, key), 2 if 0 < len(key) <= LONGEST_ID else 0)
            found = [(name, self._kind.FromString(value)) for name, value in stored]
        if not found:
            raise InputError(
                f"unknown_{noun}", f"there is no {noun} {prefix[:64]!r}\n`{listing}` lists them."
            )
        if len(found) > 1 and found[0][0] != key:
            raise InputError(
                f"ambiguous_{noun}", f"several {noun}s start with {prefix!r}\nGive more of the id."
            )
        return found[0][1]


def _joined(
    given: "Transaction | None", own: AbstractContextManager[Transaction]
) -> AbstractContextManager[Transaction]:
    return own if given is None else nullcontext(given)
