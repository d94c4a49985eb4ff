"""Memory as a whole: one method for each call of MemoryService, and the thread that does the upkeep."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from genesis_cluster.base.telemetry import metrics
from genesis_cluster.core.models.embedding import is_ready, open_encoder, open_reranker
from genesis_cluster.errors import GenesisError
from genesis_cluster.faculties.memory.briefs import Briefs
from genesis_cluster.faculties.memory.browsing import Browser
from genesis_cluster.faculties.memory.consolidation import Consolidation
from genesis_cluster.faculties.memory.embedding import Embedding, OpenEncoder, OpenReranker
from genesis_cluster.faculties.memory.graph import Links
from genesis_cluster.faculties.memory.projects import Projects
from genesis_cluster.faculties.memory.recall import Recall
from genesis_cluster.faculties.memory.shard import Shard
from genesis_cluster.faculties.memory.shards import OpenShard, Shards
from genesis_cluster.faculties.memory.upkeep import Upkeep
from genesis_cluster.faculties.memory.writing import Withdraw, Writer
from genesis_cluster.internal import consolidation_pb2, exchange_pb2
from genesis_cluster.v1 import memory_pb2 as pb

log = logging.getLogger(__name__)

# Upkeep waits until callers have been quiet for this long.
QUIET_SECONDS = 0.3
RETRY_SECONDS = 15
UNLOAD_SECONDS = 900
# How long a listing of conflicts works on imported memories that still wait for their links.
CATCH_UP_SECONDS = 5


class MemoryStore:
    def __init__(
        self,
        path: Path,
        open_shard: OpenShard = lambda number, path: Shard(path),
        open_encoder: OpenEncoder = open_encoder,
        clock: Callable[[], float] = time.time,
        withdraw: Withdraw = lambda memories: None,
        open_reranker: OpenReranker = open_reranker,
    ) -> None:
        self._shards = shards = Shards(path, open_shard)
        self._embedding = Embedding(shards.catalogue, open_encoder, open_reranker)
        self._writer = Writer(shards, self._embedding, clock, withdraw)
        self._recall = Recall(shards, self._embedding, clock)
        self._briefs = Briefs(shards, self._recall, self._writer, clock)
        self._browser = Browser(shards, clock)
        self._consolidation = Consolidation(shards, self._browser, clock)
        self._links = Links(shards, clock)
        self._projects = Projects(shards)
        self.upkeep = Upkeep(shards, self._embedding)
        self._callers: list[None] = []
        self._last_call = time.monotonic()
        self._obstacle = ""
        self._work, self._closed = Event(), Event()
        self._thread = Thread(target=self._keep_up, name="upkeep", daemon=True)

    def start_upkeep(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._work.set()
        if self._thread.is_alive():
            self._thread.join()
        self._shards.close()

    def remember(self, request: pb.RememberRequest) -> pb.RememberResponse:
        with self._serving():
            return self._writer.remember(request)

    def import_(self, request: pb.ImportRequest) -> pb.ImportResponse:
        with self._serving(leaves_work=True):
            return self._writer.import_(request)

    def to_forget(self, request: pb.ForgetRequest) -> pb.ListMemoriesResponse:
        return pb.ListMemoriesResponse(memories=self._writer.to_forget(request))

    def forget(self, request: pb.ForgetRequest) -> pb.ForgetResponse:
        return self._writer.forget(request)

    def reinforce(self, request: pb.ReinforceRequest) -> pb.Memory:
        return self._writer.reinforce(request)

    def recall(self, request: pb.RecallRequest) -> pb.RecallResponse:
        with self._serving(), metrics.RECALL_SECONDS.timing():
            # The first search after an upgrade begins a migration, and would find no vector to go by.
            with suppress(GenesisError):
                self.upkeep.migrate_first_page()
            self._warm_up()
            return self._recall.recall(request)

    def capsule(self, request: pb.GetCapsuleRequest) -> pb.Brief:
        with self._serving(), metrics.RECALL_SECONDS.timing():
            self._warm_up()
            return self._briefs.capsule(request)

    def digest(self, request: pb.GetDigestRequest) -> pb.Brief:
        with self._serving():
            return self._briefs.digest(request)

    def get(self, request: pb.GetMemoryRequest) -> pb.Memory:
        return self._browser.get(request)

    def page(self, request: pb.ListMemoriesRequest) -> pb.ListMemoriesResponse:
        return self._browser.page(request)

    def groups(self, request: pb.ListGroupsRequest) -> pb.ListGroupsResponse:
        return self._browser.groups(request)

    def set_link(self, request: pb.SetLinkRequest) -> pb.Memory:
        return self._links.set(request)

    def explore(self, request: pb.ExploreRequest) -> pb.Graph:
        return self._links.explore(request)

    def conflicts(self, request: pb.ListConflictsRequest) -> pb.ListConflictsResponse:
        project = self._shards.project(request.project)
        deadline = time.monotonic() + CATCH_UP_SECONDS
        with self._serving():
            while (behind := self.upkeep.link(project)) and time.monotonic() < deadline:
                pass
            return pb.ListConflictsResponse(
                conflicts=self._links.conflicts(request.project), incomplete=behind
            )

    def resolve(self, request: pb.ResolveConflictRequest) -> pb.Memory:
        return self._links.resolve(request)

    def consolidate(
        self, request: consolidation_pb2.ConsolidateRequest
    ) -> consolidation_pb2.ConsolidateResponse:
        return self._consolidation.consolidate(request)

    def annotate(self, request: consolidation_pb2.AnnotateRequest) -> consolidation_pb2.AnnotateResponse:
        return self._consolidation.annotate(request)

    def find_project(self, request: pb.FindProjectRequest) -> pb.FoundProject:
        return self._projects.find(request)

    def assign_project(self, request: pb.AssignProjectRequest) -> pb.FoundProject:
        return self._projects.assign(request)

    def merge_projects(self, request: pb.MergeProjectsRequest) -> pb.MergeProjectsResponse:
        with self._serving(leaves_work=True):
            return self._projects.merge(request)

    def project_repositories(
        self, request: exchange_pb2.ProjectRepositoriesRequest
    ) -> exchange_pb2.ProjectRepositories:
        return self._projects.told_to_peers(request.revision)

    def place(self, request: exchange_pb2.PlaceRequest) -> exchange_pb2.Placed:
        return self._projects.place(request)

    def recent(self, request: exchange_pb2.RecentRequest) -> exchange_pb2.Recent:
        # With the lock, all that has been noted has also been written.
        with self._shards.lock:
            projects = {self._shards.project(name): name for name in request.projects}
            return self._shards.recent.since(request.mark, projects)

    def deliver(self, request: exchange_pb2.Delivery) -> exchange_pb2.Delivered:
        with self._serving(leaves_work=True):
            self._projects.before_delivery(request)
            return self._writer.deliver(request)

    def trust_origin(self, request: exchange_pb2.TrustOriginRequest) -> exchange_pb2.TrustedOrigins:
        catalogue = self._shards.catalogue
        if origin := request.origin:
            with self._shards.lock:
                catalogue.trust(
                    catalogue.trusted | {origin} if request.trusted else catalogue.trusted - {origin}
                )
        return exchange_pb2.TrustedOrigins(origins=catalogue.trusted)

    def prepare_embedder(self, request: pb.PrepareEmbedderRequest) -> pb.PrepareEmbedderResponse:
        if request.api_key and request.api_key != self._embedding.key:
            self._embedding.reset(request.api_key)
        successor = self.upkeep.replace_former_default()
        embedder = self._shards.catalogue.layout.embedder
        self._work.set()
        ready = is_ready(embedder, self._embedding.key)
        return pb.PrepareEmbedderResponse(embedder=embedder, ready=ready, successor=successor)

    def overview(self, request: pb.GetOverviewRequest) -> pb.Overview:
        overview = self.upkeep.overview()
        overview.obstacle = self._obstacle or overview.obstacle
        overview.unassigned.extend(
            n for n in self._shards.catalogue.registry.unassigned if n in overview.projects
        )
        return overview

    def migrate(self, request: pb.MigrateRequest) -> pb.Overview:
        with self._serving(leaves_work=True):
            self.upkeep.begin_migration(request)
            self._warm_up()
            self._obstacle = ""
        return self.upkeep.overview()

    def rebuild(self, request: pb.RebuildRequest) -> pb.Overview:
        with self._serving(leaves_work=True):
            self.upkeep.rebuild(request.abandon_lost)
        return self.upkeep.overview()

    def _warm_up(self) -> None:
        """The embedder is about to be loaded, so the episodes that waited for it get their vectors."""
        if not self._embedding.loaded:
            with suppress(GenesisError):
                self.upkeep.embed(at_once=True)
            self._work.set()

    @contextmanager
    def _serving(self, *, leaves_work: bool = False) -> Iterator[None]:
        self._callers.append(None)
        try:
            yield
        finally:
            self._last_call = time.monotonic()
            self._callers.pop()
            if leaves_work:
                self._work.set()

    def _keep_up(self) -> None:
        unloaded_after = 0.0
        while not self._closed.is_set():
            quiet = 0 if self._callers else time.monotonic() - self._last_call
            # Someone is waiting for a migration, so it does not give way.
            if quiet < QUIET_SECONDS and not self._shards.catalogue.layout.HasField("migration"):
                self._closed.wait(QUIET_SECONDS)
                continue
            self._work.clear()
            if self._step():
                continue
            if quiet > UNLOAD_SECONDS and unloaded_after != self._last_call:
                unloaded_after = self._last_call
                self._embedding.reset(self._embedding.key)
                self._shards.ask(lambda shard: shard.unload())
            self._work.wait(RETRY_SECONDS)

    def _step(self) -> bool:
        try:
            worked, self._obstacle = self.upkeep.step(), ""
        except Exception as error:
            if str(error) != self._obstacle:
                log.error(
                    "memory's upkeep is held up: %s", error, exc_info=not isinstance(error, GenesisError)
                )
            worked, self._obstacle = False, str(error)
        return worked
