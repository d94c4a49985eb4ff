"""Finds, in a warm runner, a protected test that a candidate breaks, trying the likeliest first."""

from collections import deque
from collections.abc import Container, Sequence
from dataclasses import replace

from genesis_cluster.core.sandbox.probing import files_of
from genesis_cluster.core.sandbox.scoring import first_broken, mark_regressed
from genesis_cluster.core.sandbox.selection import surveyed
from genesis_cluster.core.sandbox.warm import Attempt, WarmRunner
from genesis_cluster.internal.search_pb2 import Trial
from genesis_cluster.internal.testing_pb2 import Acceptance, TestReport

MOST_BREAKERS = 12
# A test that takes longer than this runs after those that do not.
QUICK_SECONDS = 0.1


class Protection:
    def __init__(self, acceptance: Acceptance, survey: TestReport, protected: Sequence[str]) -> None:
        """`protected` is in the order in which they ran. It is mostly kept, as a test may need another."""
        self._unsurveyed = set(protected).difference(test.id for test in surveyed(acceptance, survey))
        slow = {test.id for test in survey.tests if test.seconds > QUICK_SECONDS}
        near = files_of(acceptance.targets)
        self._protected = sorted(
            protected,
            key=lambda name: (name in self._unsurveyed, name in slow, name.partition("::")[0] not in near),
        )
        self._passes_warm: dict[str, bool] = {}
        self._passes_after: dict[tuple[str, ...], bool] = {}
        self._breakers: deque[str] = deque(maxlen=MOST_BREAKERS)
        """Tests that earlier candidates broke. Wrong edits mostly break the same few."""

    def covering(self, affected: Container[str] | None) -> list[str]:
        """Those that are `affected` or may be, as nothing is known of a test that the survey left out."""
        return [
            name
            for name in self._protected
            if affected is None or name in affected or name in self._unsurveyed
        ]

    def check(self, warm: WarmRunner, attempt: Attempt, covering: Sequence[str], trial: Trial) -> bool:
        """Marks the trial if a test is broken. False if the runner cannot tell."""
        if breakers := list(self._breakers) if len(covering) > MOST_BREAKERS else []:
            results = warm.run(attempt, breakers)
            if results is None:
                return False
            if broken := first_broken(breakers, results):
                plan = tuple(breakers[: breakers.index(broken.id) + 1])
                if plan not in self._passes_after:
                    self._passes_after[plan] = _passes_unpatched(warm, attempt, plan)
                if self._passes_after[plan]:
                    mark_regressed(trial, broken)
                    return True
                self._breakers.remove(broken.id)
        while protected := [name for name in covering if self._passes_warm.get(name, True)]:
            results = warm.run(attempt, protected)
            if results is None:
                return False
            broken = first_broken(protected, results)
            if broken is None:
                break
            # A test that needs others to run first is no fault of the patch, and is left to the evaluator.
            if broken.id not in self._passes_warm:
                plan = tuple(protected[: protected.index(broken.id) + 1])
                self._passes_warm[broken.id] = _passes_unpatched(warm, attempt, plan)
            if self._passes_warm[broken.id]:
                mark_regressed(trial, broken)
                if broken.id not in self._breakers:
                    self._breakers.append(broken.id)
                break
        return True


def _passes_unpatched(warm: WarmRunner, attempt: Attempt, plan: Sequence[str]) -> bool:
    unpatched = replace(attempt, changes=(), swaps=None if attempt.swaps is None else ())
    return first_broken(list(plan), warm.run(unpatched, plan) or {}) is None
