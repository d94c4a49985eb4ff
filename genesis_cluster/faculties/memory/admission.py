"""What may be stored. The client applies this too, so that a bad import is refused before it is sent."""

import math

from genesis_cluster.base.project_names import check_name_length
from genesis_cluster.base.secrets.privacy import redact, refuse_secret
from genesis_cluster.errors import InputError
from genesis_cluster.v1.memory_pb2 import Kind, Memory, Relation

DREAM = "dream"
"""The source of what dreams conclude."""
MAX_TEXT = 100_000
MAX_SOURCE = 4096
MAX_TAGS = 64
MAX_LINKS = 10_000
MAX_BATCH = 20_000
# The years 1 to 9999.
TIME_RANGE = range(-62135596800 + 86400, 253402300799 - 86400)


def is_own_record(memory: Memory) -> bool:
    """Genesis wrote it, about its goals."""
    return memory.kind == Kind.KIND_EPISODE or memory.source == DREAM


def tag_of(text: str) -> str:
    return text.strip().removeprefix("#").casefold()


def check(memory: Memory) -> None:
    if not memory.text.strip():
        raise _refusal("the text is empty", "Say what to remember.")
    if len(memory.text) > MAX_TEXT:
        raise _refusal(
            f"the text has over {MAX_TEXT:,} characters", "Use `genesis memory ingest` for documents."
        )
    if len(memory.tags) > MAX_TAGS or len(memory.links) > MAX_LINKS:
        raise _refusal(f"there are over {MAX_TAGS} tags or {MAX_LINKS:,} links", "Give fewer.")
    if max(len(memory.source), len(memory.place)) > MAX_SOURCE:
        raise _refusal(f"the source has over {MAX_SOURCE:,} characters", "Shorten it.")
    if not 0 <= memory.confidence <= 1:
        raise _refusal(f"the confidence is {memory.confidence}", "Give a number from 0 to 1.")
    if not 0 <= memory.surprise < math.inf:
        raise _refusal(f"the surprise is {memory.surprise}", "Give a number of bits, from 0 up.")
    if memory.kind not in Kind.values() or any(
        link.relation not in Relation.values() for link in memory.links
    ):
        raise _refusal("the kind or a link's relation is unknown", "docs/faculties/memory.md lists them.")
    if memory.time.seconds not in TIME_RANGE or not 0 <= memory.time.nanos < 10**9:
        raise _refusal("the time is out of range", "Give one between the years 1 and 9999.")
    if memory.kind == Kind.KIND_EVENT and not memory.HasField("time"):
        raise _refusal("an event needs a time", "Say when it is due.")
    for label, name in (
        ("the id", memory.id),
        ("the thread", memory.thread),
        *(("a tag", t) for t in memory.tags),
    ):
        check_name_length(label, name)
        # A name comes back unchanged, so it cannot be redacted; and many are random by design.
        if len(name) > 8:
            refuse_secret(label, name, by_entropy=False)


def refuse_secrets(memory: Memory) -> None:
    refuse_secret("the text", memory.text, by_entropy=True)


def admit(memory: Memory) -> bool:
    """Check and tidy a memory in place. Says whether a secret was taken out of its text."""
    check(memory)
    original = memory.text
    memory.text = redact(original)
    if memory.source or memory.place:
        memory.source, memory.place = redact(memory.source), redact(memory.place)
    memory.tags[:] = sorted({tag_of(tag) for tag in memory.tags} - {""})
    memory.kind = memory.kind or (Kind.KIND_CONVERSATION if memory.thread else Kind.KIND_FACT)
    for name in ("refreshed", "weight", "archived", "origin"):
        memory.ClearField(name)
    return memory.text != original


def _refusal(problem: str, advice: str) -> InputError:
    return InputError("bad_memory", f"{problem}\n{advice}")
