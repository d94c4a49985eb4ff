"""What of a memory or a schema leaves this instance, and what is believed of one that arrives."""

import ast
import hashlib
import time
from dataclasses import dataclass
from typing import Literal

from google.protobuf.message import DecodeError
from pydantic import TypeAdapter

from genesis_cluster.base.parsing import parse_python
from genesis_cluster.base.project_names import MAX_NAME_BYTES, project_name
from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.core.proposers.schemas.imports import Import, name_of
from genesis_cluster.core.proposers.schemas.pattern import HOLE, Pattern, nodes
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.learning.schemas.generalising import (
    MOST_FREE_HOLES,
    MOST_NODES,
    MOST_RULES,
    holds_secret,
)
from genesis_cluster.faculties.memory.admission import admit
from genesis_cluster.faculties.memory.decay import is_superseded
from genesis_cluster.faculties.memory.projects import told_by_peer
from genesis_cluster.internal.exchange_pb2 import Repositories
from genesis_cluster.peers.protocol.encoding import Shape, Violation, pack
from genesis_cluster.v1.dream_pb2 import NeededImport, Rule, Schema, Stage
from genesis_cluster.v1.memory_pb2 import Kind, Memory, Repository

SCHEMA_BYTES = 32 << 10
# Uses, pins, links and evidence are each instance's own.
MEMORY_FIELDS = ("id", "text", "kind", "tags", "source", "place", "confidence", "time", "thread")
SCHEMA_FIELDS = ("id", "rules", "imports", "example")

_RECORD = Shape("record", TypeAdapter(tuple[Literal["memory", "schema"], str, bytes]))


@dataclass(frozen=True)
class Received:
    project: str
    """As the peer calls it."""
    content: Memory | Schema
    """With the id that it has here."""
    repositories: list[Repository]


def is_offered(content: Memory | Schema, project: str) -> bool:
    """`project` is shared, and a memory is in it."""
    if isinstance(content, Memory):
        return not (content.origin or is_superseded(content))
    # Its example, imports and names are those of its first fix, so no other project may give it away.
    return content.project == project and not content.origin and content.stage != Stage.STAGE_RETIRED


def excerpted(content: Memory | Schema) -> Memory | Schema:
    names = MEMORY_FIELDS if isinstance(content, Memory) else SCHEMA_FIELDS
    return type(content)(
        **{field.name: value for field, value in content.ListFields() if field.name in names}
    )


def record_of(excerpt: Memory | Schema, project: str, repositories: bytes = b"") -> bytes:
    """Empty if the privacy shield holds it back. It runs again here, since it may have learned more."""
    try:
        _admit(excerpt)
    except InputError:
        return b""
    kind = "memory" if isinstance(excerpt, Memory) else "schema"
    return pack(kind, project, excerpt.SerializeToString() + repositories)


def received(record: bytes, origin: str) -> Received | None:
    """None if it is unfit to store."""
    try:
        kind, project, payload = _RECORD.read(record)
        content = excerpted((Memory if kind == "memory" else Schema).FromString(payload))
        _admit(content)
        project = project_name(project)
        repositories = told_by_peer(list(Repositories.FromString(payload).repositories))
    except (Violation, DecodeError, InputError):
        return None
    if isinstance(content, Memory):
        # A date in the future would make it the newer of any two, for good.
        if content.kind != Kind.KIND_EVENT and content.time.seconds > time.time():
            content.ClearField("time")
        # Names of their own keep a peer's records out of this instance's threads and documents.
        content.id = _qualified(content.id, origin)
        content.thread = content.thread and _qualified(content.thread, origin)
        content.source = content.source and f"{origin}:{content.source}"
    else:
        content.id = _hashed(f"{origin} {project} {content.id}")
        content.origin, content.project = origin, project
    return Received(project, content, repositories)


def _admit(content: Memory | Schema) -> None:
    if isinstance(content, Memory):
        admit(content)
        fit = bool(content.id)
    else:
        fit = content.ByteSize() <= SCHEMA_BYTES and _is_sound(content)
        content.example = redact(content.example) if fit else ""
    if not fit:
        raise InputError("bad_record", "the record is malformed, or holds a secret")


def _is_sound(schema: Schema) -> bool:
    """It is within the bounds that generalising keeps, and so costs no more to match."""
    try:
        return (
            0 < len(schema.rules) <= MOST_RULES
            and all(map(_is_rule, schema.rules))
            and all(map(_is_import, schema.imports))
            and not holds_secret(schema)
        )
    # Python's parser has all these ways of saying no.
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def _is_rule(rule: Rule) -> bool:
    pattern = Pattern.of(rule)
    bound, used = ({hole[0] for hole in HOLE.finditer(side)} for side in (rule.before, rule.after))
    constants = (parse_python(free.constant, mode="eval").body for free in rule.free_holes if free.constant)
    return (
        bool(pattern.before)
        and sum(1 for side in (pattern.before, pattern.after) for _ in nodes(side)) <= MOST_NODES
        and len(rule.free_holes) <= MOST_FREE_HOLES
        and used <= bound | {free.hole for free in rule.free_holes}
        and all(isinstance(node, ast.Constant) for node in constants)
    )


def _is_import(needed: NeededImport) -> bool:
    match parse_python(needed.statement).body:
        case [statement] if isinstance(statement, Import):
            names = [name_of(alias) for alias in statement.names]
            return names == [needed.name] and ast.unparse(statement) == needed.statement
    return False


def _qualified(name: str, origin: str) -> str:
    whole = f"{name}@{origin}"
    return whole if len(whole.encode()) <= MAX_NAME_BYTES else f"{_hashed(name, 24)}@{origin}"


def _hashed(text: str, length: int = 12) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]
