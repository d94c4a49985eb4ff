"""How memories fade, and how readily each comes to mind."""

import math
from collections.abc import Container

from genesis_cluster.v1.memory_pb2 import KIND_EVENT, KIND_KNOWLEDGE, Kind, Memory, Relation

DAY = 86400
BASE_DAYS = {
    Kind.KIND_CONVERSATION: 30,
    Kind.KIND_EVENT: 30,
    Kind.KIND_EPISODE: 60,
    Kind.KIND_FACT: 180,
    Kind.KIND_PATTERN: 180,
    Kind.KIND_DECISION: 365,
    Kind.KIND_LESSON: 365,
    Kind.KIND_PROCEDURE: 365,
    Kind.KIND_PRINCIPLE: 365,
}
MOST_STRENGTH = 5.0
CONFLICT_FACTOR = 0.5
ARCHIVE_WEIGHT = 0.05
DEFAULT_CONFIDENCE = 0.8
CHALLENGES = (Relation.RELATION_CONTRADICTS, Relation.RELATION_SUPERSEDES)


def lifetime(memory: Memory) -> float:
    """τ, in seconds."""
    if memory.pinned or memory.kind == KIND_KNOWLEDGE:
        return math.inf
    strength = min(MOST_STRENGTH, (1 + math.log1p(memory.uses)) * (1 + memory.surprise / 4))
    # No peer can make another's memories fade by contradicting them.
    disputes = len(challengers(memory, heeded={memory.origin}))
    return BASE_DAYS[memory.kind] * DAY * strength * CONFLICT_FACTOR ** min(disputes, 3)


def weight(memory: Memory, now: float) -> float:
    return math.exp(-max(0, now - _fading_from(memory)) / lifetime(memory))


def fades_at(memory: Memory) -> float:
    """When its weight falls to ARCHIVE_WEIGHT, unless it is used before."""
    return _fading_from(memory) - lifetime(memory) * math.log(ARCHIVE_WEIGHT)


def activation(memory: Memory, now: float) -> float:
    """From 0 to 1, whatever the query."""
    backing = len(memory.links) - len(challengers(memory))
    confidence = memory.confidence if memory.HasField("confidence") else DEFAULT_CONFIDENCE
    use, links = memory.uses / (memory.uses + 3), backing / (backing + 3)
    return 0.35 * weight(memory, now) + 0.25 * use + 0.1 * links + 0.3 * confidence


def challengers(memory: Memory, heeded: Container[str] | None = None) -> list[str]:
    """The ids of the memories that contradict or supersede it. `heeded` leaves other peers' out."""
    links = (link for link in memory.links if link.incoming and link.relation in CHALLENGES)
    return [link.id for link in links if heeded is None or not link.origin or link.origin in heeded]


def is_superseded(memory: Memory) -> bool:
    return any(link.incoming and link.relation == Relation.RELATION_SUPERSEDES for link in memory.links)


def weighed(memory: Memory, now: float) -> Memory:
    """The memory itself, with the fields that depend on the time filled in."""
    memory.weight = weight(memory, now)
    memory.archived = memory.weight < ARCHIVE_WEIGHT
    return memory


def _fading_from(memory: Memory) -> int:
    due = memory.time.seconds if memory.kind == KIND_EVENT else 0
    return max(memory.refreshed.seconds, due)
