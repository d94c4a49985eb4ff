from grpc import ServicerContext

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.node.rpc.leases import lease_id_for
from genesis_cluster.v1 import tool_pb2 as pb
from genesis_cluster.v1.tool_pb2_grpc import ToolServiceServicer


class ToolService(ToolServiceServicer):
    def __init__(self, actors: NodeActors) -> None:
        self._tools = actors.faculties.part(lambda actor: actor.tools)

    def ListTools(self, request: pb.ListToolsRequest, context: ServicerContext) -> pb.ListToolsResponse:
        return self._tools.remote.listing()

    def GetTool(self, request: pb.GetToolRequest, context: ServicerContext) -> pb.ToolInfo:
        return self._tools.remote.get(request.name)

    def RunTool(self, request: pb.RunToolRequest, context: ServicerContext) -> pb.ToolOutcome:
        return self._tools.remote.run(self._lease_id(context), request)

    def ForgeTool(self, request: pb.ForgeToolRequest, context: ServicerContext) -> pb.ToolOutcome:
        return self._tools.remote.forge(self._lease_id(context), request)

    def InstallSkill(self, request: pb.InstallSkillRequest, context: ServicerContext) -> pb.ToolOutcome:
        return self._tools.remote.install(self._lease_id(context), request)

    def RemoveTool(self, request: pb.RemoveToolRequest, context: ServicerContext) -> pb.ToolOutcome:
        return self._tools.remote.remove(request)

    def _lease_id(self, context: ServicerContext) -> str:
        return lease_id_for(context, self._tools.remote.release)
