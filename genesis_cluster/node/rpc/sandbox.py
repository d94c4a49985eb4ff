from grpc import ServicerContext

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.node.rpc.leases import lease_id_for
from genesis_cluster.v1.sandbox_pb2 import RunRequest, RunResponse
from genesis_cluster.v1.sandbox_pb2_grpc import SandboxServiceServicer


class SandboxService(SandboxServiceServicer):
    def __init__(self, actors: NodeActors) -> None:
        self._planner = actors.planner

    def Run(self, request: RunRequest, context: ServicerContext) -> RunResponse:
        return self._planner.remote.run_command(lease_id_for(context, self._planner.remote.release), request)
