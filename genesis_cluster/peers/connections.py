"""Listens and dials, and keeps one link to each peer. All of it runs on one event loop."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from genesis_cluster.base.telemetry import metrics
from genesis_cluster.config import split_address
from genesis_cluster.errors import EnvironmentFault, GenesisError, InputError
from genesis_cluster.peers.directory import Directory
from genesis_cluster.peers.exchange import Exchange
from genesis_cluster.peers.inbox import Inbox
from genesis_cluster.peers.outbox import Outbox
from genesis_cluster.peers.protocol.caller_limits import HANDSHAKE_SECONDS, CallerLimits
from genesis_cluster.peers.protocol.encoding import Violation
from genesis_cluster.peers.protocol.identity import Keys
from genesis_cluster.peers.protocol.invitation import Invitation
from genesis_cluster.peers.protocol.link import Link, Stage
from genesis_cluster.peers.protocol.sync import Session
from genesis_cluster.peers.wire import Wire, in_words
from genesis_cluster.peers.work_link import RevokedThere, Serve, WorkLink
from genesis_cluster.stored.peers_pb2 import Pairing

log = logging.getLogger(__name__)

FIRST_DELAY, LONGEST_DELAY = 0.25, 5.0
# For a peer that answered, but would not have this instance.
LONGEST_DELAY_IF_REFUSED = 60.0
# A peer that this instance invited cannot be called, but calls within this time.
CALL_SECONDS = LONGEST_DELAY + 1
SYNC_ATTEMPTS = 3
POLL_SECONDS = 0.05
# A host name that is too long fails as a UnicodeError.
LINK_FAULTS = (OSError, Violation, UnicodeError)


class Refused(ConnectionError):
    """The knock was sent, and the other side hung up."""


class Connections:
    def __init__(self, directory: Directory, outbox: Outbox, inbox: Inbox, serve: Serve) -> None:
        self.exchanges: dict[str, Exchange] = {}
        self.listeners: dict[str, asyncio.Server] = {}
        self.problems: dict[str, str] = {}
        """By peer, and by address to listen on."""
        self.refused_by: set[str] = set()
        """The peers that hung up on the last knock."""
        self.revoked_by: set[str] = set()
        """Those that have said why."""
        self.on_revoked: Callable[[str], object] = lambda peer: None
        self._serve = serve
        self._handshakes: set[tuple[str, object]] = set()
        """Those under way, each with the peer that is dialled. A caller's is not known yet."""
        self._directory = directory
        self._outbox = outbox
        self._inbox = inbox
        self._caller_limits = CallerLimits()
        self._preferred: set[Exchange] = set()
        self._dialling: dict[str, asyncio.Event] = {}
        """Setting a peer's event cuts the wait before its next attempt short."""
        self._tasks: set[asyncio.Task[None]] = set()
        self._listening = asyncio.Lock()

    async def adjust(self) -> None:
        """Listen and dial as the directory says."""
        async with self._listening:
            wanted = self._directory.listens()
            for address in self.listeners.keys() - wanted:
                self.listeners.pop(address).close()
            for address in wanted - self.listeners.keys():
                try:
                    await self._listen(address)
                except EnvironmentFault as fault:
                    self.problems[address] = in_words(fault)
        for pairing in self._directory.paired():
            if pairing.dial and pairing.id not in self._dialling:
                self._dialling[pairing.id] = asyncio.Event()
                self._spawn(self._keep_dialling(pairing.id))

    async def invite(self, listen: str, make: Callable[[str], Invitation]) -> Invitation:
        """`make` gets the address as it was bound."""
        async with self._listening:
            return make(listen if listen in self.listeners else await self._listen(listen))

    async def join(self, invitation: Invitation, name: str) -> Pairing:
        try:
            wire, keys = await self._dial(invitation.address, invitation.key, invitation.secret)
        except LINK_FAULTS as error:
            raise _join_failure(invitation, error) from None
        if not (pairing := self._directory.answered(keys, invited_at=invitation.address, name=name)):
            wire.close()
            raise InputError(
                "invite_refused",
                "the inviter uses a key that it had given up\n"
                "If it was restored from a copy, revoke it here and ask for a new invitation.",
            )
        self._connect(pairing, wire, dialled=True, invited=True)
        await self.adjust()
        return pairing

    async def sync(self, peer: str) -> bool:
        for _ in range(SYNC_ATTEMPTS):
            if not await self.reach(peer):
                break
            with suppress(*LINK_FAULTS):
                if await self.exchanges[peer].level():
                    return True
        return False

    async def reach(self, peer: str) -> bool:
        """Wait for a link. A peer is away only once each handshake that may be its own has failed."""
        if peer in self._dialling:
            self._dialling[peer].set()
        # In turns of the loop, since on a busy machine the time can pass while a call waits to be read.
        for _ in range(round(CALL_SECONDS / POLL_SECONDS)):
            if self.is_connected(peer) or peer in self.revoked_by:
                break
            await asyncio.sleep(POLL_SECONDS)
        begun = {each for each in self._handshakes if each[0] in (peer, "")}
        while not self.is_connected(peer) and begun & self._handshakes:
            await asyncio.sleep(POLL_SECONDS)
        return self.is_connected(peer)

    async def revoke(self, peer: str) -> None:
        if exchange := self.exchanges.get(peer):
            exchange.work.tell_revoked()
        await self.hang_up(peer)

    def is_connected(self, peer: str) -> bool:
        exchange = self.exchanges.get(peer)
        return exchange is not None and not exchange.ended

    def problem_of(self, peer: str) -> str:
        return self.problems.get(peer, "it has not called yet")

    def notice_change(self) -> None:
        for exchange in self.exchanges.values():
            exchange.notice_change()

    async def hang_up(self, *peers: str) -> None:
        for peer in self.exchanges.keys() & peers:
            self.exchanges[peer].close()
        await self.adjust()

    async def close(self) -> None:
        for listener in self.listeners.values():
            listener.close()
        # A connection that was already accepted starts one more.
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.get_running_loop().shutdown_default_executor()

    async def _listen(self, address: str) -> str:
        own = [each for each in self.listeners if split_address(each)[1] == split_address(address)[1]]
        cause = f"this instance listens on {own[0]}" if own else "it is taken, or not this machine's"
        try:
            server = await asyncio.start_server(self._answer, *split_address(address))
        except (OSError, UnicodeError):
            raise EnvironmentFault(
                "port_taken",
                f"cannot listen on {address}: {cause}\nChoose another.",
            ) from None
        bound = f"{address.rpartition(':')[0]}:{server.sockets[0].getsockname()[1]}"
        self.listeners[bound] = server
        self.problems.pop(bound, None)
        return bound

    def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        host, port, *_ = writer.get_extra_info("peername") or ("", 0)
        if self._caller_limits.enter(host, time.monotonic()):
            self._spawn(self._greet(reader, writer, host, port))
        else:
            metrics.PEER_REFUSALS.note(label="limit")
            writer.transport.abort()

    async def _greet(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, host: str, port: int
    ) -> None:
        wire, admitted = Wire(Link(self._directory.identity), reader, writer), False
        try:
            with self._shaking_hands(""):
                async with asyncio.timeout(HANDSHAKE_SECONDS):
                    caller = await wire.introduction()
            address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            # Nothing is awaited from here on, so a revocation comes wholly before or after.
            if pairing := self._directory.admit(caller, address):
                wire.link.admit()
                wire.flush()
                self._connect(pairing, wire, dialled=False, invited=bool(caller.proof))
                admitted = True
            else:
                metrics.PEER_REFUSALS.note(label="stranger")
        except LINK_FAULTS as error:
            metrics.PEER_REFUSALS.note(label="limit" if isinstance(error, TimeoutError) else "protocol")
        finally:
            self._caller_limits.leave(host)
            if not admitted:
                wire.close()

    async def _dial(self, address: str, key: bytes, secret: bytes = b"") -> tuple[Wire, Keys]:
        link = Link(self._directory.identity, dialled=key, secret=secret)
        async with asyncio.timeout(HANDSHAKE_SECONDS):
            wire = Wire(link, *await asyncio.open_connection(*split_address(address)))
            try:
                return wire, (await wire.introduction()).keys
            except BaseException as error:
                wire.close()
                if isinstance(error, ConnectionError) and link.stage is Stage.KNOCKED:
                    raise Refused("it refuses this instance, which it may have revoked") from None
                raise

    async def _keep_dialling(self, peer: str) -> None:
        delay, hurry = FIRST_DELAY, self._dialling[peer]
        try:
            while (pairing := self._directory.find(peer)).dial:
                longest = LONGEST_DELAY
                hurry.clear()
                if self.is_connected(peer):
                    began = time.monotonic()
                    while self.is_connected(peer):
                        await asyncio.sleep(FIRST_DELAY)
                    # A link that keeps failing at once is not to be hammered.
                    delay = FIRST_DELAY if time.monotonic() > began + LONGEST_DELAY else delay
                else:
                    try:
                        await self._call(pairing)
                        continue
                    except LINK_FAULTS as error:
                        self.problems[peer] = in_words(error)
                        self.refused_by.discard(peer)
                        if isinstance(error, Refused):
                            self.refused_by.add(peer)
                            longest = LONGEST_DELAY_IF_REFUSED
                delay = min(2 * delay, longest)
                # Python 3.11's `wait_for` can swallow a cancellation, and `close` would never return.
                with suppress(TimeoutError):
                    async with asyncio.timeout(delay * random.uniform(0.5, 1)):
                        await hurry.wait()
        finally:
            del self._dialling[peer]

    async def _call(self, pairing: Pairing) -> None:
        with self._shaking_hands(pairing.id):
            wire, keys = await self._dial(pairing.dial, pairing.keys[-1])
        if keys[0] != pairing.keys[0] or not (answered := self._directory.answered(keys)):
            wire.close()
            raise Violation("another instance answered")
        self._connect(answered, wire, dialled=True)

    @contextmanager
    def _shaking_hands(self, peer: str) -> Iterator[None]:
        self._handshakes.add(handshake := (peer, object()))
        try:
            yield
        finally:
            self._handshakes.remove(handshake)

    def _connect(self, pairing: Pairing, wire: Wire, *, dialled: bool, invited: bool = False) -> None:
        peer, identity = pairing.id, self._directory.identity
        if invited:
            # Not in a thread, or a link could start from the old cursor meanwhile. It seldom has work.
            self._inbox.welcome(peer)
        # The key was rotated during the handshake, and the peer would go on believing the old one.
        if wire.link.identity is not identity:
            wire.close()
            return
        # If each has invited the other, both dial; and both keep the link that the lesser id dialled.
        preferred = dialled == (identity.id < peer)
        if self.is_connected(peer):
            if not (preferred or invited) and self.exchanges[peer] in self._preferred:
                wire.close()
                return
            self.exchanges[peer].close()
        session, work = (
            Session(identity, pairing.keys[-1]),
            WorkLink(peer, pairing.keys[-1], wire, self._serve),
        )
        exchange = self.exchanges[peer] = Exchange(peer, wire, session, self._outbox, self._inbox, work)
        self.refused_by.discard(peer)
        self.revoked_by.discard(peer)
        self._preferred |= {exchange} if preferred else set()
        self.problems.pop(peer, None)
        self._spawn(self._run(peer, exchange))

    async def _run(self, peer: str, exchange: Exchange) -> None:
        problem = "a bug ended the link; see node.log"
        try:
            await exchange.run()
        except (*LINK_FAULTS, GenesisError) as error:
            problem = in_words(error)
            if isinstance(error, RevokedThere):
                self.revoked_by.add(peer)
                self.on_revoked(peer)
            metrics.PEER_REFUSALS.note(isinstance(error, Violation), "protocol")
            log.info("the link to peer %s ended: %s", peer, problem)
        finally:
            exchange.close()
            self._preferred.discard(exchange)
            if self.exchanges.get(peer) is exchange:
                del self.exchanges[peer]
                self.problems[peer] = problem
                with self._directory.changing(peer) as pairing:
                    pairing.last_seen = time.time()

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(partial(_reap, self._tasks))


def _reap(tasks: set[asyncio.Task[None]], task: asyncio.Task[None]) -> None:
    tasks.discard(task)
    if not task.cancelled() and (error := task.exception()):
        log.error("a peer link failed", exc_info=error)


def _join_failure(invitation: Invitation, error: Exception) -> GenesisError:
    if invitation.expires < time.time():
        return InputError("invite_refused", "the invitation has expired\nAsk for a new one.")
    if isinstance(error, Refused):
        return InputError(
            "invite_refused",
            f"{invitation.address} refused the invitation: it is used or has ended\n"
            "Ask for a new one. If this instance was restored from a copy, have it revoked there first.",
        )
    return EnvironmentFault(
        "peer_unreachable",
        f"cannot pair with {invitation.address}: {in_words(error)}\n"
        "Check that its node runs, and that this machine can reach that address.",
    )
