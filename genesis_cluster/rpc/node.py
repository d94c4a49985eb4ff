import os
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

from grpc import ServicerContext

from genesis_cluster.v1 import node_pb2 as pb
from genesis_cluster.v1.node_pb2_grpc import NodeServiceServicer


@dataclass
class NodeService(NodeServiceServicer):
    address: str
    actors: Callable[[], list[pb.Actor]]
    staying_up: Event
    stopping: Event

    def GetStatus(self, request: pb.GetStatusRequest, context: ServicerContext) -> pb.NodeStatus:
        return pb.NodeStatus(running=True, grpc_address=self.address, actors=self.actors(), pid=os.getpid())

    def StayUp(self, request: pb.StayUpRequest, context: ServicerContext) -> pb.StayUpResponse:
        self.staying_up.set()
        return pb.StayUpResponse()

    def Shutdown(self, request: pb.ShutdownRequest, context: ServicerContext) -> pb.ShutdownResponse:
        self.stopping.set()
        return pb.ShutdownResponse()
