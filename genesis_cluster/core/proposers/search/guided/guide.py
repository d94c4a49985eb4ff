"""Puts what the recordings show at the service of one ranking."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from genesis_cluster.core.proposers.failures import Failure
from genesis_cluster.core.proposers.search.guided.members import lacking, supply_member
from genesis_cluster.core.proposers.search.guided.signatures import accept_keyword, unexpected
from genesis_cluster.core.proposers.search.guided.study import MOST_PLACES, Place, Rewrite, Study
from genesis_cluster.core.proposers.search.kinds import Kind, seen_as
from genesis_cluster.core.proposers.search.scope import Module
from genesis_cluster.core.proposers.search.site import Site
from genesis_cluster.core.proposers.source import Function
from genesis_cluster.core.proposers.values.observations import Observations, Visits
from genesis_cluster.core.proposers.values.value import Value
from genesis_cluster.core.proposers.values.watching import own_statements

# What is left of a statement's suspicion if only checks that held depend on it.
_HARMLESS = 0.4
# How fast suspicion falls with the number of those that ran it too.
_SHARED = 0.15

Defined = Callable[[str], Iterable[tuple[Module, ast.stmt]]]
"""The classes and functions of a name. They need not be suspects, since none of their code may have run."""


class Guide:
    def __init__(
        self,
        failures: Sequence[Failure],
        observations: Observations,
        functions: Mapping[Function, Module],
        sites: Callable[[Module, ast.stmt], list[Site]],
    ) -> None:
        """`functions` are those to watch."""
        self._failures = failures
        self._observations = observations
        self._functions = functions
        self._sites = sites
        self._tests = [failure.test for failure in failures]

    def relevance(self, path: str, line: int) -> float:
        """From 0 to 1: how far the failing checks, and not those before them, depend on the statement."""
        visits, best = self._overview.get((path, line), ()), 0.0
        for failure in self._blamed:
            calls = {visit.test_lines for visit in visits if visit.test == failure.test.id}
            held = sum(not failure.follows_from(lines) for lines in calls)
            best = max(best, (1 + held) ** -_SHARED if held < len(calls) else _HARMLESS if calls else 0)
        return best or 1

    def kinds(self, path: str, function: Function) -> dict[str, Kind]:
        """Of the variables and attributes that always had one kind of value, None aside."""
        seen: dict[str, set[Value]] = defaultdict(set)
        for statement in own_statements(function):
            for visit in self._overview.get((path, statement.lineno), ()):
                for term, value in visit.values.items():
                    seen[term].add(value)
        return {term: kind for term, values in seen.items() if (kind := seen_as(values)).name}

    def study(
        self, function: Function, suspicion: Callable[[ast.stmt], float], detailed: bool
    ) -> Study | None:
        module = self._functions[function]
        visits = (
            self._observations.detail((module.source, function), self._tests) if detailed else self._overview
        )
        own = [each for each in own_statements(function) if visits.get((module.source.path, each.lineno))]
        chosen = {*own[:1], *sorted(own, key=lambda each: -suspicion(each))[:MOST_PLACES]}
        places = [
            Place(sites, visits[module.source.path, each.lineno], self._blamed, self._observations.passing)
            for each in own
            if each in chosen and (sites := self._sites(module, each))
        ]
        places = [place for place in places if place.failing]
        return Study(module, function, places, self._blamed, self._observations) if places else None

    def missing_members(self, defined: Defined) -> Iterator[Rewrite]:
        for owner, name in dict.fromkeys(filter(None, map(lacking, self._failures))):
            for module, definition in defined(owner):
                if isinstance(definition, ast.ClassDef):
                    yield from supply_member(module, definition, name)

    def missing_parameters(self, defined: Defined) -> Iterator[Rewrite]:
        for owner, function, name in dict.fromkeys(filter(None, map(unexpected, self._failures))):
            for module, definition in defined(function):
                holder = module.holders[definition][0]
                if isinstance(definition, Function) and owner in ("", getattr(holder, "name", "")):
                    yield from accept_keyword(module, definition, name)

    @cached_property
    def _overview(self) -> Visits:
        located = [(module.source, function) for function, module in self._functions.items()]
        return self._observations.overview(located, self._tests)

    @cached_property
    def _blamed(self) -> list[Failure]:
        """If a test's last call looks harmless, it checked a side effect, or the recording was full."""
        last: dict[str, tuple[int, ...]] = {}
        for visit in (visit for visits in self._overview.values() for visit in visits):
            last[visit.test] = max(last.get(visit.test, ()), visit.test_lines)
        return [
            replace(failure, blames_all=not failure.follows_from(last.get(failure.test.id, ())))
            for failure in self._failures
        ]
