"""Small homes with real stores, and no node."""

import random
from contextlib import closing, contextmanager

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import Database, scan
from genesis_cluster.client import backups
from genesis_cluster.errors import GenesisError
from tests.instance import write

PASSPHRASE = "correct horse é"
FILES = {
    "config.toml": "seed = 7\n",
    "channels.toml": "# nothing yet\n",
    "identity.key": "a secret that must not show",
    "gateway/receipts/2026-01-01.jsonl": '{"tokens": 3}\n',
    "logs/abc.log": random.Random(0).randbytes(200_000),
    "tools/grüße 1/" + "long" * 40: "",
}


def furnish(home):
    write(home, FILES)
    put(home / "goals", first="a goal")
    put(home / "memory" / "shard", first="a memory")
    return home


def put(store, **records):
    with closing(Database(store)) as database:
        table = database.table("records")
        with database.write() as transaction:
            for key, value in records.items():
                transaction.put(key.encode(), value.encode(), db=table)


def records(store):
    with closing(Database(store)) as database:
        table = database.table("records")
        with database.read() as transaction:
            return {key.decode(): value.decode() for key, value in scan(transaction, table, b"")}


def tree(folder):
    """All that is there, but for the table in which LMDB notes its readers."""
    paths = (path for path in folder.rglob("*") if path.name != "lock.mdb")
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in paths}


def contents(folder):
    """As `tree`, with each store's records in place of its bytes."""
    return {
        name: records(folder / name.removesuffix("data.mdb")) if name.endswith("data.mdb") else content
        for name, content in tree(folder).items()
    }


def back_up(home, file, passphrase=PASSPHRASE):
    return backups.back_up(Home(home), file, lambda: passphrase)


def restore(home, file, passphrase=PASSPHRASE):
    return backups.restore(Home(home), file, lambda: passphrase)


@contextmanager
def refused(*codes, untouched):
    before = tree(untouched)
    with pytest.raises(GenesisError) as caught:
        yield caught
    assert caught.value.code in codes, caught.value
    assert tree(untouched) == before
