"""Which blobs each token has sent. Losing this only makes clients send their files again."""

import time
from collections.abc import Iterable

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import Database

KEEP_SECONDS = 30 * 86400
DIGEST_LENGTH = 64


class Uploads:
    def __init__(self, home: Home) -> None:
        self._database = Database(home.path / "cache" / "uploads")
        self._table = self._database.table("sent")
        with self._database.write() as transaction:
            horizon = time.time() - KEEP_SECONDS
            for key in [key for key, sent in transaction.cursor(self._table) if int(sent) < horizon]:
                transaction.delete(key, db=self._table)

    def add(self, token_hash: str, digests: Iterable[str]) -> None:
        now = b"%d" % time.time()
        with self._database.write() as transaction:
            for digest in digests:
                transaction.put(_key(token_hash, digest), now, db=self._table)

    def not_sent(self, token_hash: str, digests: Iterable[str]) -> list[str]:
        with self._database.read() as transaction:
            cursor = transaction.cursor(self._table)
            return [
                digest
                for digest in digests
                if len(digest) != DIGEST_LENGTH or not cursor.set_key(_key(token_hash, digest))
            ]


def _key(token_hash: str, digest: str) -> bytes:
    return f"{token_hash[:16]}{digest}".encode()
