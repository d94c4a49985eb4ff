import uuid
from collections.abc import Sequence
from itertools import cycle

from grpc import ServicerContext

from genesis_cluster.internal.search_pb2 import Candidate
from genesis_cluster.planning.planner import Planner
from genesis_cluster.sandbox.worker import SandboxWorker
from genesis_cluster.v1.sandbox_pb2 import RunRequest, RunResponse
from genesis_cluster.v1.sandbox_pb2_grpc import SandboxServiceServicer


class SandboxService(SandboxServiceServicer):
    def __init__(self, planner: Planner, workers: Sequence[SandboxWorker]) -> None:
        self._planner = planner
        self._workers = cycle(workers)

    def Run(self, request: RunRequest, context: ServicerContext) -> RunResponse:
        self._planner.check_workspace(request.workspace)
        worker, ticket = next(self._workers), uuid.uuid4().hex
        # This also runs when the client hangs up, which ends the command.
        if not context.add_callback(lambda: worker.release(ticket)):
            worker.release(ticket)
        return worker.run(ticket, request, Candidate())
