"""Finds, among a search's best hits, a later one that gives another answer than the best does.

Two texts seldom show by themselves that they are about one thing. Here the query shows it: both answer it.
"""

import calendar
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from genesis_cluster.faculties.memory.claims import Claim
from genesis_cluster.faculties.memory.cues import period_named, speaker_of
from genesis_cluster.faculties.memory.excerpts import excerpt
from genesis_cluster.faculties.memory.found import Found
from genesis_cluster.faculties.memory.keywords import search_terms
from genesis_cluster.v1.memory_pb2 import Kind, Memory

CONSIDERED = 8
STATEMENT_CHARACTERS = 150
# The share of the best hit's match that a later one needs, and that one needs if it speaks of a change.
AS_GOOD, NEARLY_AS_GOOD = 1.0, 0.6
# Every term of a terse text says what it is about. So does a subject, except in long lines of conversation.
TERSE, SHORT = 6, 12
# Two documents, goals or dates may well differ and both be true.
UNREVISED = (Kind.KIND_KNOWLEDGE, Kind.KIND_EPISODE, Kind.KIND_EVENT)

_NUMBER = r"\d+(?:[.,:]\d+)*"
_MONTH = "|".join([*calendar.month_name[1:], *calendar.month_abbr[1:]])
_VALUE = re.compile(
    rf"(?P<money>[$€£¥₹]{_NUMBER})|(?P<share>{_NUMBER} ?%)"
    rf"|(?P<day>(?:{_MONTH}) \d\d?\b(?:, \d{{4}})?|\d{{4}}-\d\d-\d\d|{'|'.join(calendar.day_name)})"
    rf"|(?<![#\w.-])(?P<number>{_NUMBER})",
    re.ASCII,
)
_CHANGE = re.compile(
    r"(?i)\b(?:(?:adjust|bump|chang|extend|increas|lower|mov|postpon|push|rais|reduc|reschedul|revis|shorten"
    r"|switch|updat|upgrad)(?:ed|ing)|now|instead|recently)\b"
)
_DENIED = re.compile(r"(?i)(?:\b(?:never|no longer|not|stopped)\b|n['\u2019]t\b)([^,.;?!]*)")
_ASKS_FOR = {
    "money": re.compile(r"(?i)\b(?:how much|budget|cost|price|fees?)\b"),
    "share": re.compile(r"(?i)\b(?:how much|percent|percentage|rate|share)\b"),
    "day": re.compile(r"(?i)\b(?:when|date|deadline|days?)\b"),
    "number": re.compile(r"(?i)\b(?:when|how (?:much|many|long|often)|budget|cost|price|rate)\b"),
}
_ASKS_WHETHER = re.compile(r"(?i)\W*(?:am|is|are|was|were|do|does|did|has|have|had|can|should|will)\b")
_ASKS_FOR_THE_PAST = re.compile(r"(?i)\b(?:at first|originally|initially|previously|used? to be|formerly)\b")


@dataclass(frozen=True)
class _Answer:
    """What a hit says about the query."""

    terms: set[str]
    """Those of the query that it has."""
    essential: set[str]
    """Those that a text on the same thing would have too."""
    is_short: bool
    values: set[tuple[str, str]]
    """Each with its sort, such as money."""
    denies: bool
    tells_of_change: bool

    @classmethod
    def of(cls, memory: Memory, query: str) -> Self:
        text = memory.text
        asked, terms = set(search_terms(query, is_query=True)), search_terms(text[:2000])
        said = excerpt(text, query, STATEMENT_CHARACTERS)
        denied = asked.intersection(search_terms(" ".join(_DENIED.findall(said))))
        denies = 2 * len(denied) >= len(asked)
        is_short = len(terms) <= SHORT
        has_subject = is_short or memory.kind != Kind.KIND_CONVERSATION
        about = terms if len(terms) <= TERSE else Claim.of(text).subject if has_subject else ()
        shared, changes = asked.intersection(terms), bool(_CHANGE.search(said))
        return cls(shared, shared.intersection(about), is_short, _values(said), denies, changes)


def revision_among(ranked: Sequence[Found], query: str) -> Found | None:
    """The hit that gives the current answer, if that is not the first."""
    if len(ranked) < 2 or period_named(query, 0) or _ASKS_FOR_THE_PAST.search(query):
        return None
    best = current = ranked[0]
    first = answer = _Answer.of(best.memory, query)
    named, known = _values(query), set(first.values)
    wanted = {sort for sort, asking in _ASKS_FOR.items() if asking.search(query)} or set(_ASKS_FOR)
    for hit in sorted(ranked[1:CONSIDERED], key=_when):
        if _when(hit) < _when(best) or not _comparable(hit, best):
            continue
        later = _Answer.of(hit.memory, query)
        # As with "who opened port 8080?", or with "the API's port" and a later note on the database's.
        if named & (first.values - later.values) or first.essential - later.terms:
            continue
        restates = first.is_short and first.essential and first.terms <= later.terms
        is_likely = later.tells_of_change or later.denies or restates
        if _share(hit, best) < (NEARLY_AS_GOOD if is_likely else AS_GOOD):
            continue
        # A passing mention does not undo a change that was announced.
        if current is not best and answer.tells_of_change and not later.tells_of_change:
            continue
        # A value that was given before is a repeat, unless it is said to be a change back.
        new = later.values - named - (answer.values if later.tells_of_change else known)
        replaced = _sorts(answer.values - named - later.values) & _sorts(new)
        if (later.denies != answer.denies) if _ASKS_WHETHER.match(query) else (replaced & wanted):
            current, answer = hit, later
            known |= later.values
    return None if current is best else current


def _values(text: str) -> set[tuple[str, str]]:
    return {(str(value.lastgroup), value[0]) for value in _VALUE.finditer(text)}


def _sorts(values: set[tuple[str, str]]) -> set[str]:
    return {sort for sort, _ in values}


def _when(hit: Found) -> tuple[int, int]:
    return hit.memory.time.ToNanoseconds(), hit.order


def _share(hit: Found, best: Found) -> float:
    own, whole = (each.match.similarity + each.match.keywords for each in (hit, best))
    return own / whole if whole > 0 else 0


def _comparable(hit: Found, best: Found) -> bool:
    """Only the same author revises a statement, and a link that the user has set says how two stand."""
    one, other = hit.memory, best.memory
    return (
        one.kind not in UNREVISED
        and other.kind not in UNREVISED
        and (one.origin, speaker_of(one)) == (other.origin, speaker_of(other))
        and not any(link.id == other.id and not link.inferred for link in one.links)
    )
