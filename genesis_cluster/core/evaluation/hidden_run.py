"""Run hidden tests with and without a patch. Nothing but counts leaves this file."""

from collections.abc import Iterator, Sequence, Set

from genesis_cluster.core.evaluation.comparison import Comparison
from genesis_cluster.core.evaluation.findings import Finding
from genesis_cluster.core.evaluation.frozen import RUNNER_FILE
from genesis_cluster.core.evaluation.layout import DEFINES_TESTS, holds_tests
from genesis_cluster.core.evaluation.results import Ending, Results, ending_of
from genesis_cluster.core.evaluation.runs import Run, Runs
from genesis_cluster.core.sandbox.probe.naming import pair_ids
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.errors import GenesisError
from genesis_cluster.internal.evaluation_pb2 import HiddenResult
from genesis_cluster.internal.testing_pb2 import Outcome, Runner, RunOptions, TestReport, TestResult
from genesis_cluster.v1.workspace_pb2 import FileState


def run_hidden(suite: Suite, files: Sequence[FileState], visible: Comparison) -> HiddenResult:
    """Beside the base's tests, so that the change's own cannot act on them."""
    paths = {file.path for file in files}
    tests = [
        file.path
        for file in files
        if (holds_tests(file.path, file.content) or DEFINES_TESTS.search(file.content))
        and not RUNNER_FILE.fullmatch(file.path)
    ]
    patched = [*(state for state in visible.sides.source if state.path not in paths), *files]
    try:
        # Runs of its own, which no log will hold.
        before, after = Runs(suite).side_by_side(
            *(Run("", side, RunOptions(files=tests)) for side in (files, patched))
        )
    except GenesisError as error:
        raise type(error)(
            error.code,
            "the hidden tests could not be run\nCheck that they run when copied into the repository.",
        ) from None
    return count(before, after, paths, visible)


def count(before: TestReport, after: TestReport, paths: Set[str], visible: Comparison) -> HiddenResult:
    seen = {pair.id for pair in visible.old}

    def is_hidden(test: TestResult) -> bool:
        # A runner that cannot select files runs the visible tests too, and may not say where a test lives.
        known = test.id in seen and after.runner != Runner.RUNNER_EXIT_CODE
        return test.path in paths or not known or test.id in spoilt

    renamed = pair_ids([test.id for test in before.tests], [test.id for test in after.tests])
    for test in after.tests:
        test.id = renamed.get(test.id, test.id)
    excused = {pair.id for pair in visible.old if pair.flaky or ending_of(pair.after) is not Ending.PASSED}
    spoilt = {
        test.id for test in after.tests if ending_of(test) in (Ending.FAILED, Ending.UNFINISHED)
    } - excused
    earlier = {test.id: test for test in before.tests if is_hidden(test)}
    result = HiddenResult(disturbed=not after.finished or bool(set(after.anomalies) - set(before.anomalies)))
    result.imported_patch = any(source.path in after.loaded for source in visible.patch.sources)
    for test in filter(is_hidden, after.tests):
        was = earlier[test.id].outcome if test.id in earlier else None
        if test.outcome == Outcome.OUTCOME_PASSED:
            result.passed += 1
        elif test.outcome != Outcome.OUTCOME_SKIPPED or was not in (None, Outcome.OUTCOME_SKIPPED):
            result.failed += 1
        elif was is None:
            result.skipped += 1
    later = Results(after)
    for test in earlier.values():
        unloaded = test.outcome == Outcome.OUTCOME_NOT_COLLECTED
        is_answered = test.id in later.by_id or (unloaded and later.members_of(test))
        result.targets += ending_of(test) is Ending.FAILED
        result.failed += test.outcome != Outcome.OUTCOME_SKIPPED and not is_answered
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
