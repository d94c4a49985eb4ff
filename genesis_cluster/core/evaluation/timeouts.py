"""Gives a test that was cut short early its full time, since a time-out alone shows nothing."""

from collections.abc import Sequence

from genesis_cluster.core.evaluation.pairs import Pair
from genesis_cluster.core.evaluation.results import Ending, Results, ending_of, selector
from genesis_cluster.core.evaluation.runs import Run, Runs
from genesis_cluster.internal.testing_pb2 import RunOptions, TestResult
from genesis_cluster.v1.workspace_pb2 import FileState

MOST_WAITED_FOR = 3


def wait_longer(
    runs: Runs, pairs: Sequence[Pair], before: Sequence[FileState], after: Sequence[FileState]
) -> None:
    """A search's baseline waits less than a verdict may, and so does a run in which other tests hung."""
    limits = runs.suite.workspace.limits
    patience = max(limits.slow_test_seconds, limits.test_seconds)

    def cut_short(result: TestResult | None) -> bool:
        return (
            result is not None and ending_of(result) is Ending.UNFINISHED and result.seconds < 0.9 * patience
        )

    def again(hurried: Sequence[Pair], changes: Sequence[FileState]) -> list[TestResult | None]:
        if not hurried:
            return []
        names = [pair.id for pair in hurried]
        results = Results(
            runs.one(Run("with more time", changes, RunOptions(only=selector(names), known=names)))
        )
        return [results.answer_for(pair.test) for pair in hurried]

    hurried = [pair for pair in pairs if cut_short(pair.before)][:MOST_WAITED_FOR]
    for pair, result in zip(hurried, again(hurried, before), strict=True):
        pair.before = result or pair.before
    hurried = [pair for pair in pairs if cut_short(pair.after)][:MOST_WAITED_FOR]
    for pair, result in zip(hurried, again(hurried, after), strict=True):
        if result and ending_of(pair.submitted) is Ending.UNFINISHED:
            pair.submitted = result
        pair.after = result or pair.after
