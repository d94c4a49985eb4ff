"""One function with the values seen in it, which is all that a guided family works from."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from genesis_cluster.core.proposers.failures import Failure
from genesis_cluster.core.proposers.indentation import with_unit
from genesis_cluster.core.proposers.search.families.writing import before, owns_lines
from genesis_cluster.core.proposers.search.scope import Module
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import Function, last_line, statements
from genesis_cluster.core.proposers.values.observations import Observations
from genesis_cluster.core.proposers.values.value import Value, Visit
from genesis_cluster.internal.search_pb2 import Edit

MOST_PLACES = 40
_LONGEST_WORD = 12

Mask = int
"""A set of one statement's visits, a bit for each."""


class Rewrite(NamedTuple):
    site: Site
    """Where the fault shows. The edits may be elsewhere."""
    edits: tuple[Edit | None, ...]
    """With a None among them, it cannot be written."""
    weight: float


def rewrite(site: Site, text: str, weight: float, imports: Sequence[Edit] = ()) -> Rewrite:
    """Of the site's expression."""
    return Rewrite(site, (*imports, site.edit(Change(text))), weight)


def insertion(site: Site, lines: Sequence[str], weight: float, imports: Sequence[Edit] = ()) -> Rewrite:
    """Before the site's statement and the comments on it. A tab stands for one level of indentation."""
    edit = site.edit(before(site, with_unit("\n".join(lines), "\t", site.source.indent_unit), weight))
    return Rewrite(site, (*imports, edit if owns_lines(site) else None), weight)


def indented(site: Site, line: str) -> str:
    """At the statement's indentation, and a level further for each tab that the line begins with."""
    return site.source.indentation(site.statement) + with_unit(line, "\t", site.source.indent_unit)


class Place:
    """A statement that a failing test ran."""

    def __init__(
        self, sites: list[Site], visits: Sequence[Visit], failures: Sequence[Failure], passing: set[str]
    ):
        self.site, self.sites = sites[0], sites
        self.statement = self.site.statement
        self.visits = visits
        self.crashes = [failure for failure in failures if failure.raised and self._is_in_traceback(failure)]
        """The failures whose exception came through here."""
        self.failing: list[Mask] = []
        """For each failing test that came here, the visits that may be to blame."""
        self.passing: Mask = self.mask(lambda visit: visit.test in passing)
        for failure in failures:
            own, blamed = self._visits_of(failure)
            if blamed:
                self.passing |= own & ~blamed
                last = 1 << blamed.bit_length() - 1
                self.failing.append(last if failure in self.crashes else blamed)
        self.everywhere: Mask = (1 << len(visits)) - 1
        self.blamed: Mask = sum(self.failing)

    def mask(self, test: Callable[[Visit], object]) -> Mask:
        return sum(1 << position for position, visit in enumerate(self.visits) if test(visit))

    def values(self, term: str) -> dict[Value, Mask]:
        return self._values.get(term, {})

    @cached_property
    def _values(self) -> dict[str, dict[Value, Mask]]:
        found: dict[str, dict[Value, Mask]] = defaultdict(lambda: defaultdict(int))
        for position, visit in enumerate(self.visits):
            for term, value in visit.values.items():
                found[term][value] |= 1 << position
        return found

    def where(self, term: str, test: Callable[[Value], object]) -> Mask:
        return sum(mask for value, mask in self.values(term).items() if test(value))

    def outcomes(self, term: str) -> tuple[Mask, Mask]:
        """The visits on which it was true, and false."""
        return self.where(term, lambda value: value.truth), self.where(
            term, lambda value: value.truth is False
        )

    def where_instance(self, term: str, name: str) -> Mask:
        return self.where(term, lambda value: name in value.classes)

    def where_equal(self, term: str, literal: object) -> Mask:
        return self.where(term, lambda value: value.literal == literal)

    def failing_values(self, term: str) -> list[Value]:
        return [value for value, mask in self.values(term).items() if mask & self.blamed]

    def passing_values(self, term: str) -> list[Value]:
        return [value for value, mask in self.values(term).items() if mask & self.passing]

    def separation(self, changed: Mask) -> float:
        """From 0 to 1: how well a change on these visits suits the failing tests and spares the rest."""
        helped = sum(bool(changed & mask) for mask in self.failing) / max(1, len(self.failing))
        spared, harmed = (self.passing & ~changed).bit_count(), (self.passing & changed).bit_count()
        if harmed:
            return helped**2 * 0.2 * (spared / (spared + harmed)) ** 3
        return helped**2 * (1 + spared) / (3 + spared)

    def _visits_of(self, failure: Failure) -> tuple[Mask, Mask]:
        """All of them, and those that may be to blame."""
        own = self.mask(lambda visit: visit.test == failure.test.id)
        return own, own & self.mask(lambda visit: failure.follows_from(visit.test_lines))

    def _is_in_traceback(self, failure: Failure) -> bool:
        lines = [frame.line for frame in failure.test.traceback if frame.path == self.site.source.path]
        inner = {n for each in statements(self.statement) for n in range(each.lineno, last_line(each) + 1)}
        return any(self.statement.lineno <= n <= last_line(self.statement) and n not in inner for n in lines)


@dataclass(frozen=True, eq=False)
class Study:
    module: Module
    function: Function
    places: list[Place]
    """In source order."""
    failures: Sequence[Failure]
    observations: Observations

    @cached_property
    def testable(self) -> tuple[dict[str, float], dict[str, float]]:
        """Values and whole conditions, each with its weight. Only a detailed study has seen them."""
        return self.observations.vocabulary(self.module.source).for_conditions(self.function)

    def may_quote(self, text: str) -> bool:
        """Whether a recorded text may go into a patch. One that the tests do not spell could be a secret."""
        is_word = len(text) <= _LONGEST_WORD and (text.isalpha() or len(text) <= 3)
        return is_word or any(text.casefold() in failure.text.casefold() for failure in self.failures)

    def expressions(self) -> Iterator[tuple[Place, Site]]:
        return ((place, site) for place in self.places for site in place.sites if site.is_value)

    @property
    def siblings(self) -> Iterable[ast.stmt]:
        """The function's own statements, then the other statements of its class or file, nearest first."""
        holder = self.module.holders[self.function][0]
        own = list(statements(self.function))
        others = set(statements(holder)).difference(own)
        return own + sorted(others, key=lambda each: (abs(each.lineno - self.function.lineno), each.lineno))
