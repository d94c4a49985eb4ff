"""Finds what a patch changes for the tests that passed already, which nobody asked it to."""

from collections.abc import Sequence

from genesis_cluster.core.evaluation.behaviour.differences import (
    Contrast,
    breaks_a_property,
    clearest,
    contrasts,
    with_calls,
)
from genesis_cluster.core.evaluation.behaviour.exploration import ExploredTest
from genesis_cluster.core.evaluation.behaviour.inputs import Distance


def side_effect(tests: Sequence[ExploredTest], unpatched: str, patched: str) -> str:
    """The plainest one as a doubt, or nothing."""
    compared = list(contrasts((test for test in tests if not test.is_fixed), unpatched, patched))
    if unnoticed := [each for each in with_calls(compared) if each.differs and not each.case.input]:
        return _told(
            "the patch also changes what a passing test does, and the test does not notice", unnoticed
        )
    usual = [each for each in compared if each.case.distance is not Distance.EDGE]
    if broken := [each for each in usual if breaks_a_property(each, unpatched)]:
        return _told("the patch breaks a passing test once that is given another input", broken)
    return ""


def _told(headline: str, found: Sequence[Contrast]) -> str:
    each = clearest(found).plainest
    before, after = each.answers
    return f"{headline}: in {each.case.test.id}, {each.input} {after}; before, it {before}"
