from grpc import ServicerContext

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.node.access.audit_entries import enter_in_audit
from genesis_cluster.node.rpc.call import asker
from genesis_cluster.v1 import peer_pb2 as pb
from genesis_cluster.v1.peer_pb2_grpc import PeerServiceServicer


class PeerService(PeerServiceServicer):
    def __init__(self, actors: NodeActors) -> None:
        self._peers = actors.peers
        self._home = actors.config.home
        self._identity = self._home.identity

    def Invite(self, request: pb.InviteRequest, context: ServicerContext) -> pb.Invitation:
        invitation = self._peers.remote.invite(request)
        self._audit(context, "invite_peer", f"invite a peer to {invitation.address}")
        return invitation

    def Join(self, request: pb.JoinRequest, context: ServicerContext) -> pb.Peer:
        peer = self._peers.remote.join(request)
        self._audit(context, "join_peer", f"pair with {_called(peer)} at {peer.address}")
        return peer

    def ListPeers(self, request: pb.ListPeersRequest, context: ServicerContext) -> pb.ListPeersResponse:
        # Merely looking does not make a key, or start the actor.
        return self._peers.remote.overview() if self._identity.exists() else pb.ListPeersResponse()

    def Share(self, request: pb.ShareRequest, context: ServicerContext) -> pb.SharedProject:
        shared = self._peers.remote.share(request)
        verb = "unshare" if request.withdraw else "share"
        self._audit(context, f"{verb}_project", f"{verb} the project {shared.project}")
        return shared

    def Sync(self, request: pb.SyncRequest, context: ServicerContext) -> pb.ListPeersResponse:
        return self._peers.remote.sync(request) if self._identity.exists() else pb.ListPeersResponse()

    def UpdatePeer(self, request: pb.UpdatePeerRequest, context: ServicerContext) -> pb.Peer:
        peer = self._peers.remote.update(request)
        if request.HasField("trusted"):
            verb = "trust" if request.trusted else "distrust"
            self._audit(context, f"{verb}_peer", f"{verb} {_called(peer)}")
        return peer

    def Revoke(self, request: pb.RevokeRequest, context: ServicerContext) -> pb.Peer:
        peer = self._peers.remote.revoke(request)
        self._audit(context, "revoke_peer", f"revoke {_called(peer)}")
        return peer

    def Purge(self, request: pb.PurgeRequest, context: ServicerContext) -> pb.PurgeResponse:
        purged = self._peers.remote.purge(request)
        self._audit(context, "purge_peer", f"delete all that peer {purged.id} has sent")
        return purged

    def RotateKey(self, request: pb.RotateKeyRequest, context: ServicerContext) -> pb.ListPeersResponse:
        overview = self._peers.remote.rotate()
        self._audit(context, "rotate_key", "change the key that peers know")
        return overview

    def Lend(self, request: pb.LendRequest, context: ServicerContext) -> pb.Peer:
        peer = self._peers.remote.lend(request)
        if request.stop:
            self._audit(context, "unlend_peer", f"stop lending to {_called(peer)}")
        else:
            self._audit(context, "lend_peer", f"lend to {_called(peer)}: {_terms(peer.lending)}")
        return peer

    def CheckLender(self, request: pb.CheckLenderRequest, context: ServicerContext) -> pb.Peer:
        return self._peers.part(lambda actor: actor.borrowing).remote.check(request.peer)

    def ListPeerEvents(
        self, request: pb.ListPeerEventsRequest, context: ServicerContext
    ) -> pb.ListPeerEventsResponse:
        return self._peers.remote.events() if self._identity.exists() else pb.ListPeerEventsResponse()

    def _audit(self, context: ServicerContext, name: str, summary: str) -> None:
        enter_in_audit(self._home, name, summary, asker(context))


def _called(peer: pb.Peer) -> str:
    return f"peer {peer.id} ({peer.name})" if peer.name else f"peer {peer.id}"


def _terms(lending: pb.Lending) -> str:
    quota, model = lending.quota, lending.model.name or "no model"
    return f"{quota.goals} at once, {quota.seconds:,g} s and {quota.bytes >> 20:,} MB in 24 hours, {model}"
