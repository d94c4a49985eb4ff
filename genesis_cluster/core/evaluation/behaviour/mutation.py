"""Runs the tests that reach a mutant, in a warm runner, until one of them fails."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from genesis_cluster.core.evaluation.behaviour.coverage import Coverage
from genesis_cluster.core.evaluation.behaviour.mutants import Mutant
from genesis_cluster.core.evaluation.judged_change import JudgedChange
from genesis_cluster.core.sandbox.probing import Orders
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.core.sandbox.swaps import SwapPlanner
from genesis_cluster.core.sandbox.transcript import WENT_WELL
from genesis_cluster.core.sandbox.warm import Attempt, WarmRunner
from genesis_cluster.internal.testing_pb2 import TestResult

FIRST_SECONDS = 0.04
"""A mutant first meets the fixed tests and so much of the others. Most end there."""
LEAST_TEST_SECONDS = 0.001
CPU_FLOOR = 0.25
SLOWDOWN = 5


@dataclass
class Mutation:
    caught: list[Mutant] = field(default_factory=list)
    survived: list[Mutant] = field(default_factory=list)
    undecided: list[Mutant] = field(default_factory=list)
    """For want of time, or because a test that reaches them cannot run by itself."""


class MutationRun:
    def __init__(
        self,
        suite: Suite,
        patch: JudgedChange,
        coverage: Coverage,
        fixed: Sequence[TestResult],
        deadline: float,
    ) -> None:
        self._patch = patch
        self._coverage = coverage
        self._fixed = fixed
        self._deadline = deadline
        self._planner = SwapPlanner(patch.head, patch.report.import_coverage)
        self._passes_unchanged: dict[str, bool] = {}
        tests = [*fixed, *coverage.reaching]
        orders = Orders(
            suite.workspace.limits.test_seconds,
            only=frozenset(test.id for test in tests),
            known=tuple(test.id for test in patch.report.tests),
            serve="both",
            cpu_floor=suite.workspace.limits.test_seconds,
            cpu_limits={test.id: SLOWDOWN * test.seconds for test in tests},
            loading_cpu=SLOWDOWN * patch.report.seconds,
            brief=True,
        )
        self._runner = WarmRunner(suite, orders, patch.request.changes.after)

    def run(self, mutants: Sequence[Mutant], urgent: Collection[Mutant]) -> Mutation | None:
        """The `urgent` ones are decided whatever the time. None if the runner cannot be kept warm."""
        result, later = Mutation(), []
        try:
            for mutant in mutants:
                first, rest = self._tests_for(mutant)
                if not first:
                    # The coverage tells of those.
                    continue
                if mutant in urgent:
                    first, rest = [*first, *rest], []
                elif not self._has_time_for(first):
                    result.undecided.append(mutant)
                    continue
                if self._catches(first, mutant):
                    result.caught.append(mutant)
                else:
                    later.append((mutant, first, rest))
            for mutant, first, rest in sorted(later, key=lambda each: _seconds(each[2])):
                in_time = not rest or self._has_time_for(rest)
                if in_time and self._catches(rest, mutant):
                    result.caught.append(mutant)
                elif in_time and all(self._passes_unchanged.get(test.id, True) for test in (*first, *rest)):
                    result.survived.append(mutant)
                else:
                    result.undecided.append(mutant)
        except _NoRunner:
            return None
        finally:
            self._runner.close()
        return result

    def _tests_for(self, mutant: Mutant) -> tuple[list[TestResult], list[TestResult]]:
        coverage, path = self._coverage, mutant.file.path
        function = mutant.scope.innermost
        if function is None or (path, mutant.line) in coverage.on_import:
            tests = [*self._fixed, *coverage.reaching]
        else:
            tests = (
                coverage.entering(path, function)
                if mutant.hunk
                else coverage.tests.get((path, mutant.line), [])
            )
        fixed, own = {test.id for test in self._fixed}, self._patch.paths
        tests = list({test.id: test for test in tests}.values())
        tests.sort(key=lambda test: (test.id not in fixed, test.path not in own, test.seconds))
        spent = accumulate((_seconds([test]) for test in tests), initial=0.0)
        count = sum(
            before < FIRST_SECONDS or test.id in fixed for test, before in zip(tests, spent, strict=False)
        )
        return tests[:count], tests[count:]

    def _has_time_for(self, tests: Sequence[TestResult]) -> bool:
        return time.monotonic() + _seconds(tests) < self._deadline

    def _catches(self, tests: Sequence[TestResult], mutant: Mutant) -> bool:
        attempt = Attempt([mutant.state], self._planner.plan([mutant.edit]), CPU_FLOOR, blind=True)
        plan = [test.id for test in tests if self._passes_unchanged.get(test.id, True)]
        while plan and (failed := self._first_failure(attempt, plan)):
            if failed not in plan or self._passes(failed):
                return True
            plan = plan[plan.index(failed) + 1 :]
        return False

    def _passes(self, test: str) -> bool:
        """Without a mutant. One that needs its neighbours, or a fresh process, shows nothing here."""
        if test not in self._passes_unchanged:
            unchanged = Attempt((), (), CPU_FLOOR, blind=True)
            self._passes_unchanged[test] = not self._first_failure(unchanged, [test])
        return self._passes_unchanged[test]

    def _first_failure(self, attempt: Attempt, plan: Sequence[str]) -> str:
        results = self._runner.run(attempt, plan)
        if not results:
            raise _NoRunner
        return next((name for name, result in results.items() if result.outcome not in WENT_WELL), "")


class _NoRunner(Exception):
    pass


def _seconds(tests: Sequence[TestResult]) -> float:
    return sum(max(test.seconds, LEAST_TEST_SECONDS) for test in tests)
