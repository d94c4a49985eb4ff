"""Pairing with other instances, sharing with them and lending to them, as `Client.peers` gives it."""

from collections.abc import Callable

from genesis_cluster.client.connection import Connection
from genesis_cluster.client.embedder import EmbedderSupply
from genesis_cluster.config import Settings
from genesis_cluster.errors import InputError
from genesis_cluster.v1 import peer_pb2 as pb
from genesis_cluster.v1.model_pb2 import ModelEndpoint

WATCH_SECONDS = 120


class Peers:
    """A `peer` is its name, its id, or the start of that."""

    def __init__(
        self,
        node: Connection,
        embedder: EmbedderSupply,
        notify: Callable[[str], None] = lambda message: None,
        settings: Callable[[], Settings] = Settings.model_construct,
    ) -> None:
        self._node = node
        self._notify = notify
        self._settings = settings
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

    def lend(
        self, peer: str, *, goals: int = 0, seconds: float = 0, size: int = 0, model: str | None = None
    ) -> pb.Peer:
        """Let it send goals here: so many at once, for so long and with so many bytes in 24 hours.

        A zero keeps that limit as it is, or gives it its default. Its sandboxes get the limits that the
        settings give now. `model` is an embedded or a vLLM model for its searches, or "none".
        """
        if min(goals, seconds, size) < 0:
            raise InputError("bad_request", "a quota cannot be negative\nGive a positive number.")
        request = pb.LendRequest(
            peer=peer,
            quota=pb.WorkAmount(goals=goals, seconds=seconds, bytes=size),
            limits=self._settings().limits(),
            model=None if model is None else self._own_model(model),
        )
        return self._ask(lambda node: node.peer.Lend, request)

    def unlend(self, peer: str) -> pb.Peer:
        """Its goals here end, and its files are deleted."""
        return self._ask(lambda node: node.peer.Lend, pb.LendRequest(peer=peer, stop=True))

    def check_lender(self, peer: str) -> pb.Peer:
        """Raises unless it would take a goal now. Only the answer's id and name are set."""
        return self._ask(lambda node: node.peer.CheckLender, pb.CheckLenderRequest(peer=peer))

    def watch(self, peer: str, *, seconds: float = WATCH_SECONDS) -> pb.Peer:
        """Note an event when it has been away for `seconds`, and when it is back."""
        return self._ask(
            lambda node: node.peer.UpdatePeer, pb.UpdatePeerRequest(peer=peer, watch_seconds=seconds)
        )

    def unwatch(self, peer: str) -> pb.Peer:
        return self.watch(peer, seconds=0)

    def events(self) -> list[pb.PeerEvent]:
        """Of the peers that are watched, newest first."""
        return list(self._ask(lambda node: node.peer.ListPeerEvents, pb.ListPeerEventsRequest()).events)

    def revoke(self, peer: str) -> pb.Peer:
        return self._ask(lambda node: node.peer.Revoke, pb.RevokeRequest(peer=peer))

    def purge(self, peer: str) -> pb.PurgeResponse:
        return self._ask(lambda node: node.peer.Purge, pb.PurgeRequest(peer=peer))

    def rotate_key(self) -> pb.ListPeersResponse:
        return self._ask(lambda node: node.peer.RotateKey, pb.RotateKeyRequest())

    def _own_model(self, name: str) -> ModelEndpoint:
        from genesis_cluster.core.models.choice import choose_models
        from genesis_cluster.core.models.spec import Served, parse_spec

        if isinstance(spec := parse_spec(name), Served):
            raise InputError(
                "bad_model",
                f"{spec} cannot be lent, since the node does not run it\n"
                "Name an embedded or a vLLM model, or none.",
            )
        alone = self._settings().model_copy(
            update={"model": str(spec), "fallback_models": [], "larger_model": ""}
        )
        return next(iter(choose_models(alone, {}, self._notify, self._node.host).endpoints), ModelEndpoint())
