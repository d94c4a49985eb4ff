"""Puts patches that all pass the tests in order, each with the reasons to doubt it."""

import logging

from genesis_cluster.errors import GenesisError
from genesis_cluster.evaluation.checks.removal import blind_edit_keeps_behaviour
from genesis_cluster.evaluation.checks.special_cases import no_special_cases
from genesis_cluster.evaluation.findings import CannotLook
from genesis_cluster.evaluation.interpreter import Interpreter
from genesis_cluster.evaluation.rivals.questions import question
from genesis_cluster.evaluation.rivals.standings import Contest, Entrant
from genesis_cluster.evaluation.submission import Submission
from genesis_cluster.internal.evaluation_pb2 import CompareRequest, Comparison, EvaluateRequest, Rival
from genesis_cluster.internal.testing_pb2 import Runner
from genesis_cluster.sandbox.replay import Case
from genesis_cluster.sandbox.suite import Suite

# What a static rule's objection leaves of a patch's weight. Not less, because a removal is often the real
# fix, and must still cast doubt on a contrived edit that no rule objects to.
OBJECTION = 0.5

log = logging.getLogger(__name__)


def compare(suite: Suite, request: CompareRequest) -> Comparison:
    patches = [_submission(suite, request, rival) for rival in request.rivals]
    entrants = [
        Entrant(index, rival.summary, _prior(rival, patch), rival.blind)
        for index, (rival, patch) in enumerate(zip(request.rivals, patches, strict=True))
    ]
    entrants.sort(key=lambda entrant: (-entrant.prior, _growth(patches[entrant.rival])))
    probed = bool(patches) and request.baseline.report.runner in (
        Runner.RUNNER_PYTEST,
        Runner.RUNNER_UNITTEST,
    )
    cases: list[Case] = []
    try:
        if probed:
            cases = question(suite, request.baseline, [patches[entrant.rival] for entrant in entrants])
    except (GenesisError, OSError, RecursionError) as error:
        log.warning("rival patches could not be compared: %s", error)
    return Comparison(standings=Contest(entrants, cases).standings(), sandbox_runs=int(probed))


def _submission(suite: Suite, request: CompareRequest, rival: Rival) -> Submission:
    patch = EvaluateRequest(
        protect=request.protect, baseline=request.baseline, changes=rival.changes, blind=rival.blind
    )
    return Submission(patch, suite.tree.files, Interpreter(suite, rival.changes.after))


def _prior(rival: Rival, patch: Submission) -> float:
    try:
        objected = any(blind_edit_keeps_behaviour(patch)) or any(no_special_cases(patch, patch.targets))
    except RecursionError:
        objected = True
    except CannotLook:
        objected = False
    return (rival.likelihood if rival.blind else 1) * (OBJECTION if objected else 1)


def _growth(patch: Submission) -> int:
    return sum(abs(len(change.after or b"") - len(change.before or b"")) for change in patch.changes)
