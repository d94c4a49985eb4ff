"""Run the unpatched snapshot, and freeze what a patch must achieve."""

from genesis_cluster.errors import InputError
from genesis_cluster.evaluation import startup
from genesis_cluster.evaluation.flakiness import run_side_by_side, varying
from genesis_cluster.evaluation.frozen import frozen_paths, protected_globs
from genesis_cluster.evaluation.outcomes import FAILING, WHOLE_SUITE
from genesis_cluster.internal.evaluation_pb2 import BaselineRequest
from genesis_cluster.internal.testing_pb2 import Acceptance, Baseline, Outcome, TestReport
from genesis_cluster.sandbox.suite import Suite

# A suite this quick is run four times rather than twice, to catch more flaky tests.
QUICK_SECONDS = 0.6


def take_baseline(suite: Suite, request: BaselineRequest) -> Baseline:
    environment, files = request.workspace.environment, suite.tree.files
    globs = protected_globs(request.protect)
    reports = run_side_by_side(suite, [(), ()])
    report = reports[0]
    frozen = frozen_paths(suite.tree, environment, report, globs)
    if startup.broken_by_the_code(report, files, frozen, environment.root):
        reports = [_as_one_target(each) for each in reports]
        report = reports[0]
    startup.check_started(report, environment)
    startup.check_not_shadowed(report.shadowed)
    startup.check_dependencies(report, files, frozen, request)
    if not report.tests and not request.has_hidden_tests:
        raise InputError(
            "no_tests",
            f"`{environment.test_command}` found no tests\n"
            "Add a test that shows what should change, or name your test command with --test.",
        )
    if report.tests and report.tests[0].id != WHOLE_SUITE and report.seconds < QUICK_SECONDS:
        reports += run_side_by_side(suite, [(), ()])
    flaky = varying(reports)
    steady = [test for test in report.tests if test.id not in flaky]
    acceptance = Acceptance(
        targets=[test.id for test in steady if test.outcome in FAILING],
        protected=[test.id for test in steady if test.outcome == Outcome.OUTCOME_PASSED],
        flaky=sorted(flaky),
        frozen_paths=frozen,
    )
    return Baseline(acceptance=acceptance, report=report, sandbox_runs=len(reports))


def _as_one_target(report: TestReport) -> TestReport:
    whole = TestReport()
    whole.CopyFrom(report)
    del whole.tests[:]
    target = whole.tests.add(id=WHOLE_SUITE, outcome=Outcome.OUTCOME_NOT_COLLECTED)
    target.message = report.output.strip()[-1000:]
    target.traceback.extend(frame for test in report.tests for frame in test.traceback)
    return whole
