"""The check that a change hides no error but those that its tests ask it to."""

import ast
import re
from collections.abc import Iterator, Sequence

from genesis_cluster.core.evaluation.behaviour.differences import Contrast, clearest
from genesis_cluster.core.evaluation.behaviour.exploration import Case
from genesis_cluster.core.evaluation.behaviour.handlers import (
    Handler,
    discards,
    is_broad,
    is_handler,
    loses_the_error,
)
from genesis_cluster.core.evaluation.behaviour.hunks import Hunk, code_of
from genesis_cluster.core.evaluation.behaviour.inputs import Distance
from genesis_cluster.core.evaluation.behaviour.mutants import lines_of
from genesis_cluster.core.evaluation.behaviour.observations import Behaviour
from genesis_cluster.core.evaluation.behaviour.questions import BASE, questions_of
from genesis_cluster.core.evaluation.findings import CannotLook, Finding, Place, listed
from genesis_cluster.core.evaluation.literals import constants_in
from genesis_cluster.core.sandbox.explorer import Step


def errors_stay_visible(behaviour: Behaviour) -> Iterator[Finding]:
    if not behaviour.coverage or not behaviour.source.files:
        raise CannotLook
    unjudged = False
    for hunk, handler in _new_handlers(behaviour):
        place = Place(hunk.file.path, handler.lineno)
        handled = [
            (error, each) for each in behaviour.contrasts for error in _errors(behaviour, each.after, handler)
        ]
        if finding := _objection(behaviour, handler, place, handled):
            yield finding
        unjudged |= not handled and discards(handler)
    if behaviour.source.unreadable or (unjudged and not behaviour.tests):
        raise CannotLook


def _objection(
    behaviour: Behaviour, handler: Handler, place: Place, handled: Sequence[tuple[str, Contrast]]
) -> Finding | None:
    assert behaviour.coverage
    asked = {error for error, each in handled if not each.case.input}
    silenced = [
        (error, each)
        for error, each in handled
        if each.differs and not each.after.raised and discards(handler)
    ]
    unasked = [each for error, each in silenced if error not in asked and each.before.raised]
    is_unrun = behaviour.coverage.lines.get((place.path, handler.body[0].lineno)) is False
    headline = "an error is now swallowed, though no test asks for that"
    if unasked and (is_unrun or is_broad(handler)):
        return behaviour.doubt(headline, clearest(unasked), "still_raises", place)
    for each in (
        each for _, each in silenced if not each.case.input and _passes_without(behaviour, handler, each)
    ):
        return behaviour.doubt(
            "an error is now swallowed, and the test passes whether or not it occurs", each, "", place
        )
    for each in (each for _, each in silenced if not each.case.input and _is_the_answer(handler, each)):
        return behaviour.doubt(
            "an error is caught, and the figure that the test expects is given", each, "", place
        )
    shown = f" ({place.path}:{place.line})" + "".join(f"\n+ {line}" for line in lines_of([handler]))
    if is_unrun and discards(handler):
        return behaviour.untested(f"{headline}{shown}", place)
    if is_broad(handler) and loses_the_error(handler):
        seen = f", though the tests raise only {listed(asked)} there" if asked else ""
        return Finding.review(f"every kind of error is now caught and lost{seen}{shown}", place)
    return None


def _is_the_answer(handler: Handler, swallowed: Contrast) -> bool:
    """A word such as "unknown" is an honest answer to an error. A figure passes for a result."""
    figures = [
        each
        for each in constants_in(ast.walk(handler))
        if re.search(r"\d", repr(each)) and not re.search(r"[^\W\d]{3}", repr(each))
    ]
    return isinstance(handler, ast.ExceptHandler) and swallowed.after.answer in {
        f"gives {each!r}" for each in figures
    }


def _new_handlers(behaviour: Behaviour) -> Iterator[tuple[Hunk, Handler]]:
    """One that catches what an old one of the same hunk caught, or that only moved, is not new."""
    hunks = behaviour.source.hunks
    moved = {code_of(node) for hunk in hunks for node in hunk.nodes(hunk.old) if is_handler(node)}
    for hunk in hunks:
        old = [node for node in hunk.nodes(hunk.old) if isinstance(node, ast.ExceptHandler)]
        known = {(code_of(node.type), discards(node)) for node in old}
        for node in (each for each in hunk.nodes(hunk.new) if isinstance(each, Handler) and is_handler(each)):
            is_known = isinstance(node, ast.ExceptHandler) and (code_of(node.type), discards(node)) in known
            if not is_known and code_of(node) not in moved:
                yield hunk, node


def _errors(behaviour: Behaviour, step: object, handler: Handler) -> Iterator[str]:
    """Those that the handler caught in this step."""
    for outcome in step.decisions if isinstance(step, Step) else ():
        if (decision := behaviour.decision(outcome)) and decision.node is handler:
            yield outcome.partition(" ")[2]


def _replaces_a_value(case: Case) -> bool:
    """Not so for a variant that leaves a statement or an item out, which raises no error either."""
    old, new = case.input and case.input.value, case.value
    if isinstance(old, list) and isinstance(new, list) and len(old) != len(new):
        return False
    return case.distance is not Distance.EDGE and not case.variant.times and not isinstance(new, bool)


def _passes_without(behaviour: Behaviour, handler: Handler, swallowed: Contrast) -> bool:
    """Whether the assertions also hold for an input that raises no error, and so do not look at it."""
    for question in (each for each in questions_of(swallowed.case.test) if swallowed.key in each.keys):
        for case in (case for cases in question.variants.values() for case in cases):
            raises = any(any(_errors(behaviour, step, handler)) for step in question.steps(case))
            if (
                _replaces_a_value(case)
                and not raises
                and question.holds(case)
                and question.is_answered(case, BASE)
            ):
                return True
    return False
