"""Quick trials of candidates. They filter and guide a search; only the evaluator's fresh run is evidence."""

import hashlib
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from genesis_cluster.core.sandbox.probing import Orders, files_of
from genesis_cluster.core.sandbox.protection import Protection
from genesis_cluster.core.sandbox.recordings import record
from genesis_cluster.core.sandbox.scoring import Scorer, first_broken, mark_regressed
from genesis_cluster.core.sandbox.selection import SLOW_SECONDS, targets_are_reported, too_slow
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.core.sandbox.swaps import Function, Swap, SwapPlanner
from genesis_cluster.core.sandbox.transcript import WENT_WELL
from genesis_cluster.core.sandbox.variant_trials import VariantTrials
from genesis_cluster.core.sandbox.warm import Attempt, WarmRunner
from genesis_cluster.core.workspace.edits import changes_from
from genesis_cluster.errors import InputError
from genesis_cluster.internal.search_pb2 import Candidate, Trial
from genesis_cluster.internal.testing_pb2 import (
    Acceptance,
    Outcome,
    Runner,
    RunOptions,
    TestReport,
    TestResult,
)
from genesis_cluster.internal.values_pb2 import Recording, RecordRequest
from genesis_cluster.v1.workspace_pb2 import FileState

# CPU seconds that a test gets on top of SLOWDOWN times what it took at the baseline. Blind edits often loop
# for ever, so they get little, unless they have come further than the baseline did.
BLIND_FLOOR = 0.08
PROMISING_FLOOR = 1.0
CONSIDERED_FLOOR = 4.0
SLOWDOWN = 4
CANARY_SECONDS = 0.25
# A blind edit that mends only some targets is at most built on, so few protected tests are run for it.
PARTIAL_SECONDS = 0.4
# A suite that takes longer than this is run cold in two stages, targets first.
SHORT_SUITE_SECONDS = 3


class TrialRunner:
    """Takes one call at a time, from any thread."""

    def __init__(self, suite: Suite, acceptance: Acceptance, survey: TestReport) -> None:
        self._suite = Suite(
            suite.sandbox, suite.tree, suite.workspace, suite.cancel, suite.compiled, suite.boxes.caches
        )
        self.secrets = self._suite.secrets
        limits = self._suite.workspace.limits
        self._tests = {test.id: test for test in survey.tests}
        self._targets = self._varied_first(acceptance.targets)
        self._frozen = frozenset(acceptance.frozen_paths)
        self._left_out = too_slow(acceptance, survey)
        self._all_protected = self._in_run_order(acceptance.protected)
        self._protected = [name for name in self._all_protected if name not in self._left_out]
        self._scorer = Scorer(acceptance, survey)
        self._planner = SwapPlanner(suite.tree.files, survey.import_coverage)
        self._seconds = {
            test.id: 0 if test.outcome == Outcome.OUTCOME_TIMED_OUT else test.seconds for test in survey.tests
        }
        self._overhead = max(0, survey.seconds - sum(test.seconds for test in survey.tests))
        self._suite_seconds = self._overhead + sum(
            seconds for name, seconds in self._seconds.items() if name not in self._left_out
        )
        if survey.runner not in (Runner.RUNNER_PYTEST, Runner.RUNNER_UNITTEST):
            # Only the limit on the whole command can end such a runner's endless loop.
            limits.run_seconds = min(limits.run_seconds, 5 + SLOWDOWN * self._suite_seconds)
        groups = [target for target in self._targets if self._scorer.is_group(target)]
        # No list of tests stands for such a target, so a warm trial can tell only if pytest starts at all.
        self._startup_only = any(not name.endswith(".py") or name.endswith("conftest.py") for name in groups)
        self._warm = self._warm_runner(survey, early=bool(groups))
        is_reported = targets_are_reported(acceptance, survey)
        self._variants = VariantTrials(self._suite, acceptance, survey) if is_reported else None
        self._faithful: bool | None = None
        self._covering: dict[Function, set[str]] = {}
        self._protection = Protection(acceptance, survey, self._protected)
        self._trials: dict[bytes, Trial] = {}

    @property
    def is_warm(self) -> bool:
        return self._warm is not None

    def try_candidates(self, candidates: Sequence[Candidate]) -> list[Trial]:
        """With none, it only gets ready for them."""
        if not candidates and self._warm and not self._variants:
            self._is_faithful(self._warm)
        quick = iter(self._try_quickly([each for each in candidates if not self._rearranges(each)]))
        return [self._try_whole(each) if self._rearranges(each) else next(quick) for each in candidates]

    def record(self, request: RecordRequest) -> Recording:
        """Empty without a warm runner."""
        if not self._warm or self._startup_only:
            return Recording()
        return record(self._warm, request, self.secrets.known)

    def _rearranges(self, candidate: Candidate) -> bool:
        """Whether the survey may no longer say which tests and files there are."""
        return any(
            edit.deletes or edit.HasField("executable") or edit.path in self._frozen
            for edit in candidate.edits
        )

    def _try_whole(self, candidate: Candidate) -> Trial:
        try:
            changes = changes_from(candidate, self._suite.tree).after
        except InputError as error:
            return Trial(message=error.message)
        report = self._suite.run(changes, RunOptions(known=self._tests))
        if not (results := {test.id: test for test in report.tests}):
            return Trial(message=report.output[-2000:].strip())
        known = [name for name in (*self._targets, *self._all_protected) if not self._scorer.is_group(name)]
        if not any(test.outcome == Outcome.OUTCOME_NOT_COLLECTED for test in report.tests):
            # A test that is gone may have been moved or renamed, which the evaluator can tell.
            for name in known:
                results.setdefault(name, TestResult(id=name, outcome=Outcome.OUTCOME_PASSED))
        trial = self._scorer.on_targets(results)
        if (trial.fixed or trial.passed) and (broken := first_broken(self._protected, results)):
            mark_regressed(trial, broken)
        return trial

    def _try_quickly(self, candidates: Sequence[Candidate]) -> list[Trial]:
        if not candidates:
            return []
        if self._variants:
            return self._variants.try_candidates(candidates)
        if self._warm and not self._is_faithful(self._warm):
            self._go_cold()
        return [self._try(candidate) for candidate in candidates]

    def distrust(self) -> None:
        """Run cold from now on, slow tests included, because the evaluator has contradicted trials."""
        self._protected = self._all_protected
        self._go_cold()

    def _go_cold(self) -> None:
        self.close()
        self._warm = self._variants = None
        self._trials.clear()

    def close(self) -> None:
        if self._warm:
            self._warm.close()
        if self._variants:
            self._variants.close()

    def _in_run_order(self, names: Sequence[str]) -> list[str]:
        positions = {name: position for position, name in enumerate(self._tests)}
        return sorted(names, key=lambda name: positions.get(name, 0))

    def _varied_first(self, targets: Sequence[str]) -> list[str]:
        """One target for each place where some fail, then the rest, since a trial may get through few."""
        places: dict[tuple[tuple[str, int], ...], str] = {}
        for name in targets:
            innermost = self._tests[name].traceback[-1:] if name in self._tests else []
            places.setdefault(tuple((frame.path, frame.line) for frame in innermost), name)
        return list(dict.fromkeys([*places.values(), *targets]))

    def _warm_runner(self, survey: TestReport, early: bool) -> WarmRunner | None:
        able = (
            [Runner.RUNNER_PYTEST] if self._startup_only else [Runner.RUNNER_PYTEST, Runner.RUNNER_UNITTEST]
        )
        if survey.runner not in able:
            return None
        orders = Orders(
            self._suite.workspace.limits.test_seconds,
            known=tuple(self._tests),
            serve="early" if early else "both",
            cpu_floor=CONSIDERED_FLOOR,
            cpu_limits={name: SLOWDOWN * seconds for name, seconds in self._seconds.items()},
            loading_cpu=2 * self._overhead,
        )
        files = self._suite.tree.files
        # A target may be about what gets imported.
        watches_imports = any(
            b"sys.modules" in files[path] for path in files_of(self._targets) if path in files
        )
        quick = [name for name in self._targets if 0 < self._seconds.get(name, 0) < SLOW_SECONDS]
        typical = [] if watches_imports or self._startup_only else self._first_few(quick)
        return WarmRunner(self._suite, orders, typical=typical)

    def _is_faithful(self, warm: WarmRunner) -> bool:
        if self._faithful is None:
            self._faithful = self._reproduces_baseline(warm)
        return self._faithful

    def _reproduces_baseline(self, warm: WarmRunner) -> bool:
        """Without a patch, the first few protected tests must pass and the first few targets must fail."""
        unpatched = Attempt((), (), BLIND_FLOOR, blind=True)
        if self._startup_only:
            return _fails_to_start(warm, ()) is not None
        targets, protected = self._first_few(self._targets), self._first_few(self._protected)
        failing = warm.run(unpatched, targets, len(targets))
        if failing is None or not set(targets[:1]) <= set(failing):
            return False
        if any(failing[name].outcome in WENT_WELL for name in targets if name in failing):
            return False
        passing = warm.run(replace(unpatched, cpu_floor=PROMISING_FLOOR), protected) if protected else {}
        return passing is not None and not first_broken(protected, passing)

    def _first_few(self, names: list[str], seconds: float = CANARY_SECONDS) -> list[str]:
        spent = accumulate((self._seconds.get(name, 0) for name in names), initial=0.0)
        return [name for name, before in zip(names, spent, strict=False) if before < seconds]

    def _try(self, candidate: Candidate) -> Trial:
        try:
            changes = changes_from(candidate, self._suite.tree).after
        except InputError as error:
            return Trial(message=error.message)
        key = hashlib.sha256(bytes([candidate.blind]))
        for change in changes:
            key.update(change.SerializeToString())
        if key.digest() not in self._trials:
            trial = self._try_warm(self._warm, candidate, changes) if self._warm else None
            self._trials[key.digest()] = trial or self._try_cold(changes, candidate.blind)
        return self._trials[key.digest()]

    def _try_warm(self, warm: WarmRunner, candidate: Candidate, changes: Sequence[FileState]) -> Trial | None:
        if self._startup_only:
            return _fails_to_start(warm, changes)
        swaps = self._planner.plan(candidate.edits)
        affected = self._affected_by(swaps)
        likely = [name for name in self._targets if affected is None or name in affected]
        targets = list(dict.fromkeys(likely + self._targets))
        for floor in (BLIND_FLOOR, PROMISING_FLOOR) if candidate.blind else (CONSIDERED_FLOOR,):
            attempt = Attempt(changes, swaps, floor, candidate.blind)
            results = warm.run(attempt, targets, len(likely)) if targets else {}
            if results is None:
                return None
            trial = self._scorer.on_targets(results)
            timed_out = any(test.outcome == Outcome.OUTCOME_TIMED_OUT for test in results.values())
            if not (timed_out and (trial.progress or trial.fixed)):
                break
        if not (trial.fixed or trial.passed):
            return trial
        covering = self._protection.covering(affected)
        if candidate.blind and not trial.passed:
            covering = self._first_few(covering, PARTIAL_SECONDS)
        return trial if self._protection.check(warm, attempt, covering, trial) else None

    def _affected_by(self, swaps: list[Swap] | None) -> set[str] | None:
        """The tests that run the edited functions, or None if any test might."""
        if swaps is None:
            return None
        affected: set[str] = set()
        for function in (swap.function for swap in swaps):
            if function not in self._covering:
                self._covering[function] = {
                    name
                    for name, test in self._tests.items()
                    if function.path in test.coverage
                    and _overlap(test.coverage[function.path].numbers, function.body_lines)
                }
            # The survey followed passing tests only through code that a failing test ran.
            if self._covering[function].isdisjoint(self._targets):
                return None
            affected |= self._covering[function]
        return affected

    def _try_cold(self, changes: Sequence[FileState], blind: bool) -> Trial:
        floor = PROMISING_FLOOR if blind else CONSIDERED_FLOOR
        limits = {name: 1 + floor + 2 * SLOWDOWN * seconds for name, seconds in self._seconds.items()}
        staged = self._suite_seconds > SHORT_SUITE_SECONDS and not any(
            map(self._scorer.is_group, self._targets)
        )
        # No id selects the tests of a package that cannot be imported.
        selectable = not self._startup_only and not any(
            name.endswith("__init__.py") for name in self._targets
        )
        everything = self._targets + self._protected if self._left_out and selectable else []
        for only in (self._targets, everything) if staged else (everything,):
            report = self._suite.run(changes, RunOptions(only=only, test_seconds=limits, known=self._tests))
            results = {test.id: test for test in report.tests}
            trial = self._scorer.on_targets(results)
            if not results:
                return Trial(message=report.output[-2000:].strip())
            if not (trial.fixed or trial.passed):
                return trial
        if broken := first_broken(self._protected, results):
            mark_regressed(trial, broken)
        return trial


def _overlap(ascending: Sequence[int], lines: range) -> bool:
    return bisect_left(ascending, lines.start) < bisect_left(ascending, lines.stop)


def _fails_to_start(warm: WarmRunner, changes: Sequence[FileState]) -> Trial | None:
    results = warm.run(Attempt(changes, None, PROMISING_FLOOR, blind=False), []) or {}
    failure = results.get("conftest.py")
    return Trial(test=failure.id, message=failure.message) if failure else None
