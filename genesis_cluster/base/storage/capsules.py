"""Where the gateway keeps its capsules, and how the node takes forgotten lines out of them."""

import os
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from threading import Timer

import msgpack

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import Database, scan
from genesis_cluster.base.storage.erasing import PAUSE_SECONDS, is_due
from genesis_cluster.base.storage.pages import STORE_FILE
from genesis_cluster.base.storage.quotations import Quotations
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.v1.memory_pb2 import Memory

TABLE = "decisions"
# Keys that start so have the time of their last use, and a capsule's lines.
ASKED, ANSWERED = b"asked", b"answered"
REMOVAL_KEY = b"last-removal"
"""Random, and new with each removal. A capsule that was recalled before it changed may be out of date."""


def remove_quoted(home: Home, memories: Iterable[Memory]) -> None:
    """The gateway may be running, in another process."""
    if not (home.gateway_decisions / STORE_FILE).exists():
        return
    quotations = Quotations(memories)
    with closing(Database(home.gateway_decisions)) as database:
        table = database.table(TABLE)
        with database.write() as transaction:
            transaction.put(REMOVAL_KEY, os.urandom(8))
            # Even if no line is found: a capsule that was replaced or pruned may have held one.
            transaction.erasing = True
            for key, stored in [*scan(transaction, table, ASKED), *scan(transaction, table, ANSWERED)]:
                used, lines = msgpack.unpackb(stored)
                if (kept := [line for line in lines if line not in quotations]) != lines:
                    transaction.put(key, msgpack.packb([used, kept]), db=table)
    _erase_later_if_due(home.gateway_decisions)


def _erase_later_if_due(store: Path) -> None:
    """A backup may be reading the store, and the gateway may be idle or stopped."""

    def erase() -> None:
        with suppress(EnvironmentFault, OSError):
            if is_due(store):
                Database(store).close()
                _erase_later_if_due(store)

    if is_due(store):
        timer = Timer(PAUSE_SECONDS, erase)
        timer.daemon = True
        timer.start()
