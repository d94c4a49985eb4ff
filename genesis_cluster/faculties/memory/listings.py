"""A record's key, and the sorted lists in which a shard enters it.

A list is named by a prefix. An entry is the prefix, then what the list is sorted by, then the record's id.
"""

import hashlib
import re
import struct

from genesis_cluster.stored.memory_pb2 import Record
from genesis_cluster.v1.memory_pb2 import Kind, Relation

HASH_BYTES = 12
# Lists within a project, whose UUID comes first.
ALL, STATEMENT, THREAD, SOURCE, EVENT, CONFLICT, DIRECTED, UNLINKED = (bytes([c]) for c in b"astoecdu")
# Lists across projects.
UNEMBEDDED = bytes(16) + b"v"

DIRECTED_RELATIONS = (
    Relation.RELATION_DEPENDS_ON,
    Relation.RELATION_CAUSED,
    Relation.RELATION_SUPERSEDES,
    Relation.RELATION_DERIVED_FROM,
    Relation.RELATION_EXTENDS,
)
_ARTICLE = re.compile(r"^the | the(?= )")
# In an option or in code, case has a meaning.
_CASED = re.compile(r"(?<!\S)-\w+|`[^`]{1,200}`")


def key_of(record: Record) -> bytes:
    return record.project + record.memory.id.encode()


def hashed(name: str) -> bytes:
    return hashlib.blake2b(name.encode(), digest_size=HASH_BYTES).digest()


def statement(record: Record) -> bytes:
    """The list of the records that say the same, apart from case, spacing, "the" and a full stop."""
    memory = record.memory
    words = _ARTICLE.sub("", " ".join(memory.text.casefold().split())).rstrip(".!")
    due = memory.time.seconds if memory.kind == Kind.KIND_EVENT else ""
    return record.project + STATEMENT + hashed(f"{memory.kind} {due} {words} {_CASED.findall(memory.text)}")


def sortable(number: int) -> bytes:
    return struct.pack(">Q", number + (1 << 63))


def entries_of(record: Record) -> set[bytes]:
    memory, project, order = record.memory, record.project, sortable(record.order)
    relations = {link.relation for link in memory.links if not link.incoming}
    entries = [project + ALL + order]
    if memory.absorbs_repeats:
        entries.append(statement(record))
    if memory.kind == Kind.KIND_KNOWLEDGE and memory.source:
        entries.append(project + SOURCE + hashed(memory.source) + order)
    elif memory.thread:
        entries.append(project + THREAD + hashed(memory.thread) + order)
    if memory.kind == Kind.KIND_EVENT:
        entries.append(project + EVENT + sortable(memory.time.seconds))
    if Relation.RELATION_CONTRADICTS in relations:
        entries.append(project + CONFLICT + sortable(-memory.time.seconds) + sortable(-record.order))
    if relations.intersection(DIRECTED_RELATIONS):
        entries.append(project + DIRECTED)
    if record.unlinked:
        entries.append(project + UNLINKED + order)
    if not record.vector:
        entries.append(UNEMBEDDED + project)
    return {entry + memory.id.encode() for entry in entries}
