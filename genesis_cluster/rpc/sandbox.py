import uuid

from grpc import ServicerContext

from genesis_cluster.planning.planner import Planner
from genesis_cluster.v1.sandbox_pb2 import RunRequest, RunResponse
from genesis_cluster.v1.sandbox_pb2_grpc import SandboxServiceServicer


class SandboxService(SandboxServiceServicer):
    def __init__(self, planner: Planner) -> None:
        self._planner = planner

    def Run(self, request: RunRequest, context: ServicerContext) -> RunResponse:
        ticket = uuid.uuid4().hex
        # This also runs when the client hangs up, which ends the command.
        if not context.add_callback(lambda: self._planner.release(ticket)):
            self._planner.release(ticket)
        return self._planner.run_command(ticket, request)
