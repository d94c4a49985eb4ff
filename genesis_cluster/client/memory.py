"""One project's memory, as `Client.memory()` gives it."""

import os
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from urllib.parse import urldefrag

from google.protobuf.timestamp_pb2 import Timestamp

from genesis_cluster.client.connection import Connection
from genesis_cluster.client.embedder import EmbedderSupply
from genesis_cluster.faculties.memory.admission import check, refuse_secrets
from genesis_cluster.faculties.memory.listings import hashed
from genesis_cluster.v1 import memory_pb2 as pb
from genesis_cluster.v1.memory_pb2 import Memory, Relation

# Small enough that other callers get their turn, and that a progress bar moves.
BATCH = 512
BATCH_BYTES = 2 << 20


class ProjectMemory:
    def __init__(self, project: Callable[[], str], node: Connection, embedder: EmbedderSupply) -> None:
        self._project = project
        self._call = node.call_memory
        self._embedder = embedder

    @cached_property
    def project(self) -> str:
        """A repository's is asked of the node, when it is first needed."""
        return self._project()

    def remember(self, text: str, details: Memory | None = None) -> pb.RememberResponse:
        """`details` gives the kind, tags and so on. A text that holds a secret is refused."""
        request = pb.RememberRequest(text=text, details=details, request_id=uuid.uuid4().hex)
        # So that a secret goes no further than this process.
        whole = Memory(text=text)
        whole.MergeFrom(request.details)
        check(whole)
        refuse_secrets(whole)
        request.project = self.project
        self._embedder.supply()
        return self._call(lambda memory: memory.Remember, request)

    def import_(
        self, memories: Sequence[Memory], progress: Callable[[int], None] = lambda count: None
    ) -> pb.ImportResponse:
        """Nothing is sent unless all are fit to store. Secrets are redacted."""
        for memory in memories:
            check(memory)
        self._embedder.supply()
        total = pb.ImportResponse()
        unknown: set[str] = set()
        for batch in _batches(_linked_both_ways(memories)):
            request = pb.ImportRequest(project=self.project, memories=batch, request_id=uuid.uuid4().hex)
            response = self._call(lambda memory: memory.Import, request)
            total.imported += response.imported
            total.redacted += response.redacted
            unknown.update(response.unknown_ids)
            progress(response.imported)
        total.unknown_ids.extend(sorted(unknown - {memory.id for memory in memories}))
        return total

    def replace_source(self, source: str, passages: Sequence[Memory]) -> pb.ImportResponse:
        """Make these the knowledge base's whole content from one source."""
        self._embedder.supply()
        request = pb.ImportRequest(project=self.project, memories=passages, replaces_source=source)
        return self._call(lambda memory: memory.Import, request)

    def forget(self, memory_id: str) -> None:
        self._call(lambda memory: memory.Forget, pb.ForgetRequest(project=self.project, id=memory_id))

    def forget_source(self, source: str) -> int:
        """`source` is a URL, a file or a folder that was ingested. Says how many passages went."""
        named = urldefrag(source).url if "://" in source else os.path.realpath(Path(source).expanduser())
        inside = [
            each.name for each in self.sources() if each.name.startswith(f"{named}/") and "://" not in named
        ]
        requests = (pb.ForgetRequest(project=self.project, source=name) for name in inside or [named])
        return sum(self._call(lambda memory: memory.Forget, request).forgotten for request in requests)

    def reinforce(self, memory_id: str, *, pinned: bool | None = None) -> Memory:
        request = pb.ReinforceRequest(
            project=self.project, id=memory_id, pinned=pinned, request_id=uuid.uuid4().hex
        )
        return self._call(lambda memory: memory.Reinforce, request)

    def recall(
        self, query: str, limit: int = 0, where: pb.Filter | None = None, *, only_matches: bool = False
    ) -> pb.RecallResponse:
        """Up to ten that match and have not faded. A `limit` gives that many, faded or not, and unless
        `only_matches` is set, matching or not."""
        self._embedder.supply()
        request = pb.RecallRequest(
            query=query, project=self.project, limit=limit, filter=where, only_matches=only_matches
        )
        response = self._call(lambda memory: memory.Recall, request)
        if response.keyword_only and self._embedder.supply_key_again():
            return self._call(lambda memory: memory.Recall, request)
        return response

    def capsule(self, query: str, *, unseen: bool = False) -> pb.Brief:
        """Its memories count as used, unless it is `unseen`: measured, and shown to no model."""
        self._embedder.supply()
        request = pb.GetCapsuleRequest(query=query, project=self.project, unseen=unseen)
        return self._call(lambda memory: memory.GetCapsule, request)

    def digest(self) -> pb.Brief:
        return self._call(lambda memory: memory.GetDigest, pb.GetDigestRequest(project=self.project))

    def get(self, memory_id: str) -> Memory:
        return self._call(
            lambda memory: memory.GetMemory, pb.GetMemoryRequest(project=self.project, id=memory_id)
        )

    def export(self) -> Iterator[Memory]:
        """Oldest first. What peers sent is left out, since an import would make it the importer's own."""
        for memory in self._pages(pb.ListMemoriesRequest(project=self.project)):
            if not memory.origin:
                own = [link for link in memory.links if not link.origin]
                memory.ClearField("links")
                memory.links.extend(own)
                yield memory

    def thread(self, name: str) -> Iterator[Memory]:
        return self._pages(pb.ListMemoriesRequest(project=self.project, thread=name))

    def upcoming(self, since: datetime | None = None) -> Iterator[Memory]:
        """Events that are due, soonest first."""
        start = Timestamp(seconds=int((since or datetime.now(UTC)).timestamp()))
        return self._pages(pb.ListMemoriesRequest(project=self.project, events_from=start))

    def threads(self) -> list[pb.Group]:
        return self._groups(pb.ListGroupsRequest.BY_THREAD)

    def sources(self) -> list[pb.Group]:
        """The documents of the knowledge base."""
        return self._groups(pb.ListGroupsRequest.BY_SOURCE)

    def link(self, source: str, relation: Relation.ValueType, target: str) -> Memory:
        request = pb.SetLinkRequest(project=self.project, source=source, relation=relation, target=target)
        return self._call(lambda memory: memory.SetLink, request)

    def explore(
        self, question: pb.ExploreRequest.Question.ValueType, memory_id: str = "", target: str = ""
    ) -> pb.Graph:
        request = pb.ExploreRequest(project=self.project, question=question, id=memory_id, target=target)
        return self._call(lambda memory: memory.Explore, request)

    def conflicts(self) -> pb.ListConflictsResponse:
        return self._call(lambda memory: memory.ListConflicts, pb.ListConflictsRequest(project=self.project))

    def resolve(
        self, memory_id: str, resolution: pb.ResolveConflictRequest.Resolution.ValueType, other: str = ""
    ) -> Memory:
        request = pb.ResolveConflictRequest(
            project=self.project, id=memory_id, other=other, resolution=resolution
        )
        return self._call(lambda memory: memory.ResolveConflict, request)

    def _groups(self, by: pb.ListGroupsRequest.By.ValueType) -> list[pb.Group]:
        request = pb.ListGroupsRequest(project=self.project, by=by)
        return list(self._call(lambda memory: memory.ListGroups, request).groups)

    def _pages(self, request: pb.ListMemoriesRequest) -> Iterator[Memory]:
        while True:
            page = self._call(lambda memory: memory.ListMemories, request)
            yield from page.memories
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token


def _linked_both_ways(memories: Sequence[Memory]) -> Iterator[Memory]:
    """A link to a later batch cannot be made yet, so the memory there names it too."""
    awaited: defaultdict[str, list[pb.Link]] = defaultdict(list)
    ahead = {memory.id for memory in memories}
    for original in memories:
        ahead.discard(original.id)
        memory = Memory(links=awaited.pop(original.id, None))
        memory.MergeFrom(original)
        for link in original.links:
            if link.id in ahead:
                memory.id = memory.id or hashed(memory.text).hex()[:12]
                back = pb.Link(
                    id=memory.id, relation=link.relation, incoming=not link.incoming, inferred=link.inferred
                )
                awaited[link.id].append(back)
        yield memory


def _batches(memories: Iterable[Memory]) -> Iterator[list[Memory]]:
    batch: list[Memory] = []
    size = 0
    for memory in memories:
        batch.append(memory)
        size += memory.ByteSize()
        if len(batch) == BATCH or size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
