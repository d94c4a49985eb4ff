"""What the gateway did to each conversation, so that it does the same on every later turn."""

import time
from typing import Any

import msgpack

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.capsules import REMOVAL_KEY, TABLE
from genesis_cluster.base.storage.database import Database

DAY = 86400
KEEP_SECONDS = 30 * DAY


class Decisions:
    def __init__(self, home: Home) -> None:
        self._database = Database(home.gateway_decisions)
        self._table = self._database.table(TABLE)
        self._pruned = time.time()

    def get(self, key: bytes) -> Any:
        with self._database.read() as transaction:
            stored = transaction.get(key, db=self._table)
        if stored is None:
            return None
        used, value = msgpack.unpackb(stored)
        if used < time.time() - DAY:
            return self.copy(key, key)
        return value

    def copy(self, source: bytes, target: bytes) -> Any:
        """In one transaction, or it could bring back a line that the node removes meanwhile."""
        with self._database.write() as transaction:
            stored = transaction.get(source, db=self._table)
            value = msgpack.unpackb(stored)[1] if stored else []
            transaction.put(target, msgpack.packb([time.time(), value]), db=self._table)
        return value

    def last_removal(self) -> bytes:
        """It changes whenever a memory is forgotten."""
        with self._database.read() as transaction:
            return transaction.get(REMOVAL_KEY, b"")

    def put(self, key: bytes, value: object, as_of: bytes | None = None) -> bool:
        """False, and nothing is stored, if `as_of` is no longer the `last_removal`."""
        with self._database.write() as transaction:
            if as_of not in (None, transaction.get(REMOVAL_KEY, b"")):
                return False
            transaction.put(key, msgpack.packb([time.time(), value]), db=self._table)
        if self._pruned < time.time() - DAY:
            self.prune()
        return True

    def prune(self) -> None:
        self._pruned = time.time()
        oldest = self._pruned - KEEP_SECONDS
        with self._database.write() as transaction:
            entries = transaction.cursor(self._table)
            for key in [key for key, stored in entries if msgpack.unpackb(stored)[0] < oldest]:
                transaction.delete(key, db=self._table)

    def close(self) -> None:
        self._database.close()
