"""Run the unchanged snapshot, and work out what a repair must achieve."""

from collections.abc import Sequence

from genesis_cluster.core.evaluation import startup
from genesis_cluster.core.evaluation.findings import listed
from genesis_cluster.core.evaluation.flakiness import varying, varying_when_repeated
from genesis_cluster.core.evaluation.frozen import frozen_paths, protected_globs
from genesis_cluster.core.evaluation.results import Ending, ending_of, holds, is_pattern, whole_suite_failure
from genesis_cluster.core.evaluation.runs import Run, Runs
from genesis_cluster.core.evaluation.splitting.splitter import Splitter
from genesis_cluster.core.evaluation.withheld import Withheld
from genesis_cluster.core.languages.registry import function_of, is_named
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.internal.evaluation_pb2 import BaselineRequest
from genesis_cluster.internal.testing_pb2 import Acceptance, Baseline, Outcome, TestReport, TestResult
from genesis_cluster.v1.workspace_pb2 import Environment

BASE = "the base"


def take_baseline(suite: Suite, request: BaselineRequest, splitter: Splitter | None = None) -> Baseline:
    """For a search, which cannot afford to chase a flaky test: the suite runs twice, and failures again."""
    runs, run = Runs(suite, splitter), Run(BASE, may_split=True)
    report, second = (loadable(each, suite) for each in runs.side_by_side(run, run))
    environment = request.workspace.environment
    withheld = Withheld(environment, suite.tree.files, request.intent)
    startup.check_started(report, suite)
    startup.check_not_shadowed(report.shadowed)
    check_some_can_run(report, withheld)
    if not report.tests and not request.has_hidden_tests:
        raise no_tests(environment)
    check_targets(request.targets, report.tests)
    flaky = varying(report, second)
    failing = [test for test in report.tests if ending_of(test) is Ending.FAILED and test.id not in flaky]
    flaky |= varying_when_repeated(runs, report, failing)
    acceptance = acceptance_of(report, withheld, request.targets, flaky)
    acceptance.frozen_paths[:] = frozen_paths(
        suite.tree, environment, report, protected_globs(request.protect)
    )
    return Baseline(acceptance=acceptance, report=report, sandbox_runs=runs.count)


def loadable(report: TestReport, suite: Suite) -> TestReport:
    """If the repository's own code kept the runner from loading any test, one result stands for them all."""
    environment = suite.workspace.environment
    if startup.CONFTEST_FAILED not in report.output:
        return report
    frozen = frozen_paths(suite.tree, environment, report, protected_globs(()))
    if not startup.broken_by_the_code(report, suite.tree.files, frozen, environment.root):
        return report
    whole = TestReport.FromString(report.SerializeToString())
    del whole.tests[:]
    whole.tests.append(whole_suite_failure(report))
    return whole


def acceptance_of(
    report: TestReport, withheld: Withheld, named: Sequence[str], flaky: set[str]
) -> Acceptance:
    acceptance = Acceptance(flaky=sorted(flaky))
    spinning = []
    for test in report.tests:
        ending = Ending.SKIPPED if test.id in flaky else ending_of(test)
        if ending is Ending.PASSED:
            acceptance.protected.append(test.id)
        elif ending is not Ending.SKIPPED and is_target(test, named):
            acceptance.targets.append(test.id)
        elif ending is Ending.UNFINISHED:
            acceptance.unfinished.append(test.id)
            spinning += [test.id] if test.busy else []
        elif ending is Ending.FAILED and (cure := withheld.cure(test)):
            acceptance.cannot_run[test.id] = cure
        elif ending is Ending.FAILED and not named:
            acceptance.targets.append(test.id)
    if not acceptance.targets and not named:
        # They may only be slow. The verdict waits longer for them, and says so if they are.
        acceptance.targets.extend(spinning)
    return acceptance


def is_target(test: TestResult, named: Sequence[str]) -> bool:
    """Whether the user named the test, or one in this file that could not be loaded."""
    unloaded = test.outcome == Outcome.OUTCOME_NOT_COLLECTED
    inner_names = {*function_of(test.id).split("::")[1:], test.id.partition("::")[2]}
    return (
        is_named(test.id, named)
        or not inner_names.isdisjoint(named)
        or (unloaded and any(holds(test, TestResult(id=name)) for name in named))
        # Which tests a package has is not known until it compiles.
        or (is_pattern(test.id) and any("::" not in name for name in named))
    )


def check_targets(named: Sequence[str], tests: Sequence[TestResult]) -> None:
    for name in named:
        if not any(is_target(test, [name]) for test in tests):
            word = name.rpartition("::")[2]
            failing = [test.id for test in tests if ending_of(test) is Ending.FAILED]
            near = [test.id for test in tests if word and word in test.id] or failing
            advice = f"Did you mean {listed(set(near))}?" if near else "Give an id such as path::test_name."
            raise InputError("unknown_target", f"the target {name[:200]!r} names no test\n{advice}")


def check_some_can_run(report: TestReport, withheld: Withheld) -> None:
    tests = [test for test in report.tests if ending_of(test) is not Ending.SKIPPED]
    if not tests or not all(ending_of(test) is Ending.FAILED and withheld.cure(test) for test in tests):
        return
    if modules := set(filter(None, map(withheld.missing_module, tests))):
        raise startup.missing_modules(modules, withheld.environment)
    raise EnvironmentFault(
        "tests_cannot_start",
        f"no test can run in the sandbox\nAs for {tests[0].id}, {withheld.cure(tests[0]).rstrip('.')}.",
    )


def no_tests(environment: Environment) -> InputError:
    return InputError(
        "no_tests",
        f"`{environment.test_command}` found no tests\n"
        "Add a test that shows what should change, or name your test command with --test.",
    )
