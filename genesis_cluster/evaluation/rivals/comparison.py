"""Put passing patches in order."""

from genesis_cluster.internal.evaluation_pb2 import CompareRequest, Comparison, Standing
from genesis_cluster.sandbox.suite import Suite


def compare(suite: Suite, request: CompareRequest) -> Comparison:
    rivals = request.rivals
    order = sorted(range(len(rivals)), key=lambda index: (rivals[index].blind, -rivals[index].likelihood))
    return Comparison(standings=[Standing(rival=index) for index in order])
