"""Where two versions of the source answer a variant of a test in different ways."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from genesis_cluster.base.parsing import parse_literal
from genesis_cluster.core.evaluation.behaviour.exploration import Case, ExploredTest, StepKey
from genesis_cluster.core.evaluation.behaviour.python_file import UNREADABLE
from genesis_cluster.core.evaluation.behaviour.texts import MOST_SHOWN, abridged, shortened
from genesis_cluster.core.sandbox.explorer import Call, Step

ACCIDENTS = {"AttributeError", "IndexError", "NameError", "RecursionError", "TypeError", "UnboundLocalError"}
"""Unlike a ValueError or a KeyError, these are seldom the right response to an input."""
CRASHES = ACCIDENTS | {"StopIteration", "ZeroDivisionError"}
"""Nor are these, to one that had an answer."""


@dataclass(frozen=True)
class Contrast:
    """One statement of a variant, or one call that it made, on both versions."""

    case: Case
    key: StepKey
    before: Step | Call
    after: Step | Call

    @property
    def differs(self) -> bool:
        return self.before.answer != self.after.answer

    @property
    def is_unequal(self) -> bool:
        """Whether `==` would tell the answers apart, as it does not 2 from 2.0."""
        with suppress(*UNREADABLE, TypeError):
            old, new = (
                parse_literal(side.answer.removeprefix("gives ")) for side in (self.before, self.after)
            )
            return bool(old != new)
        return self.differs

    @property
    def is_as_written(self) -> bool:
        """Whether the test gets these very answers without the variant, which then explains nothing."""
        steps = (run.by_key.get(self.key) for run in self.case.test.as_written.runs.values())
        return {self.before.answer, self.after.answer} <= {step.answer for step in steps if step}

    @property
    def input(self) -> str:
        if isinstance(self.after, Call):
            return shortened(f"{self.after.function}({self.after.arguments})")
        statement = shortened(self.case.test.statements[self.key[0]].text)
        return f"`{statement}` {self.case.departure}" if self.case.input else f"`{statement}`"

    @property
    def answers(self) -> tuple[str, str]:
        """Before and after, cut down to where they differ."""
        (verb, old), (other, new) = (side.answer.partition(" ")[::2] for side in (self.before, self.after))
        old, new = abridged(old, new, MOST_SHOWN) if old != new else (shortened(old), shortened(new))
        return f"{verb} {old}".rstrip(), f"{other} {new}".rstrip()

    @property
    def shown(self) -> str:
        before, after = self.answers
        return f"input:  {self.input}\nbefore: {before}\nafter:  {after}"

    @property
    def plainest(self) -> "Contrast":
        """The call within a statement that shows the same, if that is shorter to read."""
        written = self.case.test.as_written.runs.values() if self.case.input else ()
        unvaried = {call[:2] for run in written for step in run.by_key.values() for call in step.calls}
        calls = (
            each for each in _calls(self) if each.differs == self.differs and each.after[:2] not in unvaried
        )
        readable = [each for each in calls if "…" not in each.input and "generator(" not in each.input]
        return min([*readable[:1], self], key=lambda each: len(each.input))


def contrasts(tests: Iterable[ExploredTest], before: str, after: str) -> Iterator[Contrast]:
    """Of each steady statement that both versions reached, and that the variant has a part in."""
    for test in tests:
        was, now = test.steps(test.as_written, before), test.steps(test.as_written, after)
        for case in (test.as_written, *test.cases):
            old, new = test.steps(case, before), test.steps(case, after)
            for key in (key for key in new if key in old):
                if not (
                    case.input
                    and test.repeats(old[key], was.get(key))
                    and test.repeats(new[key], now.get(key))
                ):
                    yield Contrast(case, key, old[key], new[key])


def with_calls(statements: Iterable[Contrast]) -> Iterator[Contrast]:
    """Also those of the changed functions' calls, whose errors a caller may have caught."""
    for contrast in statements:
        yield contrast
        yield from _calls(contrast)


def breaks_a_property(contrast: Contrast, before: str) -> bool:
    """Whether an assertion that follows the input, such as a round trip, held and no longer does."""
    old, new = contrast.before, contrast.after
    written = contrast.case.test.steps(contrast.case.test.as_written, before).get(contrast.key)
    if not (isinstance(old, Step) and isinstance(new, Step) and written):
        return False
    return (
        bool(written.holds and old.holds)
        and new.holds is False
        and old.actual != written.actual
        and old.expected != written.expected
    )


def clearest(found: Iterable[Contrast]) -> Contrast:
    return min(
        found, key=lambda each: (each.case.distance.value, len(each.plainest.input), each.plainest.input)
    )


def _calls(contrast: Contrast) -> Iterator[Contrast]:
    if (
        isinstance(contrast.before, Step)
        and isinstance(contrast.after, Step)
        and contrast.case.test.steady_calls
    ):
        # Arguments are described only in part, so calls are matched while they come in the same order.
        for old, new in zip(contrast.before.calls, contrast.after.calls, strict=False):
            if (old.function, old.arguments) != (new.function, new.arguments):
                return
            yield Contrast(contrast.case, contrast.key, old, new)
