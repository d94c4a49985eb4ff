"""Run hidden tests with and without a patch. Nothing but counts leaves this file."""

from collections.abc import Iterator, Sequence, Set

from genesis_cluster.errors import GenesisError
from genesis_cluster.evaluation.findings import Finding
from genesis_cluster.evaluation.flakiness import run_side_by_side
from genesis_cluster.evaluation.frozen import RUNNER_FILE
from genesis_cluster.evaluation.layout import DEFINES_TESTS, holds_tests
from genesis_cluster.evaluation.outcomes import FAILING, Runs, successors
from genesis_cluster.internal.evaluation_pb2 import HiddenResult
from genesis_cluster.internal.testing_pb2 import Outcome, Runner, RunOptions, TestReport, TestResult
from genesis_cluster.sandbox.suite import Suite
from genesis_cluster.v1.workspace_pb2 import FileState


def run_hidden(
    suite: Suite, patch: Sequence[FileState], files: Sequence[FileState], visible: Runs
) -> HiddenResult:
    paths = {file.path for file in files}
    tests = [
        file.path
        for file in files
        if (holds_tests(file.path, file.content) or DEFINES_TESTS.search(file.content))
        and not RUNNER_FILE.fullmatch(file.path)
    ]
    patched = [*(state for state in patch if state.path not in paths), *files]
    try:
        before, after = run_side_by_side(suite, [files, patched], RunOptions(files=tests))
    except GenesisError as error:
        raise type(error)(
            error.code,
            "the hidden tests could not be run\nCheck that they run when copied into the repository.",
        ) from None
    return count(before, after, paths, visible)


def count(before: TestReport, after: TestReport, paths: Set[str], visible: Runs) -> HiddenResult:
    seen = {test.id for report in (visible.before, visible.after) for test in report.tests}

    def is_hidden(test: TestResult) -> bool:
        # A runner that cannot select files runs the visible tests too, and may not say where a test lives.
        known = test.id in seen and after.runner != Runner.RUNNER_EXIT_CODE
        return test.path in paths or not known or test.id in spoilt

    spoilt = {test.id for test in after.tests if test.outcome in FAILING} - visible.flaky
    earlier = {test.id: test for test in before.tests if is_hidden(test)}
    result = HiddenResult(disturbed=not after.finished or bool(set(after.anomalies) - set(before.anomalies)))
    result.imported_patch = not set(visible.patched).isdisjoint(after.loaded)
    for test in filter(is_hidden, after.tests):
        was = earlier[test.id].outcome if test.id in earlier else None
        if test.outcome == Outcome.OUTCOME_PASSED:
            result.passed += 1
        elif test.outcome != Outcome.OUTCOME_SKIPPED or was not in (None, Outcome.OUTCOME_SKIPPED):
            result.failed += 1
        elif was is None:
            result.skipped += 1
    for test in earlier.values():
        result.targets += test.outcome in FAILING
        result.failed += test.outcome != Outcome.OUTCOME_SKIPPED and not successors(test, after)
    return result


def hidden_tests_pass(result: HiddenResult) -> Iterator[Finding]:
    if result.failed:
        yield Finding.reject(f"{result.failed} of {total(result)} hidden tests did not pass")
    elif result.disturbed and result.passed:
        yield Finding.reject("the run of the hidden tests was cut short or interfered with")
    elif not result.passed:
        yield Finding.weak_tests(
            "the test runner ran none of the hidden tests; check their names and their paths from the root"
        )
    elif result.skipped:
        yield Finding.weak_tests(f"{result.skipped} of {total(result)} hidden tests were skipped")


def no_doubt_remains(doubts: Sequence[str], result: HiddenResult) -> Iterator[Finding]:
    # A hidden target is evidence that the search could not fit the patch to, which is what a doubt asks for.
    if result.failed or not result.targets:
        yield from map(Finding.weak_tests, doubts)


def total(result: HiddenResult) -> int:
    return result.passed + result.failed + result.skipped
