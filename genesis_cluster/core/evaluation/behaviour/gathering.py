"""Gathers the evidence beyond the tests for one verdict, within its time.

Two runners work side by side: one tries mutants, and the other varies the tests.
"""

import ast
import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

from genesis_cluster.core.evaluation.behaviour.choice import Choice, choose_tests
from genesis_cluster.core.evaluation.behaviour.coverage import Coverage
from genesis_cluster.core.evaluation.behaviour.differences import clearest, contrasts
from genesis_cluster.core.evaluation.behaviour.exploration import Exploration
from genesis_cluster.core.evaluation.behaviour.hunks import Hunk, entry_line
from genesis_cluster.core.evaluation.behaviour.inputs import Distance
from genesis_cluster.core.evaluation.behaviour.mutants import (
    Mutant,
    mutants_of,
    placeholders_of,
    revert_of,
    widenings_of,
)
from genesis_cluster.core.evaluation.behaviour.mutation import Mutation, MutationRun
from genesis_cluster.core.evaluation.behaviour.observations import Behaviour
from genesis_cluster.core.evaluation.behaviour.questions import BASE, HEAD
from genesis_cluster.core.evaluation.behaviour.risky_hunks import risks_of
from genesis_cluster.core.evaluation.behaviour.source_change import SourceChange
from genesis_cluster.core.evaluation.behaviour.versions import constants_of, observed_sides
from genesis_cluster.core.evaluation.effects import Effects
from genesis_cluster.core.evaluation.marked_runs import MarkedRuns
from genesis_cluster.core.evaluation.pairs import Effect, Pair
from genesis_cluster.core.evaluation.results import PYTHON_RUNNERS, Ending, ending_of
from genesis_cluster.core.evaluation.runs import Run, Runs
from genesis_cluster.errors import GenesisError, Interrupted
from genesis_cluster.internal.testing_pb2 import Lines, RunOptions, TestResult

CLOSING_SECONDS = 0.3
"""Kept for ending the runners, and for the checks."""
VARYING_SHARE = 0.22
SHARE_OF_A_RUN = 0.05
"""The variants get these shares of the extra time and of a run, in CPU time on each version."""
MOST_URGENT = 4
"""So many risky edits, and as many conditions, are tried whatever the time: the status turns on them."""
MOST_TOLD_APART = 3

log = logging.getLogger(__name__)


def gather(runs: Runs, effects: Effects, source: SourceChange) -> Behaviour:
    patch = effects.comparison.patch
    behaviour, report = Behaviour(patch, source), patch.report
    fixed = _passing(effects, Effect.FIXED)
    extra = runs.suite.workspace.limits.evidence_seconds
    if report.finished and any(file.functions for file in patch.markable):
        with closing(MarkedRuns(runs, patch, patch.request.changes.after)) as marked:
            behaviour.marked = marked.gather([test.id for test in fixed], extra, behaviour.cut_short)
    if report.runner not in PYTHON_RUNNERS or not report.finished:
        return behaviour
    if fixed and source.files and not any(file.path in report.loaded for file in source.files):
        # The tests run the change in a Python that has no probe.
        return behaviour
    behaviour.coverage = Coverage(source, report)
    if extra and effects.code.exists:
        behaviour.risks = risks_of(source)
        try:
            _Gathering(runs, behaviour, behaviour.coverage, fixed, extra).run(_passing(effects, Effect.HOLDS))
        except (GenesisError, Interrupted, OSError):
            raise
        except Exception:
            # It rewrites whatever Python it is given. What the tests showed stands, with checks skipped.
            log.exception("the change could not be explored")
            behaviour.cut_short.append(
                "the mutants or varied tests, which Genesis could not make of this code"
            )
    return behaviour


def _passing(effects: Effects, effect: Effect) -> list[TestResult]:
    """Each with the time of its slower side."""
    pairs = (pair for pair in effects.either(effect) if ending_of(pair.submitted) is Ending.PASSED)
    return [
        TestResult(id=each.id, path=each.path, seconds=_seconds(pair))
        for pair in pairs
        if (each := pair.submitted)
    ]


def _seconds(pair: Pair) -> float:
    """A test that hangs on the base is cut short there."""
    return pair.after.seconds if pair.before and pair.before.endless and pair.after else pair.seconds


class _Gathering:
    def __init__(
        self, runs: Runs, behaviour: Behaviour, coverage: Coverage, fixed: Sequence[TestResult], extra: float
    ) -> None:
        self._runs, self._behaviour, self._coverage, self._fixed = runs, behaviour, coverage, fixed
        self._patch, self._source = behaviour.patch, behaviour.source
        # Less than this run took, which compiled the code beside another run.
        one_run = sum(test.seconds for test in self._patch.report.tests)
        self._seconds = one_run + extra
        self._deadline = time.monotonic() + self._seconds - CLOSING_SECONDS
        self._varying_seconds = VARYING_SHARE * extra + SHARE_OF_A_RUN * one_run

    def run(self, holding: Sequence[TestResult]) -> None:
        # Before the mutants, which alter the syntax trees for a moment.
        sides, constants = observed_sides(self._patch, self._source), constants_of(self._source)
        self._behaviour.decisions = sides.decisions
        choice = self._choose(holding) if sides.base else Choice()
        known = [test.id for test in self._patch.report.tests]
        exploration = Exploration(self._runs.suite, self._patch.head, sides.head, choice, known)

        def vary() -> float:
            exploration.begin(HEAD, constants, self._varying_seconds)
            began = time.monotonic()
            exploration.repeat(BASE, sides.base, 1.5 * self._varying_seconds)
            return time.monotonic() - began

        with closing(exploration), ThreadPoolExecutor(1) as pool:
            varying = pool.submit(vary)
            self._mutate()
            self._cover_deleted_functions()
            self._tell_survivors_apart(exploration, seconds_each=varying.result())
        self._runs.count += bool(choice.varied)
        self._behaviour.tests = exploration.tests or None
        if any(test.is_fixed and test.unvaried for test in exploration.tests):
            self._behaviour.cut_short.append("some inputs of the fixed tests")

    def _choose(self, holding: Sequence[TestResult]) -> Choice:
        # Those that run the rarest changed lines come first, so that each part of the change is reached.
        by_line = sorted(self._coverage.tests.values(), key=len, reverse=True)
        rarity = {test.id: len(tests) for tests in by_line for test in tests}
        files = {test.path for test in self._fixed}
        near = [test for test in holding if test.id in rarity or (not rarity and test.path in files)]
        near.sort(key=lambda test: (rarity.get(test.id, 0), test.path not in files, test.seconds))
        fixed = sorted(self._fixed, key=lambda test: (test.id not in rarity, test.seconds))
        choice = choose_tests(fixed, near, self._seconds, self._patch.layout.doctested)
        if choice.too_slow:
            self._behaviour.cut_short.append(
                f"the variants of {choice.too_slow} slow fixed test{'s' * (choice.too_slow > 1)}"
            )
        return choice

    def _cover_deleted_functions(self) -> None:
        marked: dict[str, Lines] = {}
        for file, function, _ in self._source.deleted_functions:
            marked.setdefault(file.path, Lines()).numbers.append(entry_line(function))
        if not marked:
            return
        report = self._runs.one(
            Run("the base, for the functions that are deleted", (), RunOptions(marked=marked))
        )
        unknown = {path: marked[path] for path in report.unmarked if path in marked}
        covered = [unknown, report.import_coverage, *(test.coverage for test in report.tests)]
        ran = {(path, line) for each in covered for path, lines in each.items() for line in lines.numbers}
        self._behaviour.deleted_and_run = ran if report.finished else None

    def _mutate(self) -> None:
        behaviour, coverage = self._behaviour, self._coverage
        if not (self._source.files and (self._fixed or coverage.reaching)):
            return
        reverts = list(map(revert_of, self._hunks_to_revert()))
        risky = [each for each in reverts if each.hunk in behaviour.risks]
        ran = {place for place, ran in coverage.lines.items() if ran}
        urgent = [
            *risky[:MOST_URGENT],
            *islice(widenings_of(self._source, ran) if self._fixed else (), MOST_URGENT),
        ]
        tried = {(each.line, each.shown) for each in urgent}
        everything = [*reverts, *(each for each in urgent if each.widened)]
        everything += [each for each in mutants_of(self._source, ran) if (each.line, each.shown) not in tried]
        if self._patch.request.blind:
            urgent += [each for each in everything if each.forces_condition and each not in urgent][
                :MOST_URGENT
            ]
        if (self._patch.request.proposed or self._patch.request.must_mend) and self._fixed:
            placeholders = list(islice(placeholders_of(self._source, ran), MOST_URGENT))
            urgent += placeholders
            everything += placeholders
        everything.sort(key=lambda each: (each not in urgent, each not in risky, bool(each.hunk)))
        if not everything:
            behaviour.mutation = Mutation()
            return
        run = MutationRun(self._runs.suite, self._patch, coverage, self._fixed, self._deadline)
        behaviour.mutation = run.run(everything, urgent)
        self._runs.count += 1
        if behaviour.mutation and (left := len(behaviour.mutation.undecided)):
            behaviour.cut_short.append(f"{left} of {len(everything)} mutants and reverted edits")

    def _hunks_to_revert(self) -> list[Hunk]:
        """One that only adds is tried by its mutants, and the only one of a fix is needed."""
        hunks, others = self._source.hunks, [each for each in self._patch.changes if not each.is_test]
        if self._fixed and len(hunks) == len(others) == 1:
            return []
        loaded = [hunk for hunk in hunks if hunk.file.path in self._patch.report.loaded]
        return [hunk for hunk in loaded if hunk in self._behaviour.risks or _replaces_code(hunk)]

    def _tell_survivors_apart(self, exploration: Exploration, seconds_each: float) -> None:
        survivors = (
            self._behaviour.mutation.survived if self._behaviour.mutation and exploration.tests else []
        )
        by_line: dict[tuple[str, int], Mutant] = {}
        for mutant in (each for each in survivors if not each.is_placeholder):
            by_line.setdefault((mutant.file.path, mutant.line), mutant)
        for number, mutant in enumerate(list(by_line.values())[:MOST_TOLD_APART]):
            if time.monotonic() + seconds_each > self._deadline:
                return
            exploration.repeat(version := f"mutant {number}", [mutant.state], self._varying_seconds)
            found = [each for each in contrasts(exploration.tests, HEAD, version) if each.is_unequal]
            if usual := [
                each for each in found if each.case.distance is not Distance.EDGE or not each.before.raised
            ]:
                self._behaviour.telling[mutant] = clearest(usual)


def _replaces_code(hunk: Hunk) -> bool:
    imports = any(isinstance(each, ast.Import | ast.ImportFrom) for each in hunk.old)
    return bool(hunk.old and hunk.scope.function) and not imports
