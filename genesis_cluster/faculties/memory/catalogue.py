"""What the shards have in common: their layout, projects, a write under way, choices about peers."""

import uuid
from collections.abc import Iterable
from pathlib import Path

from genesis_cluster.base.project_names import DEFAULT_PROJECT
from genesis_cluster.base.storage.database import Database
from genesis_cluster.core.models.embedding import DEFAULT_EMBEDDER
from genesis_cluster.stored.memory_pb2 import Intent, Layout, Registry
from genesis_cluster.v1.memory_pb2 import Embedder

# No project has it, so nothing is found under it.
NO_PROJECT = b"\xff" * 16


class Catalogue:
    """`layout` and `registry` are replaced, never changed, so a reader may keep them without a lock."""

    def __init__(self, path: Path) -> None:
        self._database = Database(path)
        self._projects = self._database.table("projects")
        self._dismissed = self._database.table("dismissed")
        with self._database.read() as transaction:
            self.trusted = frozenset(transaction.get(b"trusted", b"").decode().split())
            """The peers whose memories may appear in prompts."""
            stored = transaction.get(b"layout")
            self.projects = {name.decode(): key for name, key in transaction.cursor(self._projects)}
            self.intent = Intent.FromString(transaction.get(b"intent", b""))
            registry = transaction.get(b"registry")
        self.registry = Registry.FromString(registry or b"")
        if registry is None:
            # Release 0.1.0 named a project after its folder, and kept nothing else about the repository.
            names = sorted(self.projects.keys() - {DEFAULT_PROJECT})
            self.save_registry(Registry(revision=1, named_after_folders=names, unassigned=names))
        first = Layout(embedder=Embedder(spec=str(DEFAULT_EMBEDDER)), embedder_number=1)
        self.layout = Layout.FromString(stored) if stored else first

    def project(self, name: str) -> bytes:
        return self.projects.get(self.registry.merged.get(name, name), NO_PROJECT)

    def add_project(self, name: str) -> bytes:
        name = self.registry.merged.get(name, name)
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

    def save_registry(self, registry: Registry) -> None:
        with self._database.write() as transaction:
            transaction.put(b"registry", registry.SerializeToString())
        self.registry = registry

    def intend(self, intent: Intent) -> None:
        with self._database.write() as transaction:
            transaction.put(b"intent", intent.SerializeToString())
        self.intent = intent

    def erase_past_intents(self) -> None:
        """They hold whole records."""
        self._database.erase_deleted()

    def trust(self, origins: frozenset[str]) -> None:
        with self._database.write() as transaction:
            transaction.put(b"trusted", " ".join(sorted(origins)).encode())
        self.trusted = origins

    def dismiss(self, keys: Iterable[bytes]) -> None:
        """These came from peers, and the user has forgotten them. No later version is to bring them back."""
        with self._database.write() as transaction:
            for key in keys:
                transaction.put(key, b"1", db=self._dismissed)

    def dismissed(self, keys: Iterable[bytes]) -> set[bytes]:
        with self._database.read() as transaction:
            return {key for key in keys if transaction.get(key, db=self._dismissed)}

    def close(self) -> None:
        self._database.close()
