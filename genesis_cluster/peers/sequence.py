"""This instance's sequence: the latest entry for each record that it has ever offered."""

import hashlib
import os
import struct
import time
from collections.abc import Callable, Iterable

from genesis_cluster.base.storage.database import Database, Transaction, scan
from genesis_cluster.peers.protocol.encoding import pack
from genesis_cluster.peers.protocol.sync import BATCH_BYTES, BATCH_ENTRIES, START, Batch, Entry, Position

_NUMBER = struct.Struct(">Q")
_HELD_BACK = b"!"

Version = tuple[str, bytes, Callable[[], bytes]]
"""A record's id; bytes that change when it does, or none if it is gone; and a way to make its entry."""


class Sequence:
    """A `group` names one project's memories, or its schemas. One thread at a time may write."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._entries = database.table("entries")
        """From a number to its era, its key and its record."""
        self._latest = database.table("latest")
        """From a group and a key to the entry's number and, but for a deletion, a hash of its content."""
        self._eras = database.table("eras")
        """From an era to its last number."""
        self._era = os.urandom(16)
        with database.write() as transaction:
            # Keys are salted, so that a deletion tells nothing to a peer that never saw the record.
            transaction.put(b"salt", os.urandom(16), overwrite=False)
            self._salt = transaction.get(b"salt", b"")

    def after(self, position: Position, furthest: Position = START) -> Batch | None:
        entries: list[Entry] = []
        end, size = position, 0
        with self._database.read() as transaction:
            for era, number in {position, furthest} - {START}:
                if transaction.get(era, b"", db=self._eras) < _NUMBER.pack(number):
                    return Batch(position, START)
            for issued, stored in scan(transaction, self._entries, b"", _NUMBER.pack(position.number)):
                entries.append((stored[16:32], stored[32:]))
                end, size = Position(stored[:16], *_NUMBER.unpack(issued)), size + len(stored)
                if len(entries) == BATCH_ENTRIES or size >= BATCH_BYTES:
                    break
        return Batch(position, end, tuple(entries)) if entries else None

    def revise(self, group: bytes, versions: Iterable[Version]) -> bool:
        """Says whether anything was appended."""
        changed = False
        with self._database.write() as transaction:
            for name, content, record in versions:
                slot, digest = self._slot(group, name), content and self._hash(content)
                if transaction.get(slot, b"", db=self._latest)[_NUMBER.size :][:16] != digest:
                    self._append(transaction, slot, digest, record() if content else b"")
                    changed = True
        return changed

    def keep_only(self, group: bytes, names: Iterable[str]) -> bool:
        kept = {self._slot(group, name) for name in names}
        with self._database.write() as transaction:
            gone = [slot for slot in self._live(transaction, group) if slot not in kept]
            for slot in gone:
                self._append(transaction, slot, b"", b"")
        return bool(gone)

    def count(self, group: bytes) -> int:
        with self._database.read() as transaction:
            slots = scan(transaction, self._latest, self._hash(group))
            return sum(len(latest) == _NUMBER.size + 16 for _, latest in slots)

    def _live(self, transaction: Transaction, group: bytes) -> list[bytes]:
        slots = scan(transaction, self._latest, self._hash(group))
        return [slot for slot, latest in slots if len(latest) > _NUMBER.size]

    def _append(self, transaction: Transaction, slot: bytes, digest: bytes, record: bytes) -> None:
        cursor = transaction.cursor(self._entries)
        [last] = _NUMBER.unpack(cursor.key()) if cursor.last() else [0]
        # From the clock, so that a restored copy goes on above all that it has forgotten.
        number = _NUMBER.pack(max(last + 1, time.time_ns() // 1000))
        if earlier := transaction.get(slot, db=self._latest):
            transaction.delete(earlier[: _NUMBER.size], db=self._entries)
            transaction.erasing |= not record
        transaction.put(number, self._era + slot[16:] + record, db=self._entries)
        transaction.put(
            slot, number + digest + (_HELD_BACK if digest and not record else b""), db=self._latest
        )
        transaction.put(self._era, number, db=self._eras)

    def _slot(self, group: bytes, name: str) -> bytes:
        return self._hash(group) + self._hash(pack(group, name))

    def _hash(self, content: bytes) -> bytes:
        return hashlib.blake2b(content, digest_size=16, key=self._salt).digest()
