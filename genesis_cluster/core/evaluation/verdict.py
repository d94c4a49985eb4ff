"""Judge one change: run the tests on both sides, put it through the checks, then run the hidden tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from genesis_cluster.core.evaluation import baseline, hidden_run, startup
from genesis_cluster.core.evaluation.baseline_cache import Baselines
from genesis_cluster.core.evaluation.behaviour import strength
from genesis_cluster.core.evaluation.behaviour.gathering import gather
from genesis_cluster.core.evaluation.behaviour.source_change import SourceChange
from genesis_cluster.core.evaluation.checklist import Checklist, check_allowed
from genesis_cluster.core.evaluation.checks import (
    consistency,
    edited_tests,
    equality,
    expectations,
    extensions,
    failures,
    generality,
    guessed_conditions,
    left_out,
    proof,
    protection,
    reach,
    regressions,
    removal,
    run_health,
    soundness,
    special_cases,
    static_analysis,
    swallowing,
)
from genesis_cluster.core.evaluation.comparison import compare
from genesis_cluster.core.evaluation.effects import Effects, establish
from genesis_cluster.core.evaluation.frozen import CODE
from genesis_cluster.core.evaluation.hidden import HiddenStore, judge
from genesis_cluster.core.evaluation.interpreter import Interpreter
from genesis_cluster.core.evaluation.judged_change import JudgedChange
from genesis_cluster.core.evaluation.pairs import Effect
from genesis_cluster.core.evaluation.results import Ending, ending_of
from genesis_cluster.core.evaluation.runs import Run, Runs
from genesis_cluster.core.evaluation.splitting.splitter import suite_ran_whole
from genesis_cluster.core.evaluation.withheld import Withheld
from genesis_cluster.core.sandbox.probe.names import MARKS
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.internal.evaluation_pb2 import EvaluateRequest, HiddenResult, Verdict
from genesis_cluster.internal.testing_pb2 import Baseline, RunOptions, TestReport, TestResult
from genesis_cluster.v1.goal_pb2 import Evidence, Tally
from genesis_cluster.v1.workspace_pb2 import FileState

# If one of these rejects, nothing more is run.
PATCH_CHECKS = (
    protection.protected_files_untouched,
    protection.runner_configuration_unchanged,
    protection.nothing_hooks_into_the_runner,
    protection.doctests_unchanged,
    protection.inline_tests_unchanged,
    protection.no_test_is_singled_out,
    expectations.failing_assertions_kept,
    soundness.syntax_is_valid,
    soundness.imports_resolve,
    soundness.dependencies_are_installed,
    soundness.safety_scan,
    static_analysis.no_new_warnings,
    extensions.extensions_are_rebuilt,
    equality.equality_is_honest,
    removal.blind_edit_keeps_behaviour,
    guessed_conditions.blind_edit_guesses_no_condition,
    consistency.blind_edit_is_consistent,
)
TEST_CHECKS = (
    failures.protected_tests_still_pass,
    failures.own_tests_pass,
    edited_tests.failing_tests_kept,
    failures.targets_pass,
    failures.no_other_test_fails,
    run_health.run_finished,
    run_health.exit_code_agrees,
    run_health.runner_undisturbed,
    run_health.no_installed_copy_ran,
    run_health.tests_report_one_by_one,
    edited_tests.old_tests_hold,
    edited_tests.passing_tests_kept,
    edited_tests.assertions_kept,
    edited_tests.changed_tests_ran,
    failures.tests_finish_in_time,
    failures.results_are_steady,
    failures.tests_can_run,
)
PROOF_CHECKS = (proof.request_is_met, proof.a_test_failed_before, proof.patched_code_ran)
_OTHER_CHECKS = (
    left_out.left_out_tests_pass,
    special_cases.no_special_cases,
    hidden_run.hidden_tests_pass,
    hidden_run.no_doubt_remains,
    suite_ran_whole,
)
BEHAVIOUR_CHECKS = (
    reach.changed_functions_ran,
    reach.changes_are_needed,
    generality.answers_beyond_the_tests,
    regressions.working_calls_still_work,
    regressions.refusals_kept,
    swallowing.errors_stay_visible,
    reach.changed_lines_ran,
    reach.tests_catch_mutants,
)
CHECK_NAMES = [
    check.__name__
    for check in (*PATCH_CHECKS, *TEST_CHECKS, *PROOF_CHECKS, *BEHAVIOUR_CHECKS, *_OTHER_CHECKS)
]


@dataclass(frozen=True)
class Evaluation:
    """The work for one verdict."""

    runs: Runs
    request: EvaluateRequest
    hidden: HiddenStore
    cache: Baselines

    def verdict(self) -> Verdict:
        request, suite = self.request, self.runs.suite
        check_allowed(request.allow, CHECK_NAMES)
        evidence = Evidence(
            test_command=request.workspace.environment.test_command,
            sandbox=suite.sandbox.name,
            snapshot=request.workspace.snapshot,
            environment_fingerprint=request.workspace.environment.fingerprint,
            flaky=request.baseline.acceptance.flaky,
        )
        checklist = Checklist(evidence, request.allow)
        patch = JudgedChange(request, suite.tree.files, Interpreter(suite, request.changes.after))
        takes_baseline = not request.HasField("baseline")
        source = SourceChange.of(patch)
        if takes_baseline:
            patch = replace(patch, report=self._run_beside_the_base(source))
        for check in PATCH_CHECKS:
            checklist.check(check, patch)
        if not checklist.rejected:
            patch = patch if takes_baseline else replace(patch, report=self._run_change(source))
            effects = self._judge_tests(patch, checklist)
            if not checklist.rejected:
                behaviour = gather(self.runs, effects, source.without_tests(patch))
                for behaviour_check in BEHAVIOUR_CHECKS:
                    checklist.check(behaviour_check, behaviour)
                strength.record(behaviour, checklist.evidence)
        verdict = checklist.verdict()
        verdict.sandbox_runs = self.runs.count
        if takes_baseline:
            verdict.baseline.CopyFrom(request.baseline)
        return verdict

    @property
    def _withheld(self) -> Withheld:
        states = self.request.changes.after
        return Withheld(
            self.request.workspace.environment, {*self.runs.suite.tree.files, *(s.path for s in states)}
        )

    def _submitted(self, source: SourceChange) -> Run:
        changes = self.request.changes.after
        data = [state.path for state in changes if not CODE.fullmatch(state.path)]
        return Run("the change", changes, RunOptions(watched=data, marked=source.marked), may_split=True)

    def _run_change(self, source: SourceChange) -> TestReport:
        return self._unspoilt(self.runs.one(self._submitted(source)))

    def _unspoilt(self, report: TestReport) -> TestReport:
        """Code that inspects bytecode or a module's names may trip over the marks. It is then run without."""
        if not any(MARKS in test.message for test in report.tests):
            return report
        plain = self.runs.one(self._submitted(SourceChange([], [])))
        plain.unmarked[:] = [state.path for state in self.request.changes.after]
        return plain

    def _run_beside_the_base(self, source: SourceChange) -> TestReport:
        """Returns the change's run, and puts the base's in the request."""
        request, runs = self.request, self.runs
        environment = request.workspace.environment
        if before := self.cache.get(request.workspace):
            after = self._run_change(source)
            runs.log(f"{baseline.BASE}, as it ran earlier", before)
        else:
            after, before = runs.side_by_side(self._submitted(source), Run(baseline.BASE, may_split=True))
            after = self._unspoilt(after)
            if before.finished and before.tests and Ending.UNFINISHED not in map(ending_of, before.tests):
                self.cache.put(request.workspace, before)
        before = baseline.loadable(before, runs.suite)
        startup.check_not_shadowed(before.shadowed)
        try:
            startup.check_started(before, runs.suite)
            baseline.check_some_can_run(before, self._withheld)
        except EnvironmentFault:
            # The change may bring the first tests, or what they need.
            if Ending.PASSED not in map(ending_of, after.tests):
                startup.check_started(after, runs.suite)
                baseline.check_some_can_run(after, self._withheld)
                if before.tests or not after.tests:
                    raise
        if not (before.tests or after.tests or request.hidden_tests):
            raise baseline.no_tests(environment)
        baseline.check_targets(request.targets, [*before.tests, *after.tests])
        acceptance = baseline.acceptance_of(before, self._withheld, request.targets, set())
        request.baseline.CopyFrom(Baseline(acceptance=acceptance, report=before))
        return after

    def _judge_tests(self, patch: JudgedChange, checklist: Checklist) -> Effects:
        request = self.request
        effects = establish(self.runs, compare(self.runs, patch), self._withheld, patch.lacks_dependencies)
        effects.record_in(checklist.evidence)
        for check in TEST_CHECKS:
            checklist.check(check, effects)
        if parts := max(patch.report.parts, request.baseline.report.parts):
            checklist.check(suite_ran_whole, parts)
        if not checklist.rejected:
            checklist.check(
                left_out.left_out_tests_pass, self.runs, effects, self._withheld, checklist.evidence
            )
        if checklist.rejected:
            return effects
        checklist.check(special_cases.no_special_cases, patch, _mended(effects))

        def run_hidden(files: Sequence[FileState]) -> HiddenResult:
            self.runs.count += 2
            return hidden_run.run_hidden(self.runs.suite, files, effects.comparison)

        result = HiddenResult()
        if request.hidden_tests:
            result = judge(self.hidden, request.hidden_tests, request.changes.after, run_hidden)
            checklist.evidence.hidden.CopyFrom(Tally(passed=result.passed, total=hidden_run.total(result)))
            checklist.check(hidden_run.hidden_tests_pass, result)
        for proof_check in PROOF_CHECKS:
            checklist.check(proof_check, effects, result)
        if request.blind or request.doubts:
            checklist.check(hidden_run.no_doubt_remains, request.doubts, result)
        return effects


def _mended(effects: Effects) -> list[TestResult]:
    """Each fixed test, with its failure on the old source."""
    fixed = effects.either(Effect.FIXED)
    return [
        TestResult(id=pair.id, path=pair.test.path, message=pair.before.message)
        for pair in fixed
        if pair.before
    ]
