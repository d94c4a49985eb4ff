"""One shard: its records in LMDB, which is the truth, and the indexes of the projects in use."""

import shutil
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice, takewhile
from pathlib import Path
from threading import RLock

from genesis_cluster.base.storage.database import Database, Table, Transaction, scan
from genesis_cluster.base.storage.faults import shard_lost
from genesis_cluster.faculties.memory import listings
from genesis_cluster.faculties.memory.index import ProjectIndex
from genesis_cluster.faculties.memory.listings import entries_of, key_of
from genesis_cluster.faculties.memory.ranking import Match, Query, rank
from genesis_cluster.stored.memory_pb2 import Record, ShardWrite
from genesis_cluster.v1.memory_pb2 import Kind

LOADED_PROJECTS = 32
LOAD_BATCH = 2048
NEARBY_CHARACTERS = 600


@dataclass(frozen=True)
class _Store:
    database: Database
    records: Table
    lists: Table
    """From an entry of a list to its record's key."""


class Shard:
    """`path` ends with the shard's UUID. Indexes are never stored, so a crash cannot leave them behind."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._indexes: OrderedDict[bytes, ProjectIndex] = OrderedDict()
        self._lock = RLock()

    def create(self) -> None:
        database = Database(self._path)
        with database.write() as transaction:
            transaction.put(b"uuid", self._path.name.encode())
        database.close()

    def apply(self, write: ShardWrite) -> None:
        """Doing it twice does no harm."""
        with self._lock:
            with self._store.database.write() as transaction:
                transaction.erasing = bool(write.deletes)
                for key in write.deletes:
                    self._replace(transaction, key, None)
                for record in write.puts:
                    self._replace(transaction, key_of(record), record)
            for key in write.deletes:
                if index := self._indexes.get(key[:16]):
                    index.remove(key[16:].decode())
            for project, records in groupby(write.puts, lambda record: record.project):
                if index := self._indexes.get(project):
                    index.put(list(records))

    def get(self, keys: Sequence[bytes]) -> list[Record]:
        """Those that are here."""
        store = self._open()
        with store.database.read() as transaction:
            found = [transaction.get(key, db=store.records) for key in keys]
            return [Record.FromString(stored) for stored in found if stored]

    def listed(self, prefixes: Sequence[bytes], after: bytes, limit: int) -> list[tuple[bytes, Record]]:
        """Up to `limit` entries of each list that sort after `after`, with their records."""
        store = self._open()
        with store.database.read() as transaction:
            return [
                (entry, Record.FromString(transaction.get(key, b"", db=store.records)))
                for prefix in prefixes
                for entry, key in islice(scan(transaction, store.lists, prefix, after), limit)
            ]

    def latest(self, prefix: bytes, before: bytes, limit: int) -> list[tuple[bytes, Record]]:
        """The last `limit` entries of a list that sort before `before`, last first, with their records."""
        store = self._open()
        with store.database.read() as transaction:
            cursor = transaction.cursor(store.lists)
            if not (cursor.prev() if cursor.set_range(before) else cursor.last()):
                return []
            entries = takewhile(lambda item: item[0].startswith(prefix), cursor.iterprev())
            return [
                (entry, Record.FromString(transaction.get(key, b"", db=store.records)))
                for entry, key in islice(entries, limit)
            ]

    def groups(self, prefix: bytes) -> list[tuple[int, Record]]:
        """The size and last record of each list whose name is `prefix` and a hash."""
        store, width = self._open(), len(prefix) + listings.HASH_BYTES
        with store.database.read() as transaction:
            lists = groupby(scan(transaction, store.lists, prefix), lambda item: item[0][:width])
            members = [[key for _, key in entries] for _, entries in lists]
            last = [transaction.get(keys[-1], b"", db=store.records) for keys in members]
        return [(len(keys), Record.FromString(stored)) for keys, stored in zip(members, last, strict=True)]

    def count(self, prefixes: Sequence[bytes]) -> list[int]:
        store = self._open()
        with store.database.read() as transaction:
            return [sum(1 for _ in scan(transaction, store.lists, prefix)) for prefix in prefixes]

    def page(self, after: bytes, limit: int) -> list[Record]:
        """Records of all projects, by key."""
        return list(islice(self._scan(b"", after), limit))

    def search(self, queries: Sequence[Query]) -> list[list[tuple[Match, Record]]]:
        with self._lock:
            results = []
            for query in queries:
                matches = rank(index := self._index(query.project, query.embedder), query)
                records = self.get([query.project + match.id.encode() for match in matches])
                if query.with_nearby:
                    matches = [self._with_nearby(index, *each) for each in zip(matches, records, strict=True)]
                results.append(list(zip(matches, records, strict=True)))
            return results

    def rebuild(self) -> None:
        with self._lock, self._store.database.write() as transaction:
            self._indexes.clear()
            transaction.clear(self._store.lists)
            for key, stored in transaction.cursor(self._store.records):
                for entry in entries_of(Record.FromString(stored)):
                    transaction.put(entry, key, db=self._store.lists)

    def unload(self) -> None:
        with self._lock:
            self._indexes.clear()

    def close(self) -> None:
        with self._lock:
            self._indexes.clear()
            if store := self.__dict__.pop("_store", None):
                store.database.close()

    def destroy(self) -> None:
        self.close()
        shutil.rmtree(self._path, ignore_errors=True)

    def _with_nearby(self, index: ProjectIndex, match: Match, record: Record) -> Match:
        if record.memory.kind != Kind.KIND_CONVERSATION:
            return match
        ids = index.lines_around(match.id)
        lines = self.get([record.project + name.encode() for name in ids if name])
        texts = {line.memory.id: line.memory.text[-NEARBY_CHARACTERS:] for line in lines}
        return match._replace(previous=texts.get(ids[1], ""), nearby=tuple(texts.values()))

    def _open(self) -> _Store:
        with self._lock:
            return self._store

    @cached_property
    def _store(self) -> _Store:
        # Starting empty on the wrong disk would look like having forgotten everything.
        if (self._path / "data.mdb").exists():
            database = Database(self._path)
            with database.read() as transaction:
                identity = transaction.get(b"uuid")
            if identity == self._path.name.encode():
                return _Store(database, database.table("records"), database.table("lists"))
            database.close()
        raise shard_lost(self._path)

    def _replace(self, transaction: Transaction, key: bytes, record: Record | None) -> None:
        store = self._store
        stored = transaction.get(key, db=store.records)
        old = entries_of(Record.FromString(stored)) if stored else set()
        new = entries_of(record) if record else set()
        for entry in old - new:
            transaction.delete(entry, db=store.lists)
        for entry in new - old:
            transaction.put(entry, key, db=store.lists)
        if record:
            transaction.put(key, record.SerializeToString(), db=store.records)
        else:
            transaction.delete(key, db=store.records)

    def _scan(self, prefix: bytes, after: bytes = b"") -> Iterator[Record]:
        store = self._open()
        with store.database.read() as transaction:
            for _, stored in scan(transaction, store.records, prefix, after):
                yield Record.FromString(stored)

    def _index(self, project: bytes, embedder: int) -> ProjectIndex:
        index = self._indexes.pop(project, None)
        if index is None or index.embedder != embedder or index.dead > 1000 + len(index.ids) // 2:
            index, records = ProjectIndex(embedder), self._scan(project)
            while batch := list(islice(records, LOAD_BATCH)):
                index.put(batch)
        self._indexes[project] = index
        if len(self._indexes) > LOADED_PROJECTS:
            self._indexes.popitem(last=False)
        return index
