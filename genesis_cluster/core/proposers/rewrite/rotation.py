"""The order of the questions: likely suspects and cheap answers first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from genesis_cluster.core.proposers.rewrite.holes import Hole, find_holes
from genesis_cluster.core.proposers.rewrite.regions import Region
from genesis_cluster.core.proposers.rewrite.syntax import has_docstring

MOST_ROUNDS = 20
MOST_VISITS = 3
"""To one region, in one style of rewrite."""
MOST_HOLES = 8

# Costs are in lines of output, and are raised for a style that less often succeeds.
_READING = 10
_INFILL = 20
_SECOND_CHOICE = 2


class Style(Enum):
    FIX = auto()
    AFRESH = auto()
    """Hides the faulty body, which small models tend to copy."""
    INFILL = auto()
    """Hides one expression, and asks for that alone."""


@dataclass(frozen=True)
class Round:
    region: Region
    style: Style
    visit: int
    hole: Hole | None = None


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
    documented = has_docstring(region.node)
    styles = [Style.AFRESH, Style.FIX] if small else [Style.FIX, Style.AFRESH]
    for style, factor in zip(styles, (1, _SECOND_CHOICE), strict=True):
        if documented or style is Style.FIX:
            yield from ((cost * factor, Round(region, style, visit)) for visit in range(MOST_VISITS))
    for visit, hole in enumerate(find_holes(region)[:MOST_HOLES]):
        yield _INFILL * (1 if small else _SECOND_CHOICE), Round(region, Style.INFILL, visit, hole)
