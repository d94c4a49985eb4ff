"""Keeps the sequence in step with the shared projects' memories and schemas."""

from collections.abc import Callable, Iterable
from functools import partial
from threading import RLock

from genesis_cluster.faculties.learning.schemas.library import Library
from genesis_cluster.faculties.memory.store import MemoryStore
from genesis_cluster.internal.consolidation_pb2 import AnnotateRequest
from genesis_cluster.internal.exchange_pb2 import ProjectRepositoriesRequest, RecentRequest
from genesis_cluster.peers.directory import Directory
from genesis_cluster.peers.records import excerpted, is_offered, record_of
from genesis_cluster.peers.sequence import Sequence, Version
from genesis_cluster.v1.dream_pb2 import Schema
from genesis_cluster.v1.memory_pb2 import ListMemoriesRequest, Memory
from genesis_cluster.v1.peer_pb2 import SharedProject

STEP = 500


class Outbox:
    def __init__(
        self, sequence: Sequence, directory: Directory, memory: MemoryStore, library: Library
    ) -> None:
        self.sequence = sequence
        self.on_change: Callable[[], None] = lambda: None
        self._directory = directory
        self._memory = memory
        self._library = library
        self._lock = RLock()
        self._mark = self._revision = ""
        self._registry_revision = 0
        self._repositories: dict[str, bytes] = {}
        """By project, as they are appended to its records."""

    def share(self, project: str, *, withdraw: bool) -> SharedProject:
        with self._lock:
            self._mark = self._revision = ""
            # A crash or a full disk between these two leaves it shared, and the next refresh offers it again.
            for group in (_memories(project), _schemas(project)) if withdraw else ():
                self._announce(self.sequence.keep_only(group, ()))
            self._directory.set_shared(project, not withdraw)
            if not withdraw:
                self.refresh()
            return self.size_of(project)

    def size_of(self, project: str) -> SharedProject:
        count = self.sequence.count
        return SharedProject(
            project=project, memories=count(_memories(project)), schemas=count(_schemas(project))
        )

    def refresh(self) -> None:
        """Every write that had returned before this call is in the sequence after it."""
        with self._lock:
            if not (projects := self._directory.choices().projects):
                return
            self._follow_repositories(projects)
            recent = self._memory.recent(RecentRequest(mark=self._mark, projects=projects))
            for project in projects:
                if recent.unknown:
                    self._compare_all(project)
                elif project in recent.projects:
                    self._compare(project, list(recent.projects[project].ids))
            self._mark = recent.mark
            if (revision := self._library.revision()) != self._revision:
                schemas = self._library.all()
                for project in projects:
                    own = [schema for schema in schemas if is_offered(schema, project)]
                    self._revise(_schemas(project), project, own)
                    self._announce(self.sequence.keep_only(_schemas(project), (schema.id for schema in own)))
                self._revision = revision

    def _follow_repositories(self, shared: Iterable[str]) -> None:
        """A project's records are all offered anew when more is known of its repositories."""
        told = self._memory.project_repositories(ProjectRepositoriesRequest(revision=self._registry_revision))
        if told.revision != self._registry_revision:
            now = {name: each.SerializeToString(deterministic=True) for name, each in told.projects.items()}
            if any(now.get(name) != self._repositories.get(name) for name in shared):
                self._mark = self._revision = ""
            self._registry_revision, self._repositories = told.revision, now

    def _compare_all(self, project: str) -> None:
        request, present = ListMemoriesRequest(project=project), []
        while True:
            page = self._memory.page(request)
            self._revise(_memories(project), project, page.memories)
            present += [memory.id for memory in page.memories]
            if not page.next_page_token:
                break
            request.page_token = page.next_page_token
        self._announce(self.sequence.keep_only(_memories(project), present))

    def _compare(self, project: str, ids: list[str]) -> None:
        for start in range(0, len(ids), STEP):
            asked = ids[start : start + STEP]
            request = AnnotateRequest(project=project, memories=[Memory(id=each) for each in asked])
            found = self._memory.annotate(request).memories
            self._revise(_memories(project), project, found, gone=set(asked) - {each.id for each in found})

    def _revise(
        self, group: bytes, project: str, present: Iterable[Memory | Schema], gone: Iterable[str] = ()
    ) -> None:
        versions: list[Version] = [(name, b"", bytes) for name in gone]
        repositories = self._repositories.get(project, b"")
        for each in present:
            excerpt = excerpted(each)
            content = excerpt.SerializeToString(deterministic=True) + repositories
            record = partial(record_of, excerpt, project, repositories)
            versions.append((each.id, content if is_offered(each, project) else b"", record))
        self._announce(self.sequence.revise(group, versions))

    def _announce(self, changed: bool) -> None:
        if changed:
            self.on_change()


def _memories(project: str) -> bytes:
    return f"memories {project}".encode()


def _schemas(project: str) -> bytes:
    return f"schemas {project}".encode()
