"""Pairing with other instances, and sharing with them, as `Client.peers` gives it."""

from genesis_cluster.client.connection import Connection
from genesis_cluster.client.embedder import EmbedderSupply
from genesis_cluster.v1 import peer_pb2 as pb


class Peers:
    """A `peer` is its name, its id, or the start of that."""

    def __init__(self, node: Connection, embedder: EmbedderSupply) -> None:
        self._ask = node.ask
        self._embedder = embedder

    def invite(
        self, listen: str = "", *, advertise: str = "", seconds: float = 0, name: str = ""
    ) -> pb.Invitation:
        """By default it lasts a day, and has the addresses of the last one."""
        request = pb.InviteRequest(listen=listen, advertise=advertise, seconds=seconds, name=name)
        return self._ask(lambda node: node.peer.Invite, request)

    def join(self, invite: str, *, name: str = "") -> pb.Peer:
        from genesis_cluster.peers.protocol.invitation import Invitation

        Invitation.parse(invite)  # Before a node is started for it.
        self._embedder.supply()
        return self._ask(lambda node: node.peer.Join, pb.JoinRequest(invite=invite, name=name))

    def overview(self) -> pb.ListPeersResponse:
        return self._ask(lambda node: node.peer.ListPeers, pb.ListPeersRequest())

    def share(self, project: str) -> pb.SharedProject:
        return self._ask(lambda node: node.peer.Share, pb.ShareRequest(project=project))

    def unshare(self, project: str) -> pb.SharedProject:
        return self._ask(lambda node: node.peer.Share, pb.ShareRequest(project=project, withdraw=True))

    def sync(self, *, from_start: bool = False) -> pb.ListPeersResponse:
        """Each peer's `synced` says whether it was reached."""
        self._embedder.supply()
        return self._ask(lambda node: node.peer.Sync, pb.SyncRequest(from_start=from_start))

    def trust(self, peer: str, trusted: bool = True) -> pb.Peer:
        return self._ask(lambda node: node.peer.UpdatePeer, pb.UpdatePeerRequest(peer=peer, trusted=trusted))

    def set_quota(self, peer: str, *, records: int = 0, size: int = 0) -> pb.Peer:
        """`size` is in bytes. A zero keeps that limit as it is."""
        request = pb.UpdatePeerRequest(peer=peer, quota=pb.Amount(records=records, bytes=size))
        return self._ask(lambda node: node.peer.UpdatePeer, request)

    def revoke(self, peer: str) -> pb.Peer:
        return self._ask(lambda node: node.peer.Revoke, pb.RevokeRequest(peer=peer))

    def purge(self, peer: str) -> pb.PurgeResponse:
        return self._ask(lambda node: node.peer.Purge, pb.PurgeRequest(peer=peer))

    def rotate_key(self) -> pb.ListPeersResponse:
        return self._ask(lambda node: node.peer.RotateKey, pb.RotateKeyRequest())
