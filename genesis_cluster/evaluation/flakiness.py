"""Telling a test that varies by itself from one that a patch changed."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from genesis_cluster.evaluation.outcomes import FAILING, PYTHON_RUNNERS, Runs
from genesis_cluster.internal.testing_pb2 import Outcome, RunOptions, TestReport
from genesis_cluster.sandbox.suite import Suite
from genesis_cluster.v1.workspace_pb2 import FileState

MOST_SUSPECTS = 3
SUSPECT_SECONDS = 0.5
RERUNS = 4


def run_side_by_side(
    suite: Suite, variants: Sequence[Sequence[FileState]], options: RunOptions | None = None
) -> list[TestReport]:
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda changes: suite.run(changes, options), variants))


def varying(reports: Sequence[TestReport]) -> set[str]:
    """Tests that are missing from some reports, or whose outcomes differ. All ways to fail count as one."""
    outcomes: defaultdict[str, list[int]] = defaultdict(list)
    for report in reports:
        for test in report.tests:
            outcomes[test.id].append(Outcome.OUTCOME_FAILED if test.outcome in FAILING else test.outcome)
    return {name for name, seen in outcomes.items() if len(seen) < len(reports) or len(set(seen)) > 1}


def suspects(runs: Runs) -> list[str]:
    """The tests that spoil a run, if they are few and quick enough to look at again."""
    spoilers = [test for test in runs.after.tests if test.id in runs.failed - runs.flaky]
    worthwhile = (
        runs.after.runner in PYTHON_RUNNERS
        and len(spoilers) <= MOST_SUSPECTS
        and all(test.outcome == Outcome.OUTCOME_FAILED for test in spoilers)
        and sum(test.seconds for test in spoilers) <= SUSPECT_SECONDS
        and (runs.fixed or not runs.targets)
    )
    return [test.id for test in spoilers] if worthwhile else []


def flaky_among(suite: Suite, tests: Sequence[str]) -> set[str]:
    # Only these reruns are compared: a test that needs its neighbours fails in all, and is not excused.
    return varying(run_side_by_side(suite, [()] * RERUNS, RunOptions(only=tests))) & set(tests)
