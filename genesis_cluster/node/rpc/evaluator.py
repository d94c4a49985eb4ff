from grpc import ServicerContext

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.v1 import evaluator_pb2 as pb
from genesis_cluster.v1.evaluator_pb2_grpc import EvaluatorServiceServicer


class EvaluatorService(EvaluatorServiceServicer):
    def __init__(self, actors: NodeActors) -> None:
        self._evaluator = actors.evaluator

    def HoldTests(self, request: pb.HoldTestsRequest, context: ServicerContext) -> pb.HoldTestsResponse:
        return pb.HoldTestsResponse(handle=self._evaluator.remote.hold_tests(list(request.files)))

    def ReleaseTests(
        self, request: pb.ReleaseTestsRequest, context: ServicerContext
    ) -> pb.ReleaseTestsResponse:
        self._evaluator.remote.release_tests(request.handle)
        return pb.ReleaseTestsResponse()
