"""Has tests recorded as a search comes to need them, and keeps what was seen."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.source import Function, Source, last_line
from genesis_cluster.core.proposers.values.terms import Vocabulary, terms_in
from genesis_cluster.core.proposers.values.value import Value, Visit
from genesis_cluster.core.proposers.values.watching import own_statements, parameters_of, watched
from genesis_cluster.internal import values_pb2
from genesis_cluster.internal.testing_pb2 import OUTCOME_PASSED, OUTCOME_TIMED_OUT, TestResult
from genesis_cluster.internal.values_pb2 import Recording, RecordRequest, WatchedFunction

Record = Callable[[RecordRequest], Recording]
Visits = dict[tuple[str, int], list[Visit]]
"""By a statement's path and line."""
Located = tuple[Source, Function]

# For one statement under one call from a test. What matters in a failing test may come late.
_FAILING_VISITS = 48
_PASSING_VISITS = 3
_PASSING_IN_OVERVIEW = 10
_PASSING_IN_DETAIL = 14
_SLOW_SECONDS = 0.1
_TOO_SLOW_SECONDS = 1
_FEWEST = 4
# Multiples of it spread evenly over 0 to 1, so that the cases taken from a long list are not just its first.
_SCATTER = 0.618034


class Observations:
    def __init__(self, problem: Problem, record: Record | None) -> None:
        """Without `record`, nothing is ever seen."""
        self._record = record
        self._passing = [
            test
            for test in problem.survey.tests
            if test.outcome == OUTCOME_PASSED and test.coverage and test.seconds < _TOO_SLOW_SECONDS
        ]
        self.passing = {test.id for test in self._passing}
        self._vocabularies: dict[str, Vocabulary] = {}
        self._values: dict[bytes, Value] = {}
        self._recorded: set[tuple[bool, Function, str]] = set()
        self._visits: dict[bool, Visits] = {False: defaultdict(list), True: defaultdict(list)}
        self.methods: dict[str, Sequence[str]] = {}
        """By the name of a class."""

    def overview(self, functions: Sequence[Located], failing: Sequence[TestResult]) -> Visits:
        """Each statement's own expressions, in many functions at once."""
        self._watch(False, functions, failing, _PASSING_IN_OVERVIEW)
        return self._visits[False]

    def detail(self, located: Located, failing: Sequence[TestResult]) -> Visits:
        """Also all that a new condition could test, in more of the tests."""
        self._watch(True, [located], failing, _PASSING_IN_DETAIL)
        return self._visits[True]

    def vocabulary(self, source: Source) -> Vocabulary:
        return self._vocabularies.setdefault(source.path, Vocabulary(source))

    def _watch(
        self, detailed: bool, functions: Sequence[Located], failing: Sequence[TestResult], passing: int
    ) -> None:
        if not self._record:
            return
        # A test that hangs would only use up the recording's time.
        ending = [test for test in failing if test.outcome != OUTCOME_TIMED_OUT]
        fresh = [each for each in functions if (detailed, each[1], "") not in self._recorded]
        self._recorded.update((detailed, function, "") for _, function in fresh)
        due = [
            test for test in ending if any((detailed, f, test.id) not in self._recorded for _, f in functions)
        ]
        orders = cache(partial(self._watched, detailed))
        for tests, chosen, most in (
            (due, functions, _FAILING_VISITS),
            (self._most_alike(fresh, failing, passing) if ending else [], fresh, _PASSING_VISITS),
        ):
            if tests and chosen:
                request = RecordRequest(tests=[test.id for test in tests], most_visits=most)
                request.functions.extend(orders(*each) for each in chosen)
                self._keep(self._visits[detailed], self._record(request))
        self._recorded.update((detailed, function, test.id) for _, function in functions for test in due)

    def _watched(self, detailed: bool, source: Source, function: Function) -> WatchedFunction:
        values, conditions = self.vocabulary(source).for_conditions(function) if detailed else ({}, {})
        return watched(source, function, partial(_terms, source, function, [*values, *conditions]))

    def _keep(self, visits: Visits, recording: Recording) -> None:
        values = list(map(self._shared, recording.values))
        known = {(place, visit.test) for place, each in visits.items() for visit in each}
        for visit in recording.visits:
            if ((place := (visit.path, visit.line)), visit.test) not in known:
                seen = {term: values[position] for term, position in sorted(visit.values.items())}
                visits[place].append(Visit(visit.test, tuple(visit.test_lines), visit.next_line, seen))
        self.methods.update((name, list(methods.names)) for name, methods in recording.methods.items())

    def _shared(self, recorded: values_pb2.Value) -> Value:
        if (key := recorded.SerializeToString()) not in self._values:
            truth = recorded.truth if recorded.HasField("truth") else None
            length = recorded.length if recorded.HasField("length") else None
            self._values[key] = Value(
                tuple(recorded.classes), recorded.text, truth, length, tuple(recorded.members)
            )
        return self._values[key]

    def _most_alike(
        self, functions: Sequence[Located], failing: Sequence[TestResult], most: int
    ) -> list[TestResult]:
        """Passing tests that go the failing ones' way through the functions, from several test functions."""
        wanted: dict[str, set[int]] = defaultdict(set)
        for source, function in functions:
            ran = (line for test in failing for line in _lines(test, source.path))
            wanted[source.path].update(line for line in ran if function.lineno <= line <= last_line(function))
        names = {_function_of(test) for test in failing}
        repeats: dict[str, int] = defaultdict(int)
        scored: list[tuple[float, float, int, TestResult]] = []
        for test in self._passing:
            if shared := sum(len(lines.intersection(_lines(test, path))) for path, lines in wanted.items()):
                repeats[name := _function_of(test)] += 1
                # The failing test's other cases differ from it least.
                score = 2 * shared if name in names else shared / repeats[name] ** 0.25
                scored.append((-score, repeats[name] * _SCATTER % 1, len(scored), test))
        quick = [each for each in scored if each[-1].seconds < _SLOW_SECONDS]
        chosen = sorted(quick)[:most] if len(quick) >= _FEWEST else sorted(scored)[:_FEWEST]
        return [test for *_, test in sorted(chosen, key=lambda each: each[2])]


def _terms(source: Source, function: Function, everywhere: list[str], statement: ast.stmt) -> Iterable[str]:
    is_first = statement is next(own_statements(function))
    parameters = parameters_of(function) if is_first else []
    return dict.fromkeys([*parameters, *terms_in(source, statement), *everywhere])


def _lines(test: TestResult, path: str) -> Sequence[int]:
    return test.coverage[path].numbers if path in test.coverage else ()


def _function_of(test: TestResult) -> str:
    return test.id.partition("[")[0]
