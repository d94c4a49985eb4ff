"""Puts patches that all pass the tests in order, each with the reasons to doubt it."""

import logging

from genesis_cluster.core.evaluation.behaviour.exploration import ExploredTest
from genesis_cluster.core.evaluation.behaviour.python_file import UNREADABLE
from genesis_cluster.core.evaluation.checks.consistency import blind_edit_is_consistent
from genesis_cluster.core.evaluation.checks.guessed_conditions import blind_edit_guesses_no_condition
from genesis_cluster.core.evaluation.checks.removal import blind_edit_keeps_behaviour
from genesis_cluster.core.evaluation.checks.special_cases import no_special_cases
from genesis_cluster.core.evaluation.findings import CannotLook
from genesis_cluster.core.evaluation.interpreter import Interpreter
from genesis_cluster.core.evaluation.judged_change import JudgedChange
from genesis_cluster.core.evaluation.rivals.questions import question
from genesis_cluster.core.evaluation.rivals.standings import Contest, RankedCandidate, is_explored
from genesis_cluster.core.evaluation.rivals.varied_tests import cases_of, vary_tests
from genesis_cluster.core.sandbox.replay import Case
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.errors import GenesisError
from genesis_cluster.internal.evaluation_pb2 import (
    CompareRequest,
    Comparison,
    EvaluateRequest,
    PassingCandidate,
)
from genesis_cluster.internal.testing_pb2 import Runner

# What a static rule's objection leaves of a patch's weight. Not less, because a removal is often the real
# fix, and must still cast doubt on a contrived edit that no rule objects to.
OBJECTION = 0.5
BLIND_RULES = (blind_edit_keeps_behaviour, blind_edit_guesses_no_condition, blind_edit_is_consistent)

log = logging.getLogger(__name__)


def compare(suite: Suite, request: CompareRequest) -> Comparison:
    patches = [_judged(suite, request, rival) for rival in request.rivals]
    candidates = [
        RankedCandidate(index, rival.summary, _prior(rival, patch, request.independent), rival.blind)
        for index, (rival, patch) in enumerate(zip(request.rivals, patches, strict=True))
    ]
    candidates.sort(
        key=lambda each: (-each.prior, 0 if request.independent else _growth(patches[each.rival]))
    )
    probed = bool(patches) and request.baseline.report.runner in (
        Runner.RUNNER_PYTEST,
        Runner.RUNNER_UNITTEST,
    )
    cases: list[Case] = []
    tests: list[ExploredTest] = []
    try:
        if probed:
            in_order = [patches[ranked.rival] for ranked in candidates]
            cases = question(suite, request.baseline, in_order, request.rivals[candidates[0].rival].fixed)
            if request.independent or any(ranked.blind for ranked in candidates):
                even_alone = request.independent or not is_explored(cases, 0)
                tests = vary_tests(suite, request, in_order, even_alone=even_alone)
    except (GenesisError, OSError, *UNREADABLE) as error:
        log.warning("rival patches could not be compared: %s", error)
    contest = Contest(
        candidates,
        [*cases, *cases_of(tests, len(candidates) + 1)],
        tests,
        must_explore=bool(suite.workspace.limits.evidence_seconds),
        independent=request.independent,
        unusual=list(cases_of(tests, len(candidates) + 1, unusual=True)),
    )
    return Comparison(standings=contest.standings(), sandbox_runs=probed + bool(tests))


def _judged(suite: Suite, request: CompareRequest, rival: PassingCandidate) -> JudgedChange:
    patch = EvaluateRequest(
        protect=request.protect, baseline=request.baseline, changes=rival.changes, blind=rival.blind
    )
    return JudgedChange(patch, suite.tree.files, Interpreter(suite, rival.changes.after))


def _prior(rival: PassingCandidate, patch: JudgedChange, independent: bool) -> float:
    try:
        objected = any(any(rule(patch)) for rule in BLIND_RULES) or any(
            no_special_cases(patch, patch.targets)
        )
    except RecursionError:
        objected = True
    except CannotLook:
        objected = False
    return (rival.likelihood if rival.blind or independent else 1) * (OBJECTION if objected else 1)


def _growth(patch: JudgedChange) -> int:
    return sum(abs(len(change.after or b"") - len(change.before or b"")) for change in patch.changes)
