"""File contents, addressed by their SHA-256."""

import hashlib
import time
from collections.abc import Iterable, Sequence, Set
from threading import Lock

from genesis_cluster.base.storage.database import Database
from genesis_cluster.errors import InputError


class BlobStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._table = database.table("blobs")
        self._pins = database.table("pinned-blobs")
        self._touched: dict[str, float] = {}
        self._collecting = Lock()

    def put(self, contents: Iterable[bytes]) -> None:
        by_digest = {hashlib.sha256(content).hexdigest(): content for content in contents}
        self._touch(by_digest)
        with self._database.write() as transaction:
            for digest, content in by_digest.items():
                transaction.put(digest.encode(), content, db=self._table, overwrite=False)

    def missing(self, digests: Iterable[str]) -> list[str]:
        self._touch(digests := list(digests))
        with self._database.read() as transaction:
            cursor = transaction.cursor(self._table)
            return [digest for digest in digests if len(digest) != 64 or not cursor.set_key(digest.encode())]

    def read(self, digests: Sequence[str]) -> list[bytes]:
        self.require(digests)
        with self._database.read() as transaction:
            return [transaction.get(digest.encode(), b"", db=self._table) for digest in digests]

    def require(self, digests: Iterable[str]) -> None:
        if missing := self.missing(digests):
            raise InputError(
                "missing_blob",
                f"the node does not have blob {missing[0][:64]!r}\nSend it with PlannerService/PutBlobs.",
            )

    def pin(self, digests: Sequence[str]) -> None:
        """Keep these for ever."""
        self.require(digests)
        with self._database.write() as transaction:
            for digest in digests:
                transaction.put(digest.encode(), b"", db=self._pins)

    def keep_only(self, digests: Set[str], spare_seconds: float = 0) -> int:
        """Delete every other blob that is neither pinned nor lately touched, and say how many went."""
        with self._collecting, self._database.write() as transaction:
            since = time.monotonic() - spare_seconds
            self._touched = {digest: at for digest, at in self._touched.items() if at > since}
            pins, kept = transaction.cursor(self._pins), self._touched.keys() | digests
            keys = transaction.cursor(self._table).iternext(keys=True, values=False)
            doomed = [key for key in keys if key.decode() not in kept and not pins.set_key(key)]
            for key in doomed:
                transaction.delete(key, db=self._table)
        return len(doomed)

    def _touch(self, digests: Iterable[str]) -> None:
        with self._collecting:
            self._touched.update(dict.fromkeys(digests, time.monotonic()))
