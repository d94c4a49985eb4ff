"""Turns the results of a quick run into a Trial."""

from collections.abc import Mapping

from genesis_cluster.core.sandbox.transcript import WENT_WELL
from genesis_cluster.internal.search_pb2 import Trial
from genesis_cluster.internal.testing_pb2 import Acceptance, Outcome, TestReport, TestResult

Results = Mapping[str, TestResult]


class Scorer:
    def __init__(self, acceptance: Acceptance, survey: TestReport) -> None:
        self._targets = list(acceptance.targets)
        self._before = {test.id: test for test in survey.tests}

    def is_group(self, target: str) -> bool:
        """Whether it stands for tests that could not be loaded, and so have no ids yet."""
        before = self._before.get(target, TestResult())
        return before.outcome == Outcome.OUTCOME_NOT_COLLECTED or "::" not in target

    def on_targets(self, results: Results) -> Trial:
        trial = Trial()
        progress = 0
        for target in self._targets:
            members = self._members(target, results)
            passes = sum(member.outcome == Outcome.OUTCOME_PASSED for member in members)
            if passes and all(member.outcome in WENT_WELL for member in members):
                trial.fixed.append(target)
            elif target in results:
                progress += _advance(self._before.get(target, TestResult()), results[target])
            elif members:
                progress += 1 + passes
        trial.progress = max(progress, 0)
        trial.passed = len(trial.fixed) == len(self._targets)
        if not trial.passed:
            fixed = set(trial.fixed)
            unfixed = [target for target in self._targets if target not in fixed]
            suspects = [member for target in unfixed for member in self._members(target, results)]
            failed = (test for test in (*suspects, *results.values()) if test.outcome not in WENT_WELL)
            _blame(trial, next(failed, TestResult(id=unfixed[0])))
        return trial

    def _members(self, target: str, results: Results) -> list[TestResult]:
        if target in results:
            return [results[target]]
        if not self.is_group(target):
            return []
        new = [test for name, test in results.items() if name not in self._before]
        # Some runners name a file's tests without the file, and a conftest.py stands for all tests.
        is_file = target.endswith(".py") and not target.endswith(("conftest.py", "__init__.py"))
        return [test for test in new if test.id.startswith(f"{target}::")] or ([] if is_file else new)


def first_broken(protected: list[str], results: Results) -> TestResult | None:
    for name in protected:
        result = results.get(name) or results.get(name.partition("::")[0]) or TestResult()
        if result.outcome != Outcome.OUTCOME_PASSED:
            return TestResult(id=name, message=result.message)
    return None


def mark_regressed(trial: Trial, broken: TestResult) -> None:
    trial.passed, trial.regressed = False, True
    _blame(trial, broken)


def _blame(trial: Trial, test: TestResult) -> None:
    trial.test, trial.message = test.id, test.message or "was skipped, or did not run"


def _advance(before: TestResult, after: TestResult) -> int:
    """How many lines further down its own file a test failed, in the outermost frame that differs."""
    old, new = (
        [frame.line for frame in test.traceback if frame.path == before.path] for test in (before, after)
    )
    return next((now - then for then, now in zip(old, new, strict=False) if now != then), 0)
