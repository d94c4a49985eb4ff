"""The changes that a dream makes to stored memories. None of them deletes a text."""

from collections.abc import Callable

from genesis_cluster.faculties.memory.admission import MAX_TAGS
from genesis_cluster.faculties.memory.browsing import Browser
from genesis_cluster.faculties.memory.decay import ARCHIVE_WEIGHT, challengers, weight
from genesis_cluster.faculties.memory.linking import set_link, unlink
from genesis_cluster.faculties.memory.shards import Batch, Shards
from genesis_cluster.faculties.memory.wording import same_statement
from genesis_cluster.internal import consolidation_pb2 as pb
from genesis_cluster.stored.memory_pb2 import Record
from genesis_cluster.v1.memory_pb2 import Kind, ListMemoriesRequest, Memory, Relation


class Consolidation:
    def __init__(self, shards: Shards, browser: Browser, clock: Callable[[], float]) -> None:
        self._shards = shards
        self._browser = browser
        self._clock = clock

    def consolidate(self, request: pb.ConsolidateRequest) -> pb.ConsolidateResponse:
        page = self._browser.page(ListMemoriesRequest(project=request.project, page_token=request.page_token))
        done = pb.ConsolidateResponse(next_page_token=page.next_page_token)
        with self._shards.writing(self._shards.project(request.project)) as batch:
            linked = [memory.id for memory in page.memories if any(link.inferred for link in memory.links)]
            batch.fetch(linked)
            for record in filter(None, map(batch.get, linked)):
                done.merged.extend([record.memory.id] * _merge(batch, record))
                if self._fade(batch, record):
                    done.faded.append(record.memory.id)
        return done

    def annotate(self, request: pb.AnnotateRequest) -> pb.AnnotateResponse:
        """Unlike storing a memory again, this does not restart its decay."""
        done = pb.AnnotateResponse()
        with self._shards.writing(self._shards.project(request.project)) as batch:
            batch.fetch(memory.id for memory in request.memories)
            for memory in request.memories:
                if record := batch.get(memory.id):
                    if _add_tags(record.memory, memory):
                        batch.put(record)
                        done.changed.append(memory.id)
                    done.memories.append(record.memory)
        return done

    def _fade(self, batch: Batch, record: Record) -> bool:
        """A faded memory loses its loose associations, which would go on raising its neighbours' rank."""
        loose = [
            each
            for each in record.memory.links
            if each.inferred and each.relation == Relation.RELATION_RELATES_TO
        ]
        if not loose or weight(record.memory, self._clock()) >= ARCHIVE_WEIGHT:
            return False
        unlink(batch, record, loose)
        batch.put(record)
        return True


def _merge(batch: Batch, record: Record) -> int:
    """The newer of two wordings takes over the older one's uses, tags and pin, and supersedes it."""
    memory, merged = record.memory, 0
    for older in filter(None, map(batch.get, [link.id for link in memory.links if link.inferred])):
        alike = older.memory.kind == memory.kind and same_statement(memory.text, older.memory.text)
        if alike and older.order < record.order and _may_merge(memory) and _may_merge(older.memory):
            _add_tags(memory, older.memory)
            memory.uses = min(memory.uses + older.memory.uses + 1, 2**32 - 1)
            memory.pinned |= older.memory.pinned
            memory.surprise = max(memory.surprise, older.memory.surprise)
            set_link(batch, record, Relation.RELATION_SUPERSEDES, older)
            merged += 1
    return merged


def _may_merge(memory: Memory) -> bool:
    """Records with their own ids stay apart, and so do two dates, and whatever is in dispute."""
    return memory.absorbs_repeats and memory.kind != Kind.KIND_EVENT and not challengers(memory)


def _add_tags(memory: Memory, other: Memory) -> bool:
    new = [tag for tag in other.tags if tag not in memory.tags][: max(0, MAX_TAGS - len(memory.tags))]
    memory.tags[:] = sorted([*memory.tags, *new])
    return bool(new)
