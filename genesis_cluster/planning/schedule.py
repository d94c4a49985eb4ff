"""Which proposer goes next: the cheap one first, then equal shares of time."""

from genesis_cluster.stored.goal_pb2 import GoalState, Lane
from genesis_cluster.v1.goal_pb2 import GoalSpec
from genesis_cluster.v1.model_pb2 import Provider

SEARCH = "search"
REWRITE = "rewrite"
ESCALATED = "rewrite-larger"

# One answer from a model on this machine costs as much as thousands of trials; a hosted one is quick.
LOCAL_PROVIDERS = (Provider.PROVIDER_EMBEDDED, Provider.PROVIDER_OLLAMA)
LOCAL_HANDICAP = 20.0
HOSTED_HANDICAP = 2.0


def first_lanes(spec: GoalSpec) -> list[Lane]:
    lanes = [Lane(proposer=SEARCH)]
    if spec.models.endpoints:
        local = spec.models.endpoints[0].provider in LOCAL_PROVIDERS
        handicap = LOCAL_HANDICAP if local else HOSTED_HANDICAP
        lanes.append(Lane(proposer=REWRITE, seconds=min(handicap, spec.budget.max_seconds / 4)))
    return lanes


def next_lane(state: GoalState) -> Lane | None:
    return min((lane for lane in state.lanes if not lane.closed), key=lambda lane: lane.seconds, default=None)


def lane_of(state: GoalState, proposer: str) -> Lane:
    return next(lane for lane in state.lanes if lane.proposer == proposer)


def escalate(state: GoalState, proposer: str) -> None:
    """Close a lane, and hand its work to the larger model if there is one."""
    lane = lane_of(state, proposer)
    lane.closed = True
    if proposer == REWRITE and state.spec.models.HasField("larger"):
        state.lanes.add(proposer=ESCALATED, seconds=lane.seconds)
