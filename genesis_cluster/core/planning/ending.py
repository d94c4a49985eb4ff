"""Which patch a goal ends with, and what is said of it. `machine.py` acts on these answers."""

import math

from genesis_cluster.core.planning.attempts import EXTERNAL
from genesis_cluster.core.planning.kinds import GoalKind, kind_of
from genesis_cluster.core.planning.token_budget import HOSTED_TOKENS
from genesis_cluster.internal.evaluation_pb2 import Verdict
from genesis_cluster.stored.goal_pb2 import GoalState, StoredCandidate
from genesis_cluster.v1.goal_pb2 import Goal, Status

PASSING = (Status.STATUS_VERIFIED, Status.STATUS_NEEDS_REVIEW)
NOTHING_TO_REPAIR = (
    "no test fails, so there is nothing to repair; add one, or give a goal in words and a model or an agent"
)
MOST_LEFT_OUT = 5


def is_solved(goal: Goal) -> bool:
    """A patch that mends only some of the failing tests is returned, but is no success."""
    return goal.status in PASSING and goal.evidence.targets.passed == goal.evidence.targets.total


def final_patch(state: GoalState) -> StoredCandidate | None:
    if state.HasField("best"):
        return state.best
    if state.passing:
        # Time ran out between a passing trial and its verdict.
        return state.passing[0]
    if state.HasField("fallback"):
        # The drafted tests may be what is wrong.
        return state.fallback
    trial = state.nearest.trial
    return state.nearest.candidate if trial.fixed and not trial.regressed else None


def reasons_for(state: GoalState, verdict: Verdict) -> list[str]:
    reasons = list(verdict.reasons)
    if state.HasField("draft") and verdict.status == Status.STATUS_NEEDS_REVIEW:
        names = ", ".join(state.draft.failing)
        reasons.append(
            f"the patch fails the model's own tests, which are left out; either may be wrong: {names}"
            if state.final == state.fallback
            else f"the model's own tests fail without the patch and pass with it; read them: {names}"
        )
    if state.limit and state.final.proposer == EXTERNAL and verdict.status != Status.STATUS_VERIFIED:
        reasons.append(state.limit)
    return reasons if verdict.status == Status.STATUS_VERIFIED else [*reasons, *token_limit(state)]


def without_peers_patch(state: GoalState, result: Goal) -> tuple[Status.ValueType, list[str]]:
    """Whatever the peer says, a search that brought no patch has not passed."""
    peer, out_of_budget = state.goal.peer, result.status == Status.STATUS_BUDGET_EXCEEDED
    reasons = [f"peer {peer.name or peer.id}: {reason}" for reason in result.reasons or ["it sent no patch"]]
    return Status.STATUS_BUDGET_EXCEEDED if out_of_budget else Status.STATUS_FAILED, reasons


def time_limit(state: GoalState) -> str:
    return f"the limit of {state.spec.budget.max_seconds:g} s came first; raise --max-seconds"


def token_limit(state: GoalState) -> list[str]:
    """In words, if it was reached."""
    if not state.out_of_tokens:
        return []
    tokens = state.spec.budget.max_tokens
    whose = ", the default for a hosted model," if tokens == HOSTED_TOKENS else ""
    return [f"the limit of {tokens:,} tokens{whose} came first; raise --max-tokens"]


def is_useless_miss(state: GoalState, verdict: Verdict) -> bool:
    """The final patch was only the nearest miss, and the evaluator finds that it mends nothing."""
    is_miss = state.HasField("nearest") and state.final == state.nearest.candidate
    return is_miss and not verdict.evidence.HasField("hidden") and _is_no_gain(verdict)


def _is_no_gain(verdict: Verdict) -> bool:
    return verdict.status not in PASSING or not verdict.evidence.fixed


def chased_no_fault(state: GoalState, verdict: Verdict) -> bool:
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


def nothing_to_repair(state: GoalState, *why: str) -> list[str]:
    left_out = dict.fromkeys(finding.message.partition("\n")[0] for finding in state.goal.findings)
    unmet = ["the request was not met: that takes a failing test for it, or a model"]
    reasons = [NOTHING_TO_REPAIR, *why, *list(left_out)[:MOST_LEFT_OUT]]
    return reasons + (unmet if state.spec.description.strip() else [])


def surprise_of(goal: Goal) -> float | None:
    # A goal that was stopped from outside says nothing about what was expected of it.
    if not goal.HasField("expectation") or goal.status == Status.STATUS_CANCELLED or goal.HasField("fault"):
        return None
    chance = goal.expectation.chosen.success
    return -math.log2(chance if is_solved(goal) else 1 - chance)
