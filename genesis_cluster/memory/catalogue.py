"""What the shards have in common: their layout, the projects' UUIDs, and any write that is under way."""

import uuid
from pathlib import Path

from genesis_cluster.models.embedding import DEFAULT_EMBEDDER
from genesis_cluster.storage.database import Database
from genesis_cluster.stored.memory_pb2 import Intent, Layout
from genesis_cluster.v1.memory_pb2 import Embedder

# No project has it, so nothing is found under it.
NO_PROJECT = b"\xff" * 16


class Catalogue:
    """`layout` is replaced, never changed, so a reader may keep it without a lock."""

    def __init__(self, path: Path) -> None:
        self._database = Database(path)
        self._projects = self._database.table("projects")
        with self._database.read() as transaction:
            stored = transaction.get(b"layout")
            self.projects = {name.decode(): key for name, key in transaction.cursor(self._projects)}
            self.intent = Intent.FromString(transaction.get(b"intent", b""))
        first = Layout(embedder=Embedder(spec=str(DEFAULT_EMBEDDER)), embedder_number=1)
        self.layout = Layout.FromString(stored) if stored else first

    def project(self, name: str) -> bytes:
        return self.projects.get(name, NO_PROJECT)

    def add_project(self, name: str) -> bytes:
        if name not in self.projects:
            key = uuid.uuid4().bytes
            with self._database.write() as transaction:
                transaction.put(name.encode(), key, db=self._projects)
            self.projects = self.projects | {name: key}
        return self.projects[name]

    def draft(self) -> Layout:
        return Layout.FromString(self.layout.SerializeToString())

    def save(self, layout: Layout) -> None:
        with self._database.write() as transaction:
            transaction.put(b"layout", layout.SerializeToString())
        self.layout = layout

    def intend(self, intent: Intent) -> None:
        with self._database.write() as transaction:
            transaction.put(b"intent", intent.SerializeToString())
        self.intent = intent

    def close(self) -> None:
        self._database.close()
