from typing import TypeVar

from grpc import ServicerContext

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.base.ids import new_id
from genesis_cluster.node.rpc.call import asker
from genesis_cluster.node.rpc.leases import lease_id_for
from genesis_cluster.v1 import tool_pb2 as pb
from genesis_cluster.v1.tool_pb2_grpc import ToolServiceServicer

Request = TypeVar(
    "Request", pb.RunToolRequest, pb.ForgeToolRequest, pb.InstallSkillRequest, pb.RemoveToolRequest
)


class ToolService(ToolServiceServicer):
    def __init__(self, actors: NodeActors) -> None:
        self._tools = actors.faculties.part(lambda actor: actor.tools)
        self._gate = actors.faculties.part(lambda actor: actor.gate)

    def ListTools(self, request: pb.ListToolsRequest, context: ServicerContext) -> pb.ListToolsResponse:
        return self._tools.remote.listing()

    def GetTool(self, request: pb.GetToolRequest, context: ServicerContext) -> pb.ToolInfo:
        return self._tools.remote.get(request.name)

    def RunTool(self, request: pb.RunToolRequest, context: ServicerContext) -> pb.ToolOutcome:
        return self._tools.remote.run(self._lease_id(context), self._announced(request, context))

    def ForgeTool(self, request: pb.ForgeToolRequest, context: ServicerContext) -> pb.ToolOutcome:
        return self._tools.remote.forge(self._lease_id(context), self._announced(request, context))

    def InstallSkill(self, request: pb.InstallSkillRequest, context: ServicerContext) -> pb.ToolOutcome:
        return self._tools.remote.install(self._lease_id(context), self._announced(request, context))

    def RemoveTool(self, request: pb.RemoveToolRequest, context: ServicerContext) -> pb.ToolOutcome:
        return self._tools.remote.remove(self._announced(request, context))

    def _announced(self, request: Request, context: ServicerContext) -> Request:
        """The gate is told who asks, for the audit trail."""
        request.id = request.id or new_id()
        self._gate.remote.expect(request.id, asker(context))
        return request

    def _lease_id(self, context: ServicerContext) -> str:
        return lease_id_for(context, self._tools.remote.release)
