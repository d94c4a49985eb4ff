import os
from dataclasses import dataclass, field
from threading import Event

from grpc import ServicerContext

from genesis_cluster.actors.engine import Engines
from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.actors.remote import Remote
from genesis_cluster.core.models.hosting import host_model
from genesis_cluster.core.models.providers.service import OWN_PROVIDERS
from genesis_cluster.errors import InputError
from genesis_cluster.node.access.token_store import TokenStore
from genesis_cluster.node.rpc.call import asker
from genesis_cluster.v1 import node_pb2 as pb
from genesis_cluster.v1.model_pb2 import ModelEndpoint
from genesis_cluster.v1.node_pb2_grpc import NodeServiceServicer


@dataclass
class NodeService(NodeServiceServicer):
    actors: NodeActors
    staying_up: Event
    status: pb.NodeStatus = field(default_factory=lambda: pb.NodeStatus(running=True, pid=os.getpid()))
    """Its addresses are filled in as the servers start."""

    def GetStatus(self, request: pb.GetStatusRequest, context: ServicerContext) -> pb.NodeStatus:
        status = pb.NodeStatus(actors=self.actors.describe(), cluster=self.actors.config.settings.address)
        status.MergeFrom(self.status)
        return status

    def StayUp(self, request: pb.StayUpRequest, context: ServicerContext) -> pb.StayUpResponse:
        self.staying_up.set()
        return pb.StayUpResponse()

    def Shutdown(self, request: pb.ShutdownRequest, context: ServicerContext) -> pb.ShutdownResponse:
        self.actors.stopping.set()
        return pb.ShutdownResponse()

    def PrepareModel(self, request: pb.PrepareModelRequest, context: ServicerContext) -> ModelEndpoint:
        engines = self._engines()
        fleet = engines.part(lambda engines: engines.fleet)
        return host_model(
            request,
            self.actors.config.settings,
            engines.remote.obstacle,
            fleet.remote.prepare,
        )

    def BorrowModel(self, request: pb.BorrowModelRequest, context: ServicerContext) -> pb.ModelLoan:
        if request.endpoint.provider not in OWN_PROVIDERS:
            raise InputError(
                "bad_model", "a node lends only the models that it runs\nCall PrepareModel first."
            )
        base_url, api_key = self._engines().remote.lend(request.loan, request.endpoint)
        return pb.ModelLoan(base_url=base_url, api_key=api_key)

    def ReturnModel(self, request: pb.ReturnModelRequest, context: ServicerContext) -> pb.ReturnModelResponse:
        self._engines().remote.take_back(request.loan)
        return pb.ReturnModelResponse()

    def CreateToken(self, request: pb.CreateTokenRequest, context: ServicerContext) -> pb.CreateTokenResponse:
        return TokenStore(self.actors.config.home).create(request, asker(context))

    def RevokeToken(self, request: pb.RevokeTokenRequest, context: ServicerContext) -> pb.NamedToken:
        return TokenStore(self.actors.config.home).revoke(request.name, asker(context))

    def ListTokens(self, request: pb.ListTokensRequest, context: ServicerContext) -> pb.ListTokensResponse:
        return pb.ListTokensResponse(tokens=TokenStore(self.actors.config.home).all())

    def _engines(self) -> Remote[Engines]:
        return self.actors.planner.part(lambda actor: actor.engines)
