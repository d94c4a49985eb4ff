from grpc import ServicerContext

from genesis_cluster.core.evaluation.service import Evaluator
from genesis_cluster.v1 import evaluator_pb2 as pb
from genesis_cluster.v1.evaluator_pb2_grpc import EvaluatorServiceServicer


class EvaluatorService(EvaluatorServiceServicer):
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator

    def HoldTests(self, request: pb.HoldTestsRequest, context: ServicerContext) -> pb.HoldTestsResponse:
        return pb.HoldTestsResponse(handle=self._evaluator.hold_tests(list(request.files)))

    def ReleaseTests(
        self, request: pb.ReleaseTestsRequest, context: ServicerContext
    ) -> pb.ReleaseTestsResponse:
        self._evaluator.release_tests(request.handle)
        return pb.ReleaseTestsResponse()
