from collections.abc import Callable
from dataclasses import dataclass

from grpc import ServicerContext

from genesis_cluster.base.home import Home
from genesis_cluster.peers.peers import Peers
from genesis_cluster.v1 import peer_pb2 as pb
from genesis_cluster.v1.peer_pb2_grpc import PeerServiceServicer


@dataclass
class PeerService(PeerServiceServicer):
    peers: Callable[[], Peers]
    home: Home

    def Invite(self, request: pb.InviteRequest, context: ServicerContext) -> pb.Invitation:
        return self.peers().invite(request)

    def Join(self, request: pb.JoinRequest, context: ServicerContext) -> pb.Peer:
        return self.peers().join(request)

    def ListPeers(self, request: pb.ListPeersRequest, context: ServicerContext) -> pb.ListPeersResponse:
        # Merely looking does not make a key, or start the actor.
        return self.peers().overview() if self.home.identity.exists() else pb.ListPeersResponse()

    def Share(self, request: pb.ShareRequest, context: ServicerContext) -> pb.SharedProject:
        return self.peers().share(request)

    def Sync(self, request: pb.SyncRequest, context: ServicerContext) -> pb.ListPeersResponse:
        return self.peers().sync(request) if self.home.identity.exists() else pb.ListPeersResponse()

    def UpdatePeer(self, request: pb.UpdatePeerRequest, context: ServicerContext) -> pb.Peer:
        return self.peers().update(request)

    def Revoke(self, request: pb.RevokeRequest, context: ServicerContext) -> pb.Peer:
        return self.peers().revoke(request)

    def Purge(self, request: pb.PurgeRequest, context: ServicerContext) -> pb.PurgeResponse:
        return self.peers().purge(request)

    def RotateKey(self, request: pb.RotateKeyRequest, context: ServicerContext) -> pb.ListPeersResponse:
        return self.peers().rotate()
