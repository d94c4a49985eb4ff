"""How evidence promotes and demotes whatever is learned."""

from genesis_cluster.v1.dream_pb2 import Stage

PROMOTED = 0.75
RETIRED = 0.5


def confidence(supporting: int, opposing: int) -> float:
    """Laplace's rule of succession."""
    return (supporting + 1) / (supporting + opposing + 2)


def stage(supporting: int, opposing: int) -> Stage.ValueType:
    if confidence(supporting, opposing) >= PROMOTED:
        return Stage.STAGE_PROMOTED
    if confidence(supporting, opposing) < RETIRED:
        return Stage.STAGE_RETIRED
    return Stage.STAGE_TRIAL if opposing else Stage.STAGE_CANDIDATE
