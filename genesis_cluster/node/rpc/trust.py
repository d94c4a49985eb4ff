from dataclasses import dataclass

from grpc import ServicerContext

from genesis_cluster.faculties.trust.gate import Gate
from genesis_cluster.v1 import trust_pb2 as pb
from genesis_cluster.v1.trust_pb2_grpc import TrustServiceServicer


@dataclass
class TrustService(TrustServiceServicer):
    gate: Gate

    def ListPermissions(
        self, request: pb.ListPermissionsRequest, context: ServicerContext
    ) -> pb.ListPermissionsResponse:
        return pb.ListPermissionsResponse(permissions=self.gate.permissions())

    def SetPermission(self, request: pb.SetPermissionRequest, context: ServicerContext) -> pb.Permission:
        return self.gate.set_permission(request)

    def RequestAction(self, request: pb.Action, context: ServicerContext) -> pb.Action:
        return self.gate.request(request)

    def GetAction(self, request: pb.GetActionRequest, context: ServicerContext) -> pb.Action:
        return self.gate.get(request.id)

    def ListActions(self, request: pb.ListActionsRequest, context: ServicerContext) -> pb.ListActionsResponse:
        return self.gate.page(request)

    def DecideAction(self, request: pb.DecideActionRequest, context: ServicerContext) -> pb.Action:
        return self.gate.decide(request)

    def ClaimAction(self, request: pb.ClaimActionRequest, context: ServicerContext) -> pb.Action:
        return self.gate.claim(request)

    def FinishAction(self, request: pb.FinishActionRequest, context: ServicerContext) -> pb.Action:
        return self.gate.finish(request)
