"""What the new code does for a fixed test's question, and for which other inputs it does the same."""

import ast
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from genesis_cluster.base.parsing import parse_literal
from genesis_cluster.core.evaluation.behaviour.constants import Constants, NewConstants
from genesis_cluster.core.evaluation.behaviour.exploration import Case, Input
from genesis_cluster.core.evaluation.behaviour.observations import Behaviour
from genesis_cluster.core.evaluation.behaviour.observed_source import Decision
from genesis_cluster.core.evaluation.behaviour.python_file import UNREADABLE
from genesis_cluster.core.evaluation.behaviour.questions import BASE, Question, questions_of
from genesis_cluster.core.evaluation.findings import Place
from genesis_cluster.core.evaluation.literals import BOUNDARIES, constants_in, hashable


@dataclass(frozen=True)
class Branch:
    """One outcome of a new equation, or of a new decision that rests on new constants.

    Without a decision, it stands for answering in another way than the base does.
    """

    question: Question
    decision: Decision | None
    outcome: str
    place: Place
    constants: Constants
    new: NewConstants
    is_unneeded: bool = False
    """The tests also pass if the decision lets more inputs through."""

    @cached_property
    def taken(self) -> dict[Input, dict[Case, bool]]:
        """For each input, the variants that got this far, and whether they took it."""
        return {
            varied: {case: taken for case in cases if (taken := self._is_taken(case)) is not None}
            for varied, cases in self.question.variants.items()
        }

    @property
    def turning_numbers(self) -> set[object]:
        """The inputs that are numbers, and that it depends on."""
        turning = (varied.value for varied, taken in self.taken.items() if not all(taken.values()))
        return {value for value in turning if type(value) in (int, float) and value not in BOUNDARIES}

    @cached_property
    def canned_answer(self) -> Hashable:
        """The answer, if the change spells it out and every variant that takes the branch gets it."""
        question = self.question
        written = question.test.as_written
        taking = (case for cases in self.taken.values() for case, taken in cases.items() if taken)
        if any(
            question.is_answered(case) and question.answer(case) != question.answer(written)
            for case in taking
        ):
            return None
        return next((answer for answer in self.answers if answer in self.new.all), None)

    @cached_property
    def answers(self) -> list[Hashable]:
        """The literal answers that the test as written got from the changed functions, or asserted on."""
        answers = []
        for step in self.question.steps(self.question.test.as_written):
            for text in (step.actual, *(call.result for call in step.calls)):
                with suppress(*UNREADABLE, TypeError):
                    answers.append(hashable(parse_literal(text)))
        return answers

    @property
    def is_a_threshold(self) -> bool:
        match self.decision and self.decision.node:
            case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()]):
                return not any(isinstance(each, frozenset) for each in self.constants)
        return False

    def is_among_others(self, value: object) -> bool:
        """Whether it is one code of several, like a unit: the others are old, or no test uses them."""
        if not self.decision:
            return False
        old, new = (
            {each for each in side if type(each) is type(value)}
            for side in self.new.alternatives(self.decision)
        )
        if not any(
            str(each).casefold() in str(value).casefold() if isinstance(value, str) else each == value
            for each in new
        ):
            return False
        return bool(old - {value}) or 2 * len(new - self.new.in_tests) >= len(new) > 1

    def _is_taken(self, case: Case) -> bool | None:
        question = self.question
        # Another test's input may have a branch, or a row in the table, of its own.
        if hashable(case.value) in self.constants & self.new.in_tests:
            return None
        if not self.decision:
            before = question.answer(case, BASE)
            answers = question.is_answered(case) or not question.is_answered(question.test.as_written)
            return answers and before != question.answer(case) if before else None
        decisions, site = question.decisions(case), self.outcome.partition(" ")[0]
        return self.outcome in decisions if any(each.startswith(f"{site} ") for each in decisions) else None


def branches_of(behaviour: Behaviour) -> Iterator[Branch]:
    new = NewConstants(behaviour.patch, behaviour.source)
    widened = {mutant.widened for mutant in behaviour.mutation.survived} if behaviour.mutation else set()
    fixed = (test for test in behaviour.tests or () if test.is_fixed)
    for question in (question for test in fixed for question in questions_of(test) if question.is_mended):
        elsewhere = set(new.outside_old_tables)
        for outcome in sorted(question.decisions(question.test.as_written)):
            if (decision := behaviour.decision(outcome)) and not decision.handles_errors:
                constants, place = new.of(decision), Place(decision.file.path, decision.line)
                elsewhere -= constants
                if constants or decision.is_an_equation:
                    yield Branch(question, decision, outcome, place, constants, new, decision.node in widened)
        if elsewhere:
            yield Branch(question, None, "", _place_of(elsewhere, behaviour), elsewhere, new)


def _place_of(constants: Constants, behaviour: Behaviour) -> Place:
    for hunk in behaviour.source.hunks:
        if constants & constants_in(hunk.nodes(hunk.new)):
            return Place(hunk.file.path, hunk.line)
    return Place(next(each.path for each in behaviour.patch.changes if not each.is_test), 1)
