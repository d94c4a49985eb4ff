"""How long the search goes on after a blind edit passes. The first to pass is not always the right one."""

from genesis_cluster.stored.goal_pb2 import BatchTried, GoalState

MOST_SECONDS = 4.0
MOST_SHARE_OF_BUDGET = 0.15
MOST_RIVALS = 8
# Candidates come likeliest first, and one this much less likely than the best is no serious rival.
LEAST_RELATIVE_LIKELIHOOD = 0.05


def follow(state: GoalState, batch: BatchTried) -> None:
    """Start or end the look for rivals, after a batch whose passing candidates have been stored."""
    now = state.goal.usage.seconds
    if batch.passing and not state.HasField("rivals_until"):
        state.rivals_until = now + min(MOST_SECONDS, MOST_SHARE_OF_BUDGET * state.spec.budget.max_seconds)
    if state.HasField("rivals_until") and (now >= state.rivals_until or _seen_enough(state, batch)):
        state.ClearField("rivals_until")


def _seen_enough(state: GoalState, batch: BatchTried) -> bool:
    passing = state.passing
    if batch.exhausted or len(passing) >= MOST_RIVALS or not all(each.blind for each in passing):
        return True
    return batch.reached <= LEAST_RELATIVE_LIKELIHOOD * max(each.likelihood for each in passing)
