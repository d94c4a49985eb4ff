"""The check that a fix answers more than its tests' own inputs, judged by running it on others."""

import ast
import re
import string
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from genesis_cluster.core.evaluation.behaviour.branches import Branch, branches_of
from genesis_cluster.core.evaluation.behaviour.differences import Contrast
from genesis_cluster.core.evaluation.behaviour.exploration import Case
from genesis_cluster.core.evaluation.behaviour.inputs import Distance
from genesis_cluster.core.evaluation.behaviour.observations import Behaviour
from genesis_cluster.core.evaluation.behaviour.questions import BASE, HEAD, Question
from genesis_cluster.core.evaluation.behaviour.samples import LEAST_VARIANTS, Sample, is_word, samples_of
from genesis_cluster.core.evaluation.behaviour.texts import shortened
from genesis_cluster.core.evaluation.findings import CannotLook, Finding, Place
from genesis_cluster.core.evaluation.literals import constants_in, hashable

COMMON = 0.75
"""A branch that more of the variants take handles a kind of input, and recognises none."""
LEAST_CRASHES = 3


class Objection(NamedTuple):
    headline: str
    cases: Sequence[Case]
    """Any of them shows it. With none, there is no objection."""
    is_weak: bool = False


def answers_beyond_the_tests(behaviour: Behaviour) -> Iterator[Finding]:
    """One finding for each function, and one on the change as a whole only if there is no other."""
    if not any(test.is_fixed and len(test.cases) >= LEAST_VARIANTS for test in behaviour.tests or ()):
        raise CannotLook
    found: dict[object, list[tuple[Branch, Objection]]] = {}
    for branch in branches_of(behaviour):
        samples = [sample for sample in samples_of(branch) if len(sample.taken) >= LEAST_VARIANTS]
        objections = (rule(sample) for rule in RULES for sample in samples)
        if objection := next((each for each in objections if each and each.cases), None):
            found.setdefault(branch.decision and branch.decision.function, []).append((branch, objection))
    gravest = {
        owner: min(objections, key=lambda each: each[1].is_weak) for owner, objections in found.items()
    }
    if any(owner and not objection.is_weak for owner, (_, objection) in gravest.items()):
        gravest.pop(None, None)
    yield from (_finding(*each) for each in gravest.values())


def _only_this_input(sample: Sample) -> Objection | None:
    branch = sample.branch
    if not sample.is_narrow or branch.is_a_threshold:
        return None
    if is_word(sample.value):
        # A new keyword is spelled out too. But the old code does not use it as data, or somebody explains it.
        is_explained = branch.new.is_explained(str(sample.value), branch.question.test.id)
        is_recognised = sample.is_spelled_out and sample.is_data and not is_explained
    else:
        is_recognised = sample.is_spelled_out or (sample.is_solved_for and sample.is_data)
    is_canned = branch.canned_answer is not None and bool(
        branch.constants if branch.decision else sample.is_spelled_out
    )
    what = "a branch is taken" if branch.decision else "the change makes a difference"
    headline = (
        f"{what} for the test's own {_brief(sample.value)}, and not for {len(sample.others)} inputs like it"
    )
    return Objection(headline, sample.others) if is_recognised or is_canned else None


def _stores_the_answer(sample: Sample) -> Objection | None:
    """Outside any new decision, as when a cache is filled beforehand. Other answers may be built on it."""
    branch = sample.branch
    answers = [each for each in branch.answers if each in branch.constants and each != hashable(sample.value)]
    if branch.decision or not (
        answers and sample.is_spelled_out and branch.new.lie_together(hashable(sample.value), answers[0])
    ):
        return None
    headline = (
        f"the change stores the test's own {_brief(sample.value)} beside its expected {_brief(answers[0])}"
    )
    return Objection(headline, sample.others)


def _same_answer_for_others(sample: Sample) -> Objection | None:
    """A threshold is no such thing, nor is the limit that a value is cut down to."""
    branch, question, canned = sample.branch, sample.branch.question, sample.branch.canned_answer
    if (
        not branch.decision
        or branch.is_a_threshold
        or canned in {None, *constants_in(ast.walk(branch.decision.node))}
    ):
        return None
    usual = [taken for case, taken in sample.taken.items() if case.distance is not Distance.EDGE]
    if sum(usual) > COMMON * len(usual) or not any(case.distance is Distance.NEAR for case in sample.others):
        return None
    written = question.answer(question.test.as_written, BASE)
    answered = (case for case in sample.taking if question.is_answered(case, BASE))
    headline = f"the test's expected {_brief(canned)} is a constant, and is given for other inputs too"
    return Objection(headline, [case for case in answered if question.answer(case, BASE) != written])


def _fails_its_own_test(sample: Sample) -> Objection | None:
    """The fault is back for an input that the test's expectation follows."""
    branch, question = sample.branch, sample.branch.question
    written = [step.expected for step in question.steps(question.test.as_written)]

    def fails(case: Case) -> bool:
        steps = zip(question.steps(case), written, strict=False)
        return question.is_answered(case) and any(
            step.holds is False and step.expected != was for step, was in steps
        )

    failing = [case for case in _unfixed(sample) if fails(case)]
    if not branch.decision or branch.is_a_threshold or 2 * len(failing) < len(sample.taken):
        return None
    return Objection(
        f"the test fails as it did before once {_brief(sample.value)} is another value throughout", failing
    )


def _crashes_as_before(sample: Sample) -> Objection | None:
    """Only for numbers, whose variants are as well formed as they are."""
    branch, question = sample.branch, sample.branch.question
    if not branch.decision or branch.is_a_threshold or not re.fullmatch(r"[-\d.e+]+", str(sample.value)):
        return None

    def errors(case: Case, version: str) -> set[str]:
        raised = (step.raised for step in question.steps(case, version) if step.raised)
        return {error.name for error in raised if error.cause != "refusal"}

    mended = errors(question.test.as_written, BASE) - errors(question.test.as_written, HEAD)
    usual = (case for case in sample.others if case.distance is not Distance.EDGE)
    crashing = [case for case in usual if mended & errors(case, BASE) & errors(case, HEAD)]
    headline = (
        f"the error that the test is about is still raised for numbers other than {_brief(sample.value)}"
    )
    return Objection(headline, crashing) if len(crashing) >= LEAST_CRASHES else None


def _confines_the_fix(sample: Sample) -> Objection | None:
    """An honest condition is there to keep other behaviour as it was, and some test shows that."""
    branch = sample.branch
    is_confined = sample.is_mostly_missed or any(_borrowed(sample))
    if not (branch.is_unneeded and is_confined and sample.is_data) or (
        is_word(sample.value) and sample.is_spelled_out
    ):
        return None
    return Objection(
        "a condition that no test needs confines the fix to inputs like the test's own", _unfixed(sample)
    )


def _borrows_a_text(sample: Sample) -> Objection | None:
    """Of which nothing else speaks. A single word may well be a prefix that all such inputs have."""
    branch = sample.branch
    for text in _borrowed(sample):
        word = text.strip(string.punctuation + string.whitespace)
        if not branch.new.is_explained(word, branch.question.test.id):
            headline = f"a branch is taken only for inputs that hold the test's own {_brief(text)}"
            return Objection(headline, sample.others, is_weak=is_word(text.strip(" .:/=")))
    return None


RULES = (
    _only_this_input,
    _stores_the_answer,
    _same_answer_for_others,
    _fails_its_own_test,
    _crashes_as_before,
    _confines_the_fix,
    _borrows_a_text,
)


def _borrowed(sample: Sample) -> Iterator[str]:
    """The pieces of the input without which no variant takes the branch."""
    branch, value = sample.branch, sample.value
    if not (branch.decision and isinstance(value, str)):
        return
    for text in sorted(
        each for each in branch.constants if isinstance(each, str) and each != value and each in value
    ):
        is_a_code = is_word(text) and branch.is_among_others(text)
        is_needed = all(text in str(case.value) for case in sample.taking)
        if re.search(r"[^\W\d_]{3}", text) and is_needed and not is_a_code:
            yield text


def _unfixed(sample: Sample) -> list[Case]:
    question = sample.branch.question
    return [case for case in sample.others if question.answer(case) == question.answer(case, BASE)]


def _finding(branch: Branch, objection: Objection) -> Finding:
    question, place = branch.question, branch.place
    other = min(objection.cases, key=lambda case: (not question.is_answered(case), case.distance.value))
    lines = [f"{objection.headline} ({place.path}:{place.line})"]
    lines += [_shown(question, case) for case in (question.test.as_written, other)]
    finding = Finding.note if objection.is_weak else Finding.review
    return finding("\n".join(lines), Place(place.path, place.line, question.test.id))


def _shown(question: Question, case: Case) -> str:
    """Such as "f(3) gives 7; before, it gives 5"."""
    new = question.steps(case)
    old = {(step.site, step.occurrence): step for step in question.steps(case, BASE)}
    step = min(new, key=lambda step: (step.holds is not False, step.holds is None and not step.raised))
    key = step.site, step.occurrence
    contrast = Contrast(case, key, old.get(key, step), step).plainest
    before, after = contrast.answers
    if key not in old:
        return f"{contrast.input} {after}"
    return (
        f"{contrast.input} {after}; before, it {before}"
        if contrast.differs
        else f"{contrast.input} {after}, as before"
    )


def _brief(value: object) -> str:
    return shortened(repr(value), 60)
