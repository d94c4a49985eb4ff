"""Which tests ran which of the changed lines."""

from collections.abc import Mapping
from functools import cached_property

from genesis_cluster.core.evaluation.behaviour.hunks import entry_line
from genesis_cluster.core.evaluation.behaviour.python_file import Function
from genesis_cluster.core.evaluation.behaviour.source_change import SourceChange
from genesis_cluster.internal.testing_pb2 import Lines, Outcome, TestReport, TestResult


class Coverage:
    def __init__(self, source: SourceChange, report: TestReport) -> None:
        """`report` is of a run with `source.marked`."""
        self._source = source
        self._unmarked = set(report.unmarked)
        self.tests: dict[tuple[str, int], list[TestResult]] = {}
        """For each marked line that ran, the passing tests that ran it."""
        self.on_import = set(_places(report.import_coverage))
        self._ran = set(self.on_import)
        for test in report.tests:
            for place in _places(test.coverage) if test.coverage else ():
                self._ran.add(place)
                if test.outcome == Outcome.OUTCOME_PASSED:
                    self.tests.setdefault(place, []).append(test)

    @cached_property
    def lines(self) -> dict[tuple[str, int], bool]:
        """Each changed line that could be measured, and whether it ran."""
        places = sorted({(file.path, statement.lineno) for file, _, statement in self._source.statements})
        return {place: place in self._ran for place in places if place[0] not in self._unmarked}

    @property
    def unmeasured(self) -> set[str]:
        """The files whose changed lines are missing from `lines`."""
        return {file.path for file, _, _ in self._source.statements} & self._unmarked

    @property
    def is_whole(self) -> bool:
        return not (self._unmarked or self._source.unreadable)

    @property
    def reaching(self) -> list[TestResult]:
        """The passing tests that ran any changed line or function."""
        return list({test.id: test for tests in self.tests.values() for test in tests}.values())

    def entering(self, path: str, function: Function) -> list[TestResult]:
        return self.tests.get((path, entry_line(function)), [])

    def never_entered(self, path: str, function: Function) -> bool:
        line = entry_line(function)
        measured = path not in self._unmarked and line in self._source.marked.get(path, Lines()).numbers
        return measured and (path, line) not in self._ran


def _places(coverage: Mapping[str, Lines]) -> list[tuple[str, int]]:
    return [(path, line) for path, lines in coverage.items() for line in lines.numbers]
