"""Peers as a whole: one method for each call of PeerService, and the thread that keeps the links."""

import asyncio
import logging
import socket
import time
from collections.abc import Awaitable, Callable, Coroutine
from threading import Thread
from typing import TypeVar

from genesis_cluster.base.home import Home
from genesis_cluster.base.project_names import project_name
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.telemetry import metrics
from genesis_cluster.config import split_address
from genesis_cluster.errors import GenesisError, InputError
from genesis_cluster.faculties.learning.schemas.library import Library
from genesis_cluster.faculties.memory.store import MemoryStore
from genesis_cluster.internal.exchange_pb2 import TrustOriginRequest
from genesis_cluster.peers.borrowing import Borrowing
from genesis_cluster.peers.connections import Connections
from genesis_cluster.peers.directory import Directory, checked_name, require_paired
from genesis_cluster.peers.goal_access import GoalAccess
from genesis_cluster.peers.inbox import Inbox
from genesis_cluster.peers.lending import Lending
from genesis_cluster.peers.outbox import Outbox
from genesis_cluster.peers.protocol.invitation import Invitation
from genesis_cluster.peers.sequence import Sequence
from genesis_cluster.peers.watches import Watches
from genesis_cluster.peers.wire import in_words
from genesis_cluster.stored.peers_pb2 import Pairing
from genesis_cluster.v1 import peer_pb2 as pb

log = logging.getLogger(__name__)
T = TypeVar("T")

TICK_SECONDS = 1
DAY = 86400
LONGEST_INVITATION = 30 * DAY
LONGEST_ADDRESS = 300


class Peers:
    def __init__(
        self, home: Home, memory: MemoryStore, library: Library, goals: GoalAccess | None = None
    ) -> None:
        """Without `goals` it shares, but neither lends nor borrows."""
        self._memory = memory
        self._library = library
        self._database = Database(home.peers)
        self._directory = Directory(home, self._database)
        self._outbox = Outbox(Sequence(self._database), self._directory, memory, library)
        self._inbox = Inbox(self._database, self._directory, memory, library)
        self._lending = Lending(home, self._database, self._directory, goals)
        self._board = Connections(self._directory, self._outbox, self._inbox, self._lending.serve)
        self._board.on_revoked = self._lending.drop_goals
        self._watches = Watches(self._database, self._directory)
        self._obstacles: dict[str, str] = {}
        self._loop = asyncio.new_event_loop()
        self.borrowing = Borrowing(self._database, self._directory, self._board, goals, self._loop)
        self._outbox.on_change = self._wake
        self._thread = Thread(target=self._loop.run_forever, name="peers", daemon=True)
        self._thread.start()
        self._await(self._board.adjust())
        # Each by itself, so that a memory that hangs stops neither a quota nor a watch.
        jobs = {
            "sharing": self._share,
            "lending": lambda: asyncio.to_thread(self._lending.tick),
            "borrowing": self.borrowing.tick,
            "watching": self._watch,
        }
        self._ticking = [
            asyncio.run_coroutine_threadsafe(self._tick(*job), self._loop) for job in jobs.items()
        ]

    def close(self) -> None:
        self._await(self._board.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._lending.close()
        self._loop.close()
        self._database.close()

    def is_expected(self) -> bool:
        """Whether another instance may call or be called."""
        return bool(self._directory.paired() or self._directory.invitations())

    def gauges(self) -> list[metrics.Reading]:
        links = [self._board.is_connected(each.id) for each in self._directory.paired()]
        return [
            metrics.PEERS.reading(links.count(True), "connected"),
            metrics.PEERS.reading(links.count(False), "away"),
        ]

    def invite(self, request: pb.InviteRequest) -> pb.Invitation:
        if not 0 <= request.seconds <= LONGEST_INVITATION:
            raise InputError("bad_request", "an invitation lasts for up to 30 days\nGive less time.")
        last, name = self._directory.choices(), checked_name(request.name)
        listen, advertise = _address(request.listen or last.listen), request.advertise
        advertise = advertise or ("" if request.listen else last.advertise)
        advertise = advertise and _address(advertise, dialled=True)

        def make(bound: str) -> Invitation:
            host, port = split_address(bound)
            own = f"{socket.gethostname()}:{port}" if _is_wildcard(host) else bound
            return self._directory.invite(bound, advertise or own, request.seconds or DAY, name)

        invitation = self._await(self._board.invite(listen, make))
        made = pb.Invitation(invite=str(invitation), address=invitation.address)
        made.expires.seconds = invitation.expires
        return made

    def join(self, request: pb.JoinRequest) -> pb.Peer:
        invitation, name = Invitation.parse(request.invite), checked_name(request.name)
        if invitation.key in self._directory.identity.keys:
            raise InputError("bad_invite", "this instance made that invitation\nUse it on the other one.")
        return self._describe(self._await(self._board.join(invitation, name)))[0]

    def overview(self) -> pb.ListPeersResponse:
        directory, pairings = self._directory, self._directory.pairings()
        problems = [self._board.problems.get(address, "") for address in sorted(directory.listens())]
        overview = pb.ListPeersResponse(
            id=directory.identity.id,
            key_rotations=len(directory.identity.endorsements),
            listening=sorted(self._board.listeners),
            open_invitations=len(directory.invitations()),
            shared=map(self._outbox.size_of, directory.choices().projects),
            problems=filter(None, [*problems, *self._obstacles.copy().values()]),
        )
        for pairing, peer in zip(pairings, self._describe(*pairings), strict=True):
            (overview.revoked if pairing.revoked else overview.peers).append(peer)
        return overview

    def share(self, request: pb.ShareRequest) -> pb.SharedProject:
        project = project_name(request.project)
        if request.withdraw and project not in self._directory.choices().projects:
            raise InputError(
                "not_shared", f"project {project!r} is not shared\n`genesis peer list` shows which are."
            )
        assert self._directory.identity  # From now on each node of this home starts the peer actor.
        return self._outbox.share(project, withdraw=request.withdraw)

    def refresh(self) -> None:
        """Bring what is offered up to date now, and not with the next tick."""
        self._outbox.refresh()

    def sync(self, request: pb.SyncRequest) -> pb.ListPeersResponse:
        peers = [each.id for each in self._directory.paired()]
        for peer in peers if request.from_start else ():
            self._inbox.rewind(peer)
        self._inbox.rewind_misplaced(peers)
        self._outbox.refresh()
        synced = self._await(self._sync(peers))
        # This costs as much as a first sync, so it is not done after every deletion.
        if roomier := [peer for peer in peers if synced[peer] and self._inbox.intake(peer).room_made]:
            for peer in roomier:
                self._inbox.rewind(peer)
            synced |= self._await(self._sync(roomier))
        overview = self.overview()
        for each in overview.peers:
            each.synced = synced.get(each.id, False)
        return overview

    def update(self, request: pb.UpdatePeerRequest) -> pb.Peer:
        with self._directory.changing(request.peer) as pairing:
            if request.trusted or request.watch_seconds:
                require_paired(pairing)
            if request.HasField("watch_seconds"):
                self._watches.set(pairing, request.watch_seconds)
            pairing.quota.MergeFrom(request.quota)
        if request.HasField("trusted"):
            self._memory.trust_origin(TrustOriginRequest(origin=pairing.id, trusted=request.trusted))
        if request.quota.ByteSize() and self._inbox.intake(pairing.id).over_quota:
            self._inbox.rewind(pairing.id)
            self._await(self._board.hang_up(pairing.id))
        return self._describe(pairing)[0]

    def lend(self, request: pb.LendRequest) -> pb.Peer:
        pairing = self._directory.find(request.peer)
        if request.stop:
            self._lending.stop(pairing.id)
        else:
            require_paired(pairing)
            self._lending.lend(pairing.id, request)
        return self._describe(pairing)[0]

    def events(self) -> pb.ListPeerEventsResponse:
        return self._watches.events()

    def revoke(self, request: pb.RevokeRequest) -> pb.Peer:
        pairing = self._directory.revoke(request.peer)
        self._await(self._board.revoke(pairing.id))
        self._lending.stop(pairing.id)
        self._memory.trust_origin(TrustOriginRequest(origin=pairing.id, trusted=False))
        return self._describe(pairing)[0]

    def purge(self, request: pb.PurgeRequest) -> pb.PurgeResponse:
        peer = self._directory.find(request.peer).id
        return pb.PurgeResponse(id=peer, purged=self._inbox.purge(peer))

    def rotate(self) -> pb.ListPeersResponse:
        self._directory.rotate()
        # Peers learn of the new key in the next handshake.
        self._await(self._board.hang_up(*(each.id for each in self._directory.paired())))
        return self.overview()

    def _describe(self, *pairings: Pairing) -> list[pb.Peer]:
        if not pairings:
            return []
        trusted, records = (
            self._memory.trust_origin(TrustOriginRequest()).origins,
            self._library.track_records(),
        )
        peers = []
        for pairing in pairings:
            intake, connected = self._inbox.intake(pairing.id), self._board.is_connected(pairing.id)
            peer = pb.Peer(
                id=pairing.id,
                name=pairing.name,
                address=pairing.dial or pairing.called_from,
                connected=connected,
                trusted=pairing.id in trusted,
                held=intake.held,
                quota=pairing.quota,
                over_quota=intake.over_quota,
                track_record=records.get(pairing.id),
                problem="" if connected or pairing.revoked else self._board.problem_of(pairing.id),
                lending=self._lending.describe(pairing.id),
                watch=pairing.watch if pairing.HasField("watch") else None,
            )
            peer.track_record.refused = intake.refused
            peer.last_seen.seconds = int(time.time() if connected else pairing.last_seen)
            peers.append(peer)
        return peers

    async def _sync(self, peers: list[str]) -> dict[str, bool]:
        return dict(zip(peers, await asyncio.gather(*map(self._board.sync, peers)), strict=True))

    async def _tick(self, name: str, job: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await job()
                self._obstacles.pop(name, None)
            except Exception as error:
                if (obstacle := f"{name} is held up: {in_words(error)}") != self._obstacles.get(name):
                    log.error("%s", obstacle, exc_info=not isinstance(error, GenesisError))
                self._obstacles[name] = obstacle
            await asyncio.sleep(TICK_SECONDS)

    async def _share(self) -> None:
        await self._board.adjust()
        await asyncio.to_thread(self._outbox.refresh)
        paired = [each.id for each in self._directory.paired()]
        if rewound := await asyncio.to_thread(self._inbox.rewind_misplaced, paired):
            await self._board.hang_up(*rewound)

    async def _watch(self) -> None:
        board, watched = self._board, (each.id for each in self._directory.paired() if each.HasField("watch"))
        if problems := {
            peer: None if board.is_connected(peer) else board.problem_of(peer) for peer in watched
        }:
            await asyncio.to_thread(self._watches.look, problems)

    def _wake(self) -> None:
        self._loop.call_soon_threadsafe(self._board.notice_change)

    def _await(self, work: Coroutine[None, None, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


def _address(text: str, *, dialled: bool = False) -> str:
    if not (text := text.strip().lower()):
        raise InputError("bad_usage", "the first invitation needs an address\nAdd --listen HOST:PORT.")
    try:
        host, port = split_address(text if len(text) <= LONGEST_ADDRESS else "")
    except ValueError:
        raise InputError("bad_usage", f"{text[:80]!r} is not an address\nWrite HOST:PORT.") from None
    if dialled and (_is_wildcard(host) or not port):
        raise InputError("bad_usage", f"nobody can dial {text}\nAdvertise this machine's name or address.")
    return f"{text.rpartition(':')[0]}:{port}"


def _is_wildcard(host: str) -> bool:
    return host in ("0.0.0.0", "::")
