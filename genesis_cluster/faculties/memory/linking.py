"""Making links. Each is stored at both of its ends."""

from collections.abc import Sequence

from genesis_cluster.faculties.memory.admission import is_own_record
from genesis_cluster.faculties.memory.decay import is_superseded
from genesis_cluster.faculties.memory.ranking import Query
from genesis_cluster.faculties.memory.relations import relate
from genesis_cluster.faculties.memory.shards import Batch, Shards
from genesis_cluster.stored.memory_pb2 import Record
from genesis_cluster.v1.memory_pb2 import Filter, Kind, Link, Relation

# Those that state how things are. Conversations and documents only report what someone said.
STATEMENTS = (
    Kind.KIND_FACT,
    Kind.KIND_DECISION,
    Kind.KIND_LESSON,
    Kind.KIND_PROCEDURE,
    Kind.KIND_PRINCIPLE,
    Kind.KIND_EVENT,
)
LINKED_KINDS = (*STATEMENTS, Kind.KIND_EPISODE)
COMPARED = 8
MOST_INFERRED = 3
# Beyond this, only conflicts are added to a memory's links.
CROWDED = 32


def set_link(
    batch: Batch, source: Record, relation: Relation.ValueType, target: Record, *, inferred: bool = False
) -> None:
    """It replaces any link between the two. An unspecified relation only removes that."""
    for record, other in ((source, target), (target, source)):
        _drop(record, other.memory.id)
        if relation:
            record.memory.links.add(
                id=other.memory.id,
                relation=relation,
                incoming=record is target,
                inferred=inferred,
                origin=other.memory.origin,
            )
        batch.put(record)


def unlink(batch: Batch, record: Record, links: Sequence[Link]) -> None:
    others = [link.id for link in links]
    batch.fetch(others)
    for other_id in others:
        _drop(record, other_id)
        if other := batch.get(other_id):
            _drop(other, record.memory.id)
            batch.put(other)


def infer_links(shards: Shards, batch: Batch, records: Sequence[Record]) -> None:
    """Compare each of the batch's records with the stored ones that are most like it."""
    layout, current = shards.catalogue.layout, shards.catalogue.layout.embedder_number
    queries = [
        Query(
            batch.project,
            record.memory.text[:2000],
            COMPARED + 1,
            current,
            record.vector if record.embedder == current else b"",
            layout.unrelated,
            Filter(kinds=LINKED_KINDS),
        )
        for record in records
    ]
    results = shards.search(queries)[0]
    batch.fetch(match.id for found in results for match, _ in found)
    for record, query, found in zip(records, queries, results, strict=True):
        for match, _ in found:
            other = batch.get(match.id)
            if other and other is not record and all(link.id != match.id for link in record.memory.links):
                _infer(
                    batch,
                    record,
                    other,
                    match.similarity if query.vector and other.embedder == current else None,
                )
        record.unlinked = False
        batch.put(record)


def _infer(batch: Batch, record: Record, other: Record, similarity: float | None) -> None:
    older, newer = sorted((record, other), key=lambda each: (_when(each), each.order))
    if not (found := relate(newer.memory.text, older.memory.text, similarity)):
        return
    relation, flipped = found
    kinds = {record.memory.kind, other.memory.kind}
    # Two goals, or two dates, may well differ and both be true. What is superseded has lost already.
    moot = Kind.KIND_EVENT in kinds or is_superseded(older.memory)
    own = is_own_record(record.memory) or is_own_record(other.memory)
    if own or (moot and relation == Relation.RELATION_CONTRADICTS):
        relation, flipped = Relation.RELATION_RELATES_TO, False
    if relation != Relation.RELATION_CONTRADICTS:
        mine = sum(link.inferred for link in record.memory.links)
        if mine >= MOST_INFERRED or len(other.memory.links) >= CROWDED:
            return
    source, target = (older, newer) if flipped else (newer, older)
    set_link(batch, source, relation, target, inferred=True)


def _when(record: Record) -> int:
    memory = record.memory
    return (memory.refreshed if memory.kind == Kind.KIND_EVENT else memory.time).ToNanoseconds()


def _drop(record: Record, other_id: str) -> None:
    links = record.memory.links
    for position in reversed([n for n, link in enumerate(links) if link.id == other_id]):
        del links[position]
