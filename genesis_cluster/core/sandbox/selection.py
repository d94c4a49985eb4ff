"""Which tests a search can afford to run again and again. The evaluator runs them all."""

from collections import Counter
from itertools import accumulate

from genesis_cluster.core.languages.registry import language_of_test
from genesis_cluster.core.sandbox.probe.naming import without_parameters
from genesis_cluster.internal.testing_pb2 import Acceptance, Outcome, Runner, TestReport, TestResult

SLOW_SECONDS = 2.0
# The passing tests that a survey follows may take this long, or this share of the whole run if that is more.
SURVEY_SECONDS = 4.0
SURVEY_SHARE = 1 / 3
# A test in a target's file is this much likelier to say something about the fault.
NEIGHBOUR_WORTH = 10


def is_reported(test: str) -> bool:
    """Whether a language's reporter gives its result, rather than the probe."""
    language = language_of_test(test)
    return bool(language and language.reporter)


def targets_are_reported(acceptance: Acceptance, report: TestReport) -> bool:
    is_mixed = report.runner in (Runner.RUNNER_PYTEST, Runner.RUNNER_UNITTEST)
    return report.runner == Runner.RUNNER_REPORTER or (
        is_mixed and bool(acceptance.targets) and all(map(is_reported, acceptance.targets))
    )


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


def surveyed(acceptance: Acceptance, report: TestReport) -> list[TestResult]:
    """The passing tests whose coverage is taken, in the order in which they ran.

    If not all can be, the quick ones are preferred, and a function's first cases to its later ones.
    """
    slow = too_slow(acceptance, report)
    passing = [
        test for test in report.tests if test.outcome == Outcome.OUTCOME_PASSED and test.id not in slow
    ]
    files = {target.partition("::")[0] for target in acceptance.targets}
    cases: Counter[str] = Counter()
    prices = {}
    for test in passing:
        cases[function := without_parameters(test.id)] += 1
        prices[test.id] = test.seconds * cases[function] / (NEIGHBOUR_WORTH if test.path in files else 1)
    ordered = sorted(passing, key=lambda test: prices[test.id])
    totals = accumulate(test.seconds for test in ordered)
    budget = max(SURVEY_SECONDS, SURVEY_SHARE * report.seconds)
    chosen = {test.id for test, total in zip(ordered, totals, strict=True) if total <= budget}
    return [test for test in passing if test.id in chosen]
