import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import lmdb
import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage import erasing
from genesis_cluster.base.storage.checking import check_store
from genesis_cluster.base.storage.database import Database, scan
from genesis_cluster.base.storage.erasing import is_due
from genesis_cluster.node.launcher import stop_node
from tests.instance import eventually

SECRET = b"the vault is behind the painting. "
ERASE_IN_ANOTHER_PROCESS = """
import os, sys
from pathlib import Path
from genesis_cluster.base.storage import database
from genesis_cluster.base.storage import erasing
if sys.argv[2] == "crash":
    erasing.Eraser.start = lambda eraser: None
store = database.Database(Path(sys.argv[1]))
table = store.table("records")
with store.write() as transaction:
    transaction.erasing = transaction.delete(b"secret", db=table)
os._exit(0) if sys.argv[2] == "crash" else store.close()
"""


class Store:
    def __init__(self, path):
        self.path, self.database = path, Database(path)
        self.table = self.database.table("records")

    def put(self, **records):
        with self.database.write() as transaction:
            for key, value in records.items():
                transaction.put(key.encode(), value, db=self.table)

    def erase(self, key):
        with self.database.write() as transaction:
            transaction.erasing = transaction.delete(key.encode(), db=self.table)

    def records(self):
        with self.database.read() as transaction:
            return {key.decode(): value for key, value in scan(transaction, self.table, b"")}

    def holds(self, text=SECRET):
        return text in (self.path / "data.mdb").read_bytes()

    def settle(self):
        eventually(lambda: not is_due(self.path))

    def erase_in_another_process(self, ending):
        subprocess.run([sys.executable, "-c", ERASE_IN_ANOTHER_PROCESS, self.path, ending], check=True)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(erasing, "PAUSE_SECONDS", 0.01)
    store = Store(tmp_path / "store")
    yield store
    store.database.close()


@pytest.mark.parametrize("repeats", [1, 50, 100, 1000], ids=lambda repeats: f"{repeats * len(SECRET)} bytes")
def test_a_record_leaves_the_file_and_later_writes_do_not_bring_it_back(store, repeats):
    kept = {f"kept {number}": b"x" * number for number in range(200)}
    store.put(**kept, secret=SECRET * repeats)
    assert store.holds()
    store.erase("secret")
    store.settle()
    assert not store.holds() and store.records() == kept
    store.put(**dict.fromkeys(kept, b""))
    assert not store.holds()


def test_another_process_that_wrote_the_record_does_not_bring_it_back(store):
    store.put(secret=SECRET * 50, other=b"")
    store.erase_in_another_process("close")
    assert not store.holds()
    store.put(other=b"changed")
    store.settle()
    assert not store.holds() and store.records() == {"other": b"changed"}


@pytest.mark.parametrize("ending", ["open", "down"])
def test_what_a_crash_left_is_erased(store, tmp_path, ending):
    store.put(secret=SECRET)
    store.database.close()
    store.erase_in_another_process("crash")
    assert store.holds()
    Database(store.path).close() if ending == "open" else stop_node(Home(tmp_path))
    assert not store.holds()


def test_what_an_earlier_release_deleted_is_erased(tmp_path):
    with lmdb.open(str(tmp_path)) as earlier:
        with earlier.begin(write=True) as transaction:
            transaction.put(b"format", b"1")
            transaction.put(b"secret", SECRET)
        with earlier.begin(write=True) as transaction:
            transaction.delete(b"secret")
    assert SECRET in (tmp_path / "data.mdb").read_bytes()
    Database(tmp_path).close()
    assert SECRET not in (tmp_path / "data.mdb").read_bytes()


def test_a_reader_in_another_process_keeps_what_it_sees_until_it_ends(store):
    reading = """
import lmdb, sys
store = lmdb.open(sys.argv[1], readonly=True, max_dbs=1)
table = store.open_db(b"records", create=False)
with store.begin(table) as transaction:
    print(flush=True)
    input()
    sys.stdout.buffer.write(transaction.get(b"secret"))
"""
    store.put(secret=SECRET)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", reading, store.path], **pipes) as reader:
        reader.stdout.readline()
        store.erase("secret")
        store.database.close()
        store.database = Database(store.path)
        assert is_due(store.path) and reader.communicate(b"\n")[0] == SECRET
    store.settle()
    assert not store.holds()


def test_readers_and_a_writer_lose_nothing_while_records_are_erased(store, tmp_path):
    chance, expected, erased, ended = random.Random(1), {}, [], Event()

    def read():
        while not ended.wait(0.001):
            for value in store.records().values():
                assert value == value[:8] * (len(value) // 8) and b"\0" not in value

    with ThreadPoolExecutor() as threads:
        readers = [threads.submit(read) for _ in range(2)]
        try:
            for number in range(120):
                key = f"key {chance.randrange(30)}"
                if key in expected:
                    erased.append(expected.pop(key)[:8])
                    store.erase(key)
                else:
                    expected[key] = b"<%06d>" % number * chance.choice([1, 40, 300, 3000])
                    store.put(**{key: expected[key]})
                if number % 20 == 0:
                    store.settle()
            store.settle()
        finally:
            ended.set()
        for reader in readers:
            reader.result()
    assert store.records() == expected and erased and not any(map(store.holds, erased))
    store.database.close()
    assert check_store(tmp_path, "store").records == len(expected)


def test_a_value_that_shrank_within_a_transaction_is_sound_and_leaves_no_tail(store):
    with store.database.write() as transaction:
        transaction.put(b"key", SECRET * 1000, db=store.table)
        transaction.put(b"key", b"x" * 5000, db=store.table)
        transaction.erasing = True
    store.database.close()
    with closing(Database(store.path)) as store.database:
        store.database.table("records")
        assert store.records() == {"key": b"x" * 5000} and not store.holds()
