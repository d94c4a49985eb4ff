"""The order of the questions: likely suspects and cheap answers first."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice

from genesis_cluster.core.proposers.rewrite.excerpts import Excerpt, excerpts_of
from genesis_cluster.core.proposers.rewrite.holes import Hole, find_holes
from genesis_cluster.core.proposers.rewrite.regions import Region
from genesis_cluster.core.proposers.rewrite.syntax import has_docstring

MOST_ROUNDS = 20
MOST_VISITS = 3
"""To one region, in one style of rewrite."""
MOST_HOLES = 8

# Costs are in lines of output, and are raised for a style that less often succeeds.
_READING = 10
_DIFF = 24
_INFILL = 40
_SECOND_CHOICE = 2
_LAST_CHOICE = 3
_EMPTY = re.compile(r"\W*(?:else|try|finally|import .*|from .* import .*)?\W*")
"""A line with nothing in it to mend."""


class Style(Enum):
    FIX = auto()
    AFRESH = auto()
    """Hides the faulty body, which small models tend to copy."""
    INFILL = auto()
    """Hides one expression, and asks for that alone."""
    DIFF = auto()
    """Shows a few lines, names one, and asks only for what takes its place."""


@dataclass(frozen=True)
class Round:
    region: Region
    style: Style
    visit: int
    hole: Hole | None = None
    excerpt: Excerpt | None = None
    """What is shown in place of the whole region."""
    line: int = 0
    """The one that a diff is to change."""


def plan_rounds(regions: Sequence[Region], learned: Mapping[str, float], *, small: bool) -> list[Round]:
    """At equal cost, the nth likeliest region gets 1/n of the first one's visits.

    `learned` holds, by style, how much more often than the others it has given a patch.
    """
    due = [
        (rank * (round_.visit + 1) * cost / learned.get(round_.style.name.lower(), 1), round_)
        for rank, region in enumerate(regions, start=1)
        for cost, round_ in _rounds(region, small=small)
    ]
    return [round_ for _, round_ in sorted(due, key=lambda pair: pair[0])[:MOST_ROUNDS]]


def _rounds(region: Region, *, small: bool) -> Iterator[tuple[float, Round]]:
    # A large model writes quickly, so length hardly counts.
    cost = _READING + (len(region.body) if small else 0)
    factors = {Style.FIX: _SECOND_CHOICE if small else 1}
    if has_docstring(region.node):
        # A docstring seldom gives all that a method, or code that passes other tests, has to do.
        unlikely = region.indented or region.mostly_right
        factors[Style.AFRESH] = (_LAST_CHOICE if unlikely else 1) if small else _SECOND_CHOICE
    for style, factor in factors.items():
        yield from ((cost * factor, Round(region, style, visit)) for visit in range(MOST_VISITS))
    excerpts = list(islice(excerpts_of(region), MOST_VISITS)) if small else []
    around = {number: excerpt for excerpt in reversed(excerpts) for number in excerpt.numbers}
    lines = [n for n in region.suspects if n in around and not _EMPTY.fullmatch(region.document.lines[n - 1])]
    for visit, line in enumerate(lines[:MOST_HOLES]):
        # Each further line adds only half the cost, since the engine has read the code already.
        cost_each = _DIFF * (1 + visit / 2) / (1 + visit)
        yield cost_each, Round(region, Style.DIFF, visit, excerpt=around[line], line=line)
    holes = find_holes(region)
    for visit, hole in enumerate([hole for hole in holes if hole.first in around or not small][:MOST_HOLES]):
        yield _INFILL, Round(region, Style.INFILL, visit, hole, around.get(hole.first))
