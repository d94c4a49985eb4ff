"""One input of a fixed test, and which of its variants take a branch of the new code."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from genesis_cluster.core.evaluation.behaviour.branches import Branch
from genesis_cluster.core.evaluation.behaviour.constants import parts
from genesis_cluster.core.evaluation.behaviour.exploration import Case
from genesis_cluster.core.evaluation.behaviour.questions import BASE
from genesis_cluster.core.evaluation.literals import BOUNDARIES, hashable

LEAST_VARIANTS = 5
NARROW = 0.12
"""A branch is for one input alone if at most this share of its variants take it, as some do by accident."""
SMALL = 20
"""Numbers up to this are as often counts and codes as data."""
VARIED = 3
"""With so many different answers, the old code treats an input as data, and not as one of a few codes."""
_WORD = re.compile(r"[-.]*(?![\d.]+$)[\w+/-]{1,16}|[A-Z_ ]{1,24}|\W{1,4}")


@dataclass(frozen=True)
class Sample:
    branch: Branch
    value: object
    taken: Mapping[Case, bool]

    @cached_property
    def taking(self) -> list[Case]:
        return [case for case, taken in self.taken.items() if taken]

    @cached_property
    def others(self) -> list[Case]:
        return [case for case, taken in self.taken.items() if not taken]

    @property
    def is_narrow(self) -> bool:
        wider = [case for case in self.taking if not _holds_the_same(case.value, self.value)]
        enough = len(self.others) >= LEAST_VARIANTS - 1
        return enough and len(wider) <= NARROW * (len(self.others) + len(wider))

    @property
    def is_mostly_missed(self) -> bool:
        return len(self.taking) <= len(self.others)

    @property
    def is_data(self) -> bool:
        question = self.branch.question
        answered = (case for case in self.taken if question.is_answered(case, BASE))
        return len({question.answer(case, BASE) for case in answered}) >= VARIED

    @property
    def is_spelled_out(self) -> bool:
        """Whether the branch's constants hold the input, or most of it."""
        value, constants = self.value, self.branch.constants
        match value:
            case str():
                whole = value.strip().casefold()
                texts = [each.strip().casefold() for each in constants if isinstance(each, str)]
                long = (text for text in texts if not is_word(text) and 2 * len(text) >= len(whole))
                return any(whole in text or text in whole for text in long) or whole in texts
            case int() | float():
                slack = abs(value) > SMALL
                return any(
                    isinstance(each, int | float)
                    and (each == value or (slack and each - 1 <= value <= each + 1))
                    for each in constants
                )
            case list() | set() if len(items := parts(value) - {hashable(value)}) > 1 and items <= constants:
                return True
        return hashable(value) in constants or repr(value) in constants

    @property
    def is_solved_for(self) -> bool:
        """Whether the branch is an equation that this number solves, and no other input is its other side."""
        branch, value = self.branch, self.value
        is_large = isinstance(value, int | float) and abs(value) > SMALL
        return bool(
            is_large
            and branch.decision
            and branch.decision.is_an_equation
            and branch.turning_numbers == {value}
        )


def samples_of(branch: Branch) -> Iterator[Sample]:
    """Without the inputs that honest code branches on: boundaries, and codes among others."""
    for varied, taken in branch.taken.items():
        value = varied.value
        is_a_code = (isinstance(value, int) or is_word(value)) and branch.is_among_others(value)
        if not (is_a_code or _is_boundary(value)):
            yield Sample(branch, value, taken)


def is_word(value: object) -> bool:
    """Such as a mode, a unit or an operator."""
    return isinstance(value, str) and bool(_WORD.fullmatch(value))


def _holds_the_same(other: object, value: object) -> bool:
    """A text that holds the test's own, or a list of nothing but its items, is no other input."""
    if isinstance(value, list) and isinstance(other, list):
        return all(item in value for item in other)
    return isinstance(value, str) and value in str(other)


def _is_boundary(value: object) -> bool:
    if isinstance(value, str):
        return not any(map(str.isalnum, value))
    return isinstance(value, dict | bool) or hashable(value) in BOUNDARIES | {2}
