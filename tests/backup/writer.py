"""Counts up in each store of a home and then in a file, so at any moment each is at most one behind."""

import sys
from itertools import count
from pathlib import Path

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import Database

STORES = ("a", "b/1", "b/2", "c")
RECORDS = 40

if __name__ == "__main__":
    home = Home(Path(sys.argv[1]))
    stores = [(database := Database(home.path / name), database.table("records")) for name in STORES]
    for number in count(1):
        for database, table in stores:
            with database.write() as transaction:
                for key in range(RECORDS):
                    transaction.put(b"%d" % key, b"%d " % number * 200, db=table)
        home.write_private(home.path / "count", str(number))
        if number == 1:
            print(flush=True)
