from contextlib import suppress
from functools import lru_cache

from grpc import ServicerContext

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.errors import InputError
from genesis_cluster.node.rpc.call import asker
from genesis_cluster.v1 import trust_pb2 as pb
from genesis_cluster.v1.trust_pb2_grpc import TrustServiceServicer


class TrustService(TrustServiceServicer):
    def __init__(self, actors: NodeActors) -> None:
        self._gate = actors.faculties.part(lambda actor: actor.gate)
        self._asker_of_goal = lru_cache(4096)(lambda goal_id: actors.planner.remote.get(goal_id).asked_by)

    def ListPermissions(
        self, request: pb.ListPermissionsRequest, context: ServicerContext
    ) -> pb.ListPermissionsResponse:
        return pb.ListPermissionsResponse(permissions=self._gate.remote.permissions())

    def SetPermission(self, request: pb.SetPermissionRequest, context: ServicerContext) -> pb.Permission:
        return self._gate.remote.set_permission(request, asker(context))

    def RequestAction(self, request: pb.Action, context: ServicerContext) -> pb.Action:
        request.asked_by = asker(context)
        return self._gate.remote.request(request)

    def GetAction(self, request: pb.GetActionRequest, context: ServicerContext) -> pb.Action:
        return self._with_asker(self._gate.remote.get(request.id))

    def ListActions(self, request: pb.ListActionsRequest, context: ServicerContext) -> pb.ListActionsResponse:
        page = self._gate.remote.page(request)
        for action in page.actions:
            self._with_asker(action)
        return page

    def DecideAction(self, request: pb.DecideActionRequest, context: ServicerContext) -> pb.Action:
        return self._with_asker(self._gate.remote.decide(request, asker(context)))

    def ClaimAction(self, request: pb.ClaimActionRequest, context: ServicerContext) -> pb.Action:
        return self._gate.remote.claim(request)

    def FinishAction(self, request: pb.FinishActionRequest, context: ServicerContext) -> pb.Action:
        return self._gate.remote.finish(request, asker(context))

    def _with_asker(self, action: pb.Action) -> pb.Action:
        """An agent calls a tool for whoever asked for its goal."""
        if action.source == "agent" and not action.asked_by:
            with suppress(InputError):
                action.asked_by = self._asker_of_goal(action.goal)
        return action
