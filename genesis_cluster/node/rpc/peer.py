from grpc import ServicerContext

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.v1 import peer_pb2 as pb
from genesis_cluster.v1.peer_pb2_grpc import PeerServiceServicer


class PeerService(PeerServiceServicer):
    def __init__(self, actors: NodeActors) -> None:
        self._peers = actors.peers
        self._identity = actors.config.home.identity

    def Invite(self, request: pb.InviteRequest, context: ServicerContext) -> pb.Invitation:
        return self._peers.remote.invite(request)

    def Join(self, request: pb.JoinRequest, context: ServicerContext) -> pb.Peer:
        return self._peers.remote.join(request)

    def ListPeers(self, request: pb.ListPeersRequest, context: ServicerContext) -> pb.ListPeersResponse:
        # Merely looking does not make a key, or start the actor.
        return self._peers.remote.overview() if self._identity.exists() else pb.ListPeersResponse()

    def Share(self, request: pb.ShareRequest, context: ServicerContext) -> pb.SharedProject:
        return self._peers.remote.share(request)

    def Sync(self, request: pb.SyncRequest, context: ServicerContext) -> pb.ListPeersResponse:
        return self._peers.remote.sync(request) if self._identity.exists() else pb.ListPeersResponse()

    def UpdatePeer(self, request: pb.UpdatePeerRequest, context: ServicerContext) -> pb.Peer:
        return self._peers.remote.update(request)

    def Revoke(self, request: pb.RevokeRequest, context: ServicerContext) -> pb.Peer:
        return self._peers.remote.revoke(request)

    def Purge(self, request: pb.PurgeRequest, context: ServicerContext) -> pb.PurgeResponse:
        return self._peers.remote.purge(request)

    def RotateKey(self, request: pb.RotateKeyRequest, context: ServicerContext) -> pb.ListPeersResponse:
        return self._peers.remote.rotate()

    def Lend(self, request: pb.LendRequest, context: ServicerContext) -> pb.Peer:
        return self._peers.remote.lend(request)

    def CheckLender(self, request: pb.CheckLenderRequest, context: ServicerContext) -> pb.Peer:
        return self._peers.part(lambda actor: actor.borrowing).remote.check(request.peer)

    def ListPeerEvents(
        self, request: pb.ListPeerEventsRequest, context: ServicerContext
    ) -> pb.ListPeerEventsResponse:
        return self._peers.remote.events() if self._identity.exists() else pb.ListPeerEventsResponse()
