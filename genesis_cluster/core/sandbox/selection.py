"""Which tests a search can afford to run again and again. The evaluator runs them all."""

from genesis_cluster.internal.testing_pb2 import Acceptance, Outcome, Runner, TestReport

SLOW_SECONDS = 2.0


def too_slow(acceptance: Acceptance, report: TestReport) -> set[str]:
    """The tests that take long and are not targets, under a runner that can leave tests out."""
    if report.runner not in (Runner.RUNNER_PYTEST, Runner.RUNNER_UNITTEST):
        return set()
    slow = (
        test
        for test in report.tests
        if test.seconds > SLOW_SECONDS or test.outcome == Outcome.OUTCOME_TIMED_OUT
    )
    return {test.id for test in slow}.difference(acceptance.targets)
