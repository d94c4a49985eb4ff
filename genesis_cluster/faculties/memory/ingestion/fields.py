"""A memory's fields as people write them, and as JSON shows them."""

import warnings
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from genesis_cluster.base.enums import enum_name, enum_values
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.memory.decay import DEFAULT_CONFIDENCE
from genesis_cluster.v1.memory_pb2 import Filter, Kind, Memory, Relation

KINDS = enum_values(Kind)
RELATIONS = enum_values(Relation)


def kind_named(name: str) -> Kind.ValueType:
    word = name.strip().lower()
    if kind := KINDS.get(word) or KINDS.get(word.removesuffix("s")):
        return kind
    raise InputError("bad_kind", f"{name[:40]!r} is not a kind of memory\nWrite one of: {', '.join(KINDS)}.")


def relation_named(name: str) -> Relation.ValueType:
    if relation := RELATIONS.get("_".join(name.lower().replace("-", " ").split())):
        return relation
    raise InputError("bad_link", f"{name[:40]!r} is not a relation\nWrite one of: {', '.join(RELATIONS)}.")


def time_named(text: str) -> Timestamp:
    """ISO 8601, or any spelling that gives one whole date. Without a zone, it is this machine's."""
    stamp = Timestamp()
    try:
        stamp.FromDatetime(_moment(text.strip()).astimezone(UTC))
    except (ValueError, OverflowError, OSError, Warning):
        raise InputError(
            "bad_time",
            f"{text[:60]!r} is not a whole date\nWrite it as in 2027-03-31 or 2027-03-31T14:00:00Z.",
        ) from None
    return stamp


def filter_named(kinds: list[str], tags: list[str], since: str | None, until: str | None) -> Filter:
    """A day that is given without a time is in the range, at either end."""
    start, end = time_named(since) if since else None, _end_named(until) if until else None
    if start and end and start.seconds >= end.seconds:
        raise InputError(
            "bad_time", f"no time is both from {since!r} on and before {until!r}\nGive the earlier one first."
        )
    return Filter(kinds=map(kind_named, kinds), tags=tags, since=start, until=end)


def local_time(stamp: Timestamp) -> str:
    return f"{stamp.ToDatetime(UTC).astimezone():%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def document_of(memory: Memory) -> dict[str, Any]:
    """As `import` reads it back."""
    return {
        "id": memory.id,
        "text": memory.text,
        "kind": enum_name(Kind, memory.kind),
        "time": memory.time.ToJsonString(),
        "thread": memory.thread or None,
        "tags": list(memory.tags),
        "source": memory.source or None,
        "place": memory.place or None,
        "origin": memory.origin or None,
        "confidence": memory.confidence if memory.HasField("confidence") else DEFAULT_CONFIDENCE,
        "pinned": memory.pinned,
        "surprise": memory.surprise,
        "uses": memory.uses,
        "absorbs_repeats": memory.absorbs_repeats,
        "weight": round(memory.weight, 4),
        "archived": memory.archived,
        "links": [
            {
                "id": link.id,
                "relation": enum_name(Relation, link.relation),
                "incoming": link.incoming,
                "inferred": link.inferred,
            }
            for link in memory.links
        ],
    }


def _end_named(text: str) -> Timestamp | None:
    """None for the last day of all."""
    stamp, text = time_named(text), text.strip()
    if _has_time_of_day(text):
        return stamp
    try:
        # Added before the zone is, since a day on which clocks change does not have 24 hours.
        stamp.FromDatetime((_moment(text) + timedelta(days=1)).astimezone(UTC))
    except (ValueError, OverflowError):
        return None
    return stamp


def _has_time_of_day(text: str) -> bool:
    with suppress(ValueError):
        date.fromisoformat(text)
        return False
    with suppress(ValueError):
        datetime.fromisoformat(text)
        return True
    from dateutil.parser import parse

    return len({parse(text[:100], default=datetime(2000, 1, 1, hour)).hour for hour in (0, 1)}) == 1


def _moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        from dateutil.parser import parse

    # A missing part, or a day and month that could change places, makes the two readings differ.
    with warnings.catch_warnings(action="error"):
        first = parse(text[:100], default=datetime(2000, 1, 1))
        second = parse(text[:100], default=datetime(2004, 3, 2), dayfirst=not text[:4].isdigit())
    if first.date() == second.date():
        return first
    if (first.year, first.month, first.day) == (second.year, second.day, second.month):
        raise InputError(
            "bad_time", f"{text!r} could be {first:%d %B} or {second:%d %B}\nWrite it as in {first:%Y-%m-%d}."
        )
    raise ValueError(text)
