"""What a test asserts, and whether a new version of it asserts less."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain


class Strength(IntEnum):
    NONE = 0
    """It cannot fail."""
    VAGUE = 1
    PARTIAL = 2
    EXACT = 3


@dataclass(frozen=True)
class Assertion:
    text: str
    strength: Strength
    line: int = field(compare=False)
    shape: str = field(default="", compare=False)
    """For a bound or a tolerance: the text without its numbers."""
    slack: float = field(default=0, compare=False)
    """Among assertions of one shape, a larger one accepts more."""
    rounds: tuple[str, ...] = field(default=(), compare=False)
    """In a loop over a literal table: each row, with the code that is run for it."""


def given_up(
    old: Sequence[Assertion], new: Sequence[Assertion], elsewhere: Collection[str]
) -> list[Assertion]:
    """The old assertions that were not kept, moved `elsewhere`, or replaced by one as strong."""
    spare = sorted((Counter(new) - Counter(old)).elements(), key=lambda each: each.strength)
    fewer = (each for each in (Counter(old) - Counter(new)).elements() if each.text not in elsewhere)
    lost = (each for each in fewer if not _loops_were_merged(each, old, new))
    dropped = []
    for was in sorted(lost, key=lambda each: -each.strength):
        if stronger := next((each for each in spare if _replaces(each, was)), None):
            spare.remove(stronger)
        else:
            dropped.append(was)
    return sorted(dropped, key=lambda each: each.line)


def _loops_were_merged(assertion: Assertion, old: Sequence[Assertion], new: Sequence[Assertion]) -> bool:
    was, now = ([each.rounds for each in version if each == assertion] for version in (old, new))
    return all(was) and Counter(chain(*was)) <= Counter(chain(*now))


def _replaces(new: Assertion, old: Assertion) -> bool:
    loosened = bool(old.shape) and new.shape == old.shape and new.slack > old.slack
    return new.strength >= old.strength and not loosened
