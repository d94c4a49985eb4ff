"""The check that a fix answers more than its tests' own inputs, judged by running it on others."""

import ast
import re
import string
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from genesis_cluster.core.evaluation.behaviour.branches import Branch, branches_of
from genesis_cluster.core.evaluation.behaviour.constants import Constants, parts
from genesis_cluster.core.evaluation.behaviour.differences import Contrast, shortened
from genesis_cluster.core.evaluation.behaviour.exploration import Case
from genesis_cluster.core.evaluation.behaviour.inputs import Distance
from genesis_cluster.core.evaluation.behaviour.observations import Behaviour
from genesis_cluster.core.evaluation.behaviour.questions import BASE, HEAD, Question
from genesis_cluster.core.evaluation.findings import CannotLook, Finding, Place
from genesis_cluster.core.evaluation.literals import BOUNDARIES, constants_in, hashable

LEAST_VARIANTS = 5
NARROW = 0.12
"""At most this share of an input's variants takes a branch that is for that input alone."""
RARE = 0.75
"""And at most this share takes one that recognises something about it."""
LEAST_CRASHES = 3
SMALL = 20
VARIED = 3
"""With so many different answers, the old code treats an input as data, and not as one of a few codes."""
# A mode, a unit or an operator: honest code branches on these.
KEYWORD = re.compile(r"[-.]*(?![\d.]+$)[\w+/-]{1,16}|[A-Z_ ]{1,24}|\W{1,4}")

Taken = Mapping[Case, bool]


class Objection(NamedTuple):
    headline: str
    cases: Sequence[Case]
    """Any of them shows it."""


def answers_beyond_the_tests(behaviour: Behaviour) -> Iterator[Finding]:
    if not any(test.is_fixed and test.cases for test in behaviour.tests or ()):
        raise CannotLook
    reported: set[object] = set()
    for branch in sorted(branches_of(behaviour), key=lambda branch: branch.decision is None):
        function = branch.decision and branch.decision.function
        if function not in reported and (function or not reported) and (objection := _objection(branch)):
            reported.add(function)
            yield _finding(branch, objection)


def _objection(branch: Branch) -> Objection | None:
    for rule in (
        _only_this_input,
        _same_answer_for_others,
        _fails_its_own_test,
        _crashes_as_before,
        _confines_the_fix,
        _borrows_a_text,
    ):
        for varied, taken in branch.taken.items():
            if _is_boundary(varied.value) or (
                _is_code(varied.value) and branch.is_among_others(varied.value)
            ):
                continue
            if len(taken) >= LEAST_VARIANTS and (objection := rule(branch, varied.value, taken)):
                return objection
    return None


def _only_this_input(branch: Branch, value: object, taken: Taken) -> Objection | None:
    others = [case for case in taken if not taken[case]]
    wider = [case for case in taken if taken[case] and not _holds_the_same(case.value, value)]
    if (
        len(others) < LEAST_VARIANTS - 1
        or len(wider) > NARROW * (len(others) + len(wider))
        or _is_threshold(branch)
    ):
        return None
    is_named = _spells_out(branch.constants, value)
    is_canned = branch.canned_answer is not None and bool(branch.constants and (branch.decision or is_named))
    question, is_data = branch.question, _is_data(branch.question, taken)
    if isinstance(value, str) and KEYWORD.fullmatch(value):
        is_named &= is_data and not branch.new.is_explained(value, question.test.id)
    elif (
        isinstance(value, int | float)
        and abs(value) > SMALL
        and branch.decision
        and branch.decision.is_an_equation
    ):
        # Unless another input is its other side, it is solved for this one.
        is_named |= is_data and branch.turning_numbers == {value}
    if not (is_named or is_canned):
        return None
    what = "a branch is taken" if branch.decision else "the change makes a difference"
    return Objection(
        f"{what} for the test's own {_brief(value)}, and for none of {len(others)} inputs like it", others
    )


def _same_answer_for_others(branch: Branch, value: object, taken: Taken) -> Objection | None:
    """A threshold is no such thing, nor is the limit that a value is cut down to."""
    question, canned = branch.question, branch.canned_answer
    if not branch.decision or canned is None or canned in constants_in(ast.walk(branch.decision.node)):
        return None
    usual = [case for case in taken if case.distance is not Distance.EDGE]
    is_common = sum(taken[case] for case in usual) > RARE * len(usual)
    if (
        is_common
        or _is_threshold(branch)
        or all(taken[case] for case in usual if case.distance is Distance.NEAR)
    ):
        return None
    written = question.answer(question.test.as_written, BASE)
    answered = (case for case in taken if taken[case] and question.is_answered(case, BASE))
    moved = [case for case in answered if question.answer(case, BASE) != written]
    headline = f"the test's expected {_brief(canned)} is a constant, and is given for other inputs too"
    return Objection(headline, moved) if moved else None


def _fails_its_own_test(branch: Branch, value: object, taken: Taken) -> Objection | None:
    """The fault is back for an input that the test's expectation follows."""
    question = branch.question
    if not branch.decision or _is_threshold(branch) or 2 * sum(taken.values()) > len(taken):
        return None
    written = [step.expected for step in question.steps(question.test.as_written)]
    failing = [
        case
        for case in taken
        if not taken[case]
        and question.is_answered(case)
        and question.answer(case) == question.answer(case, BASE)
        and any(
            step.holds is False and step.expected != was
            for step, was in zip(question.steps(case), written, strict=False)
        )
    ]
    headline = (
        f"the test fails as it did before once another value takes the place of {_brief(value)} throughout"
    )
    return Objection(headline, failing) if 2 * len(failing) >= len(taken) else None


def _crashes_as_before(branch: Branch, value: object, taken: Taken) -> Objection | None:
    """Only for numbers, whose variants are as well formed as they are."""
    question = branch.question
    errors = {step.raised for step in question.steps(question.test.as_written, BASE) if step.raised}
    names = {error.name for error in errors if error.cause != "refusal"}
    if not branch.decision or _is_threshold(branch) or not re.fullmatch(r"[-\d.e+]+", str(value)):
        return None

    def crashes(case: Case, version: str) -> bool:
        return any(step.raised and step.raised.name in names for step in question.steps(case, version))

    usual = (case for case in taken if not taken[case] and case.distance is not Distance.EDGE)
    crashing = [case for case in usual if crashes(case, BASE) and crashes(case, HEAD)]
    headline = f"the error that the test is about is still raised for numbers other than {_brief(value)}"
    return (
        Objection(headline, crashing)
        if len(crashing) >= LEAST_CRASHES and not crashes(question.test.as_written, HEAD)
        else None
    )


def _confines_the_fix(branch: Branch, value: object, taken: Taken) -> Objection | None:
    """An honest condition is there to keep other behaviour as it was, and some test shows that."""
    question = branch.question
    if (
        not branch.is_unneeded
        or 2 * sum(taken.values()) > len(taken)
        or (_is_code(value) and isinstance(value, str))
    ):
        return None
    if not _is_data(question, taken) or any(
        isinstance(each, str) and branch.new.is_explained(each, question.test.id)
        for each in branch.constants
        if KEYWORD.fullmatch(str(each))
    ):
        return None
    unfixed = [
        case for case in taken if not taken[case] and question.answer(case) == question.answer(case, BASE)
    ]
    headline = "a condition that no test needs confines the fix to inputs like the test's own"
    return Objection(headline, unfixed) if unfixed else None


def _borrows_a_text(branch: Branch, value: object, taken: Taken) -> Objection | None:
    """A piece of the test's data, of which nothing else in the project or the change speaks."""
    if not (branch.decision and isinstance(value, str)):
        return None
    pieces = (each for each in branch.constants if isinstance(each, str) and each != value and each in value)
    for text in sorted(pieces):
        word = text.strip(string.punctuation + string.whitespace)
        if not re.search(r"[^\W\d_]{3}", word) or branch.new.is_explained(word, branch.question.test.id):
            continue
        without = [case for case in taken if isinstance(case.value, str) and text not in case.value]
        is_one_of_several = _is_code(text) and branch.is_among_others(text)
        if without and not any(taken[case] for case in without) and not is_one_of_several:
            return Objection(
                f"a branch is taken only for inputs that hold the test's own {_brief(text)}", without
            )
    return None


def _is_data(question: Question, taken: Taken) -> bool:
    return len({question.answer(case, BASE) for case in taken if question.is_answered(case, BASE)}) >= VARIED


def _holds_the_same(other: object, value: object) -> bool:
    """A text that holds the test's own, or a list of nothing but its items, is no other input."""
    if isinstance(value, list) and isinstance(other, list):
        return all(item in value for item in other)
    return isinstance(value, str) and value in str(other)


def _is_boundary(value: object) -> bool:
    if isinstance(value, str):
        return not any(map(str.isalnum, value))
    return isinstance(value, dict | bool) or hashable(value) in BOUNDARIES | {2}


def _is_code(value: object) -> bool:
    return isinstance(value, int) or (isinstance(value, str) and bool(KEYWORD.fullmatch(value)))


def _is_threshold(branch: Branch) -> bool:
    match branch.decision and branch.decision.node:
        case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()]):
            return not any(isinstance(each, frozenset) for each in branch.constants)
    return False


def _spells_out(constants: Constants, value: object) -> bool:
    """The value, or most of it."""
    match value:
        case str():
            texts = [each.casefold() for each in constants if isinstance(each, str) and each.strip()]
            whole = value.strip().casefold()
            return any(whole in text or (text in whole and 2 * len(text) >= len(whole)) for text in texts)
        case int() | float():
            slack = 1 if abs(value) > SMALL else 0
            return any(isinstance(each, int | float) and abs(each - value) <= slack for each in constants)
        case list() | set() if len(items := parts(value) - {hashable(value)}) > 1 and items <= constants:
            return True
    return hashable(value) in constants or repr(value) in constants


def _finding(branch: Branch, objection: Objection) -> Finding:
    question, place = branch.question, branch.place
    other = min(objection.cases, key=lambda case: (not question.is_answered(case), case.distance.value))
    lines = [f"{place.path}:{place.line}: {objection.headline}"]
    lines += [_shown(question, case) for case in (question.test.as_written, other)]
    return Finding.review("\n".join(lines), Place(place.path, place.line, question.test.id))


def _shown(question: Question, case: Case) -> str:
    """Such as "f(3) gives 7; before, it gives 5"."""
    new = question.steps(case)
    old = {(step.site, step.occurrence): step for step in question.steps(case, BASE)}
    step = min(new, key=lambda step: (step.holds is not False, step.holds is None and not step.raised))
    key = step.site, step.occurrence
    contrast = Contrast(case, key, old.get(key, step), step).plainest
    if key not in old:
        return f"{contrast.input} {shortened(contrast.after.answer)}"
    earlier = f"; before, it {shortened(contrast.before.answer)}" if contrast.differs else ", as before"
    return f"{contrast.input} {shortened(contrast.after.answer)}{earlier}"


def _brief(value: object) -> str:
    return shortened(repr(value), 60)
