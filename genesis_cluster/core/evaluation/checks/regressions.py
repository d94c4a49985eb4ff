"""Checks on what else a change alters, judged by running variants of the tests with and without it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from genesis_cluster.core.evaluation.behaviour.differences import (
    CRASHES,
    Contrast,
    breaks_a_property,
    clearest,
    with_calls,
)
from genesis_cluster.core.evaluation.behaviour.inputs import Distance
from genesis_cluster.core.evaluation.behaviour.observations import Behaviour
from genesis_cluster.core.evaluation.behaviour.questions import BASE
from genesis_cluster.core.evaluation.behaviour.risky_hunks import REMOVES_A_CHECK
from genesis_cluster.core.evaluation.findings import CannotLook, Finding
from genesis_cluster.core.sandbox.explorer import Call, Step

LEAST_REFUSED = 3
# A stub refuses everything, and means nothing by it.
_UNWRITTEN = "NotImplementedError"


def working_calls_still_work(behaviour: Behaviour) -> Iterator[Finding]:
    worked = list(filter(_worked_before, _compared(behaviour)))
    raising = [each for each in worked if each.after.raised and each.after.raised.cause == "accident"]
    crashes = [each for each in raising if each.after.raised and each.after.raised.name in CRASHES]
    if raising:
        shown = clearest(crashes or raising)
        headline = f"a call that worked now {shown.after.answer}"
        doubt = behaviour.doubt(headline, shown, "still_works" if crashes else "")
        # Any other error may be the right answer to an input that the old code got away with.
        yield doubt if crashes else Finding.note(doubt.message, doubt.place)
    near = (each for each in worked if each.case.distance is Distance.NEAR and not each.case.test.is_fixed)
    if broken := [each for each in near if breaks_a_property(each, BASE)]:
        headline = "an assertion that follows its input held without the change, and fails with it"
        yield behaviour.doubt(headline, clearest(broken), "still_holds")


def _worked_before(contrast: Contrast) -> bool:
    """Not so where the test as written fails on the base, since its variants' old answers mean little."""
    test, before = contrast.case.test, contrast.before
    written = test.steps(test.as_written, BASE).get(contrast.key)
    if not written or written.raised or written.holds is False or contrast.case.variant.times:
        return False
    return isinstance(before, Step) and not before.raised and not any(call.raised for call in before.calls)


def refusals_kept(behaviour: Behaviour) -> Iterator[Finding]:
    removes_a_check = REMOVES_A_CHECK in behaviour.risks.values()
    refused: defaultdict[str, list[Contrast]] = defaultdict(list)
    for each in with_calls(_compared(behaviour)):
        raised = each.before.raised
        if raised and raised.cause == "refusal" and raised.name != _UNWRITTEN:
            refused[raised.place].append(each)
        elif removes_a_check and isinstance(each.before, Call) and each.before.answer == "gives False":
            refused[each.before.function].append(each)
    for found in refused.values():
        accepted = [each for each in found if not each.after.raised and each.differs]
        varied = {each.case for each in accepted if each.case.input and not each.case.test.is_fixed}
        is_asked = any(each.case.test.is_fixed and not each.case.input for each in found)
        is_gone = all(each.differs for each in found) and len(varied) >= LEAST_REFUSED
        if accepted and ((is_gone and removes_a_check) or not is_asked):
            others = [
                each for each in accepted if each.case.input and not each.case.test.is_fixed
            ] or accepted
            how = "for any input that was tried" if is_asked else "though no test asks for that"
            yield behaviour.doubt(
                f"what was refused is now accepted, {how}", clearest(others), "is_still_refused"
            )


def _compared(behaviour: Behaviour) -> Sequence[Contrast]:
    if not any(each.case.input for each in behaviour.contrasts):
        raise CannotLook
    return behaviour.contrasts
