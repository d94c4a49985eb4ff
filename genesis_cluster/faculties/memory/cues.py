"""What a question says about who spoke, and when."""

import calendar
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

from genesis_cluster.faculties.memory.decay import DAY
from genesis_cluster.v1.memory_pb2 import Kind, Memory

# People often tell of a thing some days after it happened.
DAYS_BEFORE, DAYS_AFTER = 1, 7

_SPEAKER = re.compile(r"(?:\[[^\]\n]{1,60}\] )?(\w[\w.'-]{0,30}(?: [A-Z][\w.'-]{0,30})?): ")
_MONTHS = [name.lower() for name in calendar.month_abbr]
_MONTH = "|".join([*calendar.month_name[1:], *calendar.month_abbr[1:]])
_DATES = (
    re.compile(r"\b(?P<year>\d{4})-(?P<month>\d\d)(?:-(?P<day>\d\d))?"),
    re.compile(rf"(?ai)\b(?P<day>\d\d?)(?:st|nd|rd|th)? (?:of )?(?P<month>{_MONTH})\b,? ?(?P<year>\d{{4}})?"),
    re.compile(rf"(?ai)\b(?P<month>{_MONTH})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?\b,? ?(?P<year>\d{{4}})?"),
    re.compile(rf"(?ai)\b(?P<month>{_MONTH})(?:,| of)? (?P<year>\d{{4}})\b"),
    re.compile(rf"(?ai)\b(?:in|of|during) (?P<month>{_MONTH})\b"),
)
_ASKS_WHEN = re.compile(r"(?i)\W*(?:when|how long)\b")
_TELLS_WHEN = re.compile(
    r"(?i)\b(?:yesterday|today|tonight|tomorrow|ago|recently|last|next|since"
    r"|(?:19|20)\d\d|\d\d?(?::\d\d| ?[ap]m)"
    r"|(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|weekend|year|month|week|day|hour|minute|second)s?"
    rf"|(?-i:{_MONTH}))\b"
)


def speaker_of(memory: Memory) -> str:
    """For a line of a conversation, or a fact, that is written as "Name: words"."""
    said = _SPEAKER.match(memory.text) if memory.kind in (Kind.KIND_CONVERSATION, Kind.KIND_FACT) else None
    return said[1].casefold() if said else ""


def speakers_named(query: str, speakers: Iterable[str]) -> list[str]:
    words = set(re.findall(r"\w+", query.casefold()))
    return [speaker for speaker in speakers if speaker and speaker.split()[0] in words]


def asks_when(query: str) -> bool:
    return bool(_ASKS_WHEN.match(query))


def tells_when(text: str) -> bool:
    return bool(_TELLS_WHEN.search(text))


def period_named(query: str, latest: int) -> tuple[float, float] | None:
    """When something on the date in the query would have been told. With no year, the last by `latest`."""
    named = next(filter(None, (pattern.search(query) for pattern in _DATES)), None)
    if named is None:
        return None
    parts, last = named.groupdict(), datetime.fromtimestamp(latest, UTC)
    month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.index(parts["month"][:3].casefold())
    year = int(parts.get("year") or last.year - (month > last.month))
    with suppress(ValueError):
        start = datetime(year, month, int(parts.get("day") or 1), tzinfo=UTC).timestamp()
        days = 1 if parts.get("day") else calendar.monthrange(year, month)[1]
        return start - DAYS_BEFORE * DAY, start + (days + DAYS_AFTER) * DAY
    return None
