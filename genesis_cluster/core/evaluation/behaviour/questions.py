"""Divides a test's run into questions: a call of the changed code, and the assertions on what it gave."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from genesis_cluster.core.evaluation.behaviour.exploration import Case, ExploredTest, Input, StepKey
from genesis_cluster.core.sandbox.explorer import Step

BASE, HEAD = "base", "head"

Answer = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Question:
    test: ExploredTest
    keys: tuple[StepKey, ...]

    def steps(self, case: Case, version: str = HEAD) -> list[Step]:
        """None if the variant did not get this far, or made no sense to the test's own code."""
        run = case.runs.get(version)
        steps = [run.by_key[key] for key in self.keys if key in run.by_key] if run else []
        return (
            []
            if steps and steps[0].raised and steps[0].raised.cause == "test" and not steps[0].calls
            else steps
        )

    def answer(self, case: Case, version: str = HEAD) -> Answer:
        steps = self.steps(case, version)
        return tuple(step.answer for step in steps if (step.site, step.occurrence) not in self.test.unsteady)

    def decisions(self, case: Case) -> set[str]:
        return {decision for step in self.steps(case) for decision in step.decisions}

    def is_answered(self, case: Case, version: str = HEAD) -> bool:
        steps = self.steps(case, version)
        return bool(steps) and not any(step.raised for step in steps)

    def holds(self, case: Case) -> bool:
        return self.is_answered(case) and all(step.holds is not False for step in self.steps(case))

    @property
    def is_mended(self) -> bool:
        return self.answer(self.test.as_written) != self.answer(self.test.as_written, BASE)

    @cached_property
    def variants(self) -> dict[Input, list[Case]]:
        """By input, for those that it depends on."""
        grouped: defaultdict[Input, list[Case]] = defaultdict(list)
        for case in self.test.cases:
            if case.input and self.steps(case):
                grouped[case.input].append(case)
        written = self._all_of(self.test.as_written)
        return {
            each: cases
            for each, cases in grouped.items()
            if any(self._all_of(case) != written for case in cases)
        }

    def _all_of(self, case: Case) -> object:
        return self.answer(case), self.answer(case, BASE), self.decisions(case)


def questions_of(test: ExploredTest) -> Iterator[Question]:
    steps = list(test.as_written.runs[HEAD].by_key.items())
    is_watched = any(step.calls or step.decisions for _, step in steps)
    for start, (key, first) in enumerate(steps):
        if not (first.calls or first.decisions or (not is_watched and first.holds is not None)):
            continue
        keys, asserted = [key], first.holds is not None or bool(first.raised)
        for later_key, later in steps[start + 1 :]:
            if asserted and (later.calls or later.decisions or not is_watched):
                break
            keys.append(later_key)
            asserted |= later.holds is not None
        yield Question(test, tuple(keys))
