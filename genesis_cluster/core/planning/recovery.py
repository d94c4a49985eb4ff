"""What a goal does about a fault, by the fault's kind."""

from enum import Enum, auto

from genesis_cluster.core.planning.proposer_registry import ASKING
from genesis_cluster.stored.goal_pb2 import Faulted, GoalState
from genesis_cluster.v1.goal_pb2 import FaultKind

RETRIES = {FaultKind.FAULT_KIND_TRANSIENT: 4, FaultKind.FAULT_KIND_ENVIRONMENTAL: 1}


class Recovery(Enum):
    RETRY = auto()
    REPLAN = auto()
    """Go on without the proposer at fault."""
    ESCALATE = auto()
    GIVE_UP = auto()


def recovery_from(faulted: Faulted, state: GoalState) -> Recovery:
    kind = faulted.fault.kind
    if state.faults < RETRIES.get(kind, 0):
        return Recovery.RETRY
    if not faulted.proposer:
        return Recovery.GIVE_UP
    if kind == FaultKind.FAULT_KIND_CAPABILITY:
        return Recovery.ESCALATE
    lost_named_model = kind in RETRIES and faulted.proposer in ASKING and state.spec.models.required
    # A patch in hand is worth more than an error.
    return Recovery.GIVE_UP if lost_named_model and not state.HasField("best") else Recovery.REPLAN


def delay_after(faults: int) -> float:
    return 0.25 * 3.0 ** (faults - 1)
