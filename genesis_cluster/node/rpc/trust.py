from grpc import ServicerContext

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.v1 import trust_pb2 as pb
from genesis_cluster.v1.trust_pb2_grpc import TrustServiceServicer


class TrustService(TrustServiceServicer):
    def __init__(self, actors: NodeActors) -> None:
        self._gate = actors.faculties.part(lambda actor: actor.gate)

    def ListPermissions(
        self, request: pb.ListPermissionsRequest, context: ServicerContext
    ) -> pb.ListPermissionsResponse:
        return pb.ListPermissionsResponse(permissions=self._gate.remote.permissions())

    def SetPermission(self, request: pb.SetPermissionRequest, context: ServicerContext) -> pb.Permission:
        return self._gate.remote.set_permission(request)

    def RequestAction(self, request: pb.Action, context: ServicerContext) -> pb.Action:
        return self._gate.remote.request(request)

    def GetAction(self, request: pb.GetActionRequest, context: ServicerContext) -> pb.Action:
        return self._gate.remote.get(request.id)

    def ListActions(self, request: pb.ListActionsRequest, context: ServicerContext) -> pb.ListActionsResponse:
        return self._gate.remote.page(request)

    def DecideAction(self, request: pb.DecideActionRequest, context: ServicerContext) -> pb.Action:
        return self._gate.remote.decide(request)

    def ClaimAction(self, request: pb.ClaimActionRequest, context: ServicerContext) -> pb.Action:
        return self._gate.remote.claim(request)

    def FinishAction(self, request: pb.FinishActionRequest, context: ServicerContext) -> pb.Action:
        return self._gate.remote.finish(request)
