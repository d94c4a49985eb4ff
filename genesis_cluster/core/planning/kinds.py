"""The two kinds of goal."""

from enum import Enum

from genesis_cluster.stored.goal_pb2 import GoalState

SUBMITTED = "submitted"
"""Stands for the proposer of a change that was handed in."""
PEER = "peer"
"""And for that of a patch that a peer found."""


class GoalKind(Enum):
    VERIFY = "verify"
    """Judge a change that was handed in. That takes the evaluator alone."""
    SOLVE = "solve"
    """Search for a patch, and judge what is found."""


def kind_of(state: GoalState) -> GoalKind:
    return GoalKind.VERIFY if state.final.proposer == SUBMITTED else GoalKind.SOLVE
