"""The ways in which a goal ends."""

import math
from collections.abc import Iterable

from genesis_cluster.core.planning.kinds import GoalKind, kind_of
from genesis_cluster.core.planning.schedule import SCHEMA
from genesis_cluster.internal.evaluation_pb2 import Verdict
from genesis_cluster.stored.goal_pb2 import GoalState
from genesis_cluster.v1.goal_pb2 import Evidence, Goal, NearestMiss, Severity, State, Status

PASSING = (Status.STATUS_VERIFIED, Status.STATUS_NEEDS_REVIEW)
NOTHING_TO_REPAIR = (
    "no test fails, so there is nothing to repair; add one, or give a goal in words and a model"
)
MOST_LEFT_OUT = 5


def is_solved(goal: Goal) -> bool:
    """A patch that mends only some of the failing tests is returned, but is no success."""
    return goal.status in PASSING and goal.evidence.targets.passed == goal.evidence.targets.total


def accept(state: GoalState, verdict: Verdict) -> None:
    """Take the verdict on the final patch. A model that is at work anyway may comment on a doubtful one."""
    if (
        state.HasField("nearest")
        and state.final == state.nearest.candidate
        and not verdict.evidence.HasField("hidden")
        and _is_no_gain(verdict)
    ):
        give_up(state)
        return
    if _chased_no_fault(state, verdict):
        state.goal.evidence.CopyFrom(Evidence(flaky=verdict.evidence.flaky, log=verdict.evidence.log))
        state.goal.findings.extend(
            each for each in verdict.findings if each.severity == Severity.SEVERITY_NOTE
        )
        find_nothing_to_repair(
            state, "on a second look, the tests that seemed to fail are only slow or flaky"
        )
        return
    state.best_verdict.CopyFrom(verdict)
    doubtful = verdict.status == Status.STATUS_NEEDS_REVIEW
    state.wants_opinion = doubtful and state.goal.usage.model_tokens > 0
    if not state.wants_opinion:
        deliver(state)


def deliver(state: GoalState) -> None:
    verdict = state.best_verdict
    state.goal.patch = state.final.patch
    state.goal.proposer = state.final.proposer
    state.goal.schema = state.final.kind if state.final.proposer == SCHEMA else ""
    state.goal.origin = next((s.origin for s in state.policy.schemas if s.id == state.goal.schema), "")
    state.goal.evidence.CopyFrom(verdict.evidence)
    del state.goal.findings[:]
    state.goal.findings.extend(verdict.findings)
    reasons = list(verdict.reasons)
    if state.HasField("draft") and verdict.status == Status.STATUS_NEEDS_REVIEW:
        names = ", ".join(state.draft.failing)
        reasons.append(
            f"the patch fails the model's own tests, which are left out; either may be wrong: {names}"
            if state.final == state.fallback
            else f"the model's own tests fail without the patch and pass with it; read them: {names}"
        )
    finish(state, verdict.status, reasons)


def _is_no_gain(verdict: Verdict) -> bool:
    return verdict.status not in PASSING or not verdict.evidence.fixed


def _chased_no_fault(state: GoalState, verdict: Verdict) -> bool:
    """The search's targets pass on the base after all, given more time or another try."""
    for_the_targets = kind_of(state) is GoalKind.SOLVE and not (
        state.HasField("draft") or state.spec.hidden_tests
    )
    vanished = state.goal.evidence.targets.total and not verdict.evidence.targets.total
    return (
        for_the_targets
        and bool(vanished)
        and verdict.status == Status.STATUS_NEEDS_REVIEW
        and _is_no_gain(verdict)
    )


def find_nothing_to_repair(state: GoalState, *why: str) -> None:
    left_out = dict.fromkeys(finding.message.partition("\n")[0] for finding in state.goal.findings)
    unmet = ["the request was not met: that takes a failing test for it, or a model"]
    reasons = [NOTHING_TO_REPAIR, *why, *list(left_out)[:MOST_LEFT_OUT]]
    finish(state, Status.STATUS_FAILED, reasons + (unmet if state.spec.description.strip() else []))


def give_up(state: GoalState) -> None:
    state.goal.suspects.extend(state.suspects)
    # One that got no further than the unpatched code is not near.
    if (trial := state.nearest.trial).fixed or trial.progress:
        miss = NearestMiss(patch=state.nearest.candidate.patch, test=trial.test, message=trial.message)
        state.goal.nearest_miss.CopyFrom(miss)
    state.ClearField("final")
    if state.limit:
        finish(state, Status.STATUS_BUDGET_EXCEEDED, [state.limit, *state.setbacks])
    else:
        tried = f"no candidate passed ({state.goal.usage.candidates:,} tried), and the proposers have no more"
        finish(state, Status.STATUS_FAILED, [tried, *state.setbacks])


def finish(state: GoalState, status: Status.ValueType, reasons: Iterable[str]) -> None:
    state.goal.state = State.STATE_DONE
    state.goal.status = status
    state.goal.reasons[:] = reasons
    state.goal.ClearField("missing_keys")
    state.ClearField("awaited")
    state.ClearField("passing")
    state.ClearField("best")
    state.ClearField("nearest")
    _weigh_surprise(state.goal)


def _weigh_surprise(goal: Goal) -> None:
    # A goal that was stopped from outside says nothing about what was expected of it.
    if goal.HasField("expectation") and goal.status != Status.STATUS_CANCELLED and not goal.HasField("fault"):
        chance = goal.expectation.chosen.success
        goal.surprise = -math.log2(chance if is_solved(goal) else 1 - chance)
