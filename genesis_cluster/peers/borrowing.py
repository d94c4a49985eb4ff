"""Sends this instance's goals to peers. The planner calls `advance` until a goal has its answer."""

import asyncio
import time
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock
from typing import TypeVar

from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.table import Table
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.internal import lending_pb2
from genesis_cluster.internal.lending_pb2 import PeerNews
from genesis_cluster.peers.connections import LINK_FAULTS, Connections
from genesis_cluster.peers.directory import Directory, require_paired
from genesis_cluster.peers.goal_access import GoalAccess
from genesis_cluster.peers.protocol.borrower import (
    CHECK,
    DONE,
    SHORT_PATIENCE_SECONDS,
    Borrower,
    Parties,
    ending,
)
from genesis_cluster.peers.protocol.lender import KEEP_ANSWER_SECONDS
from genesis_cluster.peers.work_link import TooOld
from genesis_cluster.stored.peers_pb2 import Borrowed
from genesis_cluster.v1.peer_pb2 import Peer

T = TypeVar("T")

POLL_SECONDS = 0.3
# `advance` returns this often, so that a goal can be stopped.
WAIT_SECONDS = 1
ENDING_SECONDS = 5


@dataclass
class _Sent:
    borrower: Borrower
    reply: Future[tuple[bytes, bytes]] | None = None
    pause: bool = False
    lock: Lock = field(default_factory=Lock)


class Borrowing:
    def __init__(
        self,
        database: Database,
        directory: Directory,
        connections: Connections,
        goals: GoalAccess | None,
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        self._borrowed = Table(database, "borrowed", Borrowed)
        self._directory = directory
        self._connections = connections
        self._goals = goals
        self._loop = loop
        self._sent: dict[str, _Sent] = {}

    def check(self, name: str) -> Peer:
        parties = self._parties(name)
        if not self._spawn(self._connections.reach(parties.lender)).result():
            raise self._absence(parties) or parties.away(self._connections.problem_of(parties.lender))
        calling = self._spawn(self._call(parties.lender, CHECK))
        try:
            parties.reply_in(calling.result(SHORT_PATIENCE_SECONDS)[0])
        except TooOld:
            raise parties.too_old() from None
        except LINK_FAULTS:
            calling.cancel()
            raise self._absence(parties) or parties.away("it does not answer") from None
        return Peer(id=parties.lender, name=parties.lender_name)

    def advance(self, borrowing: lending_pb2.Borrowing) -> PeerNews:
        """One request, or a second of waiting for its reply."""
        parties = self._parties(borrowing.peer)
        sent = self._sent.get(borrowing.goal) or self._begin(borrowing, parties)
        with sent.lock:
            borrower = sent.borrower
            if not sent.reply:
                time.sleep(POLL_SECONDS if sent.pause else 0)
                sent.reply = self._spawn(self._call(parties.lender, borrower.request()))
            if not wait([sent.reply], WAIT_SECONDS).done:
                return borrower.unanswered(time.monotonic())
            replied, sent.reply = sent.reply, None
            try:
                return borrower.replied(*replied.result(), time.monotonic())
            except TooOld:
                raise parties.too_old() from None
            except LINK_FAULTS:
                if absence := self._absence(parties):
                    raise absence from None
                problem = self._connections.problem_of(parties.lender)
                refused = parties.lender in self._connections.refused_by
                return borrower.unreachable(problem, time.monotonic(), refused=refused)
            finally:
                sent.pause = not borrower.sending

    async def tick(self) -> None:
        """Tell lenders of the goals that no longer wait for them, however those ended and whenever."""
        for borrowed in self._borrowed.values():
            if self._goals and not self._goals.awaits_peer(borrowed.goal):
                self._sent.pop(borrowed.goal, None)
                moot = self._directory.find(borrowed.peer).revoked
                if moot or time.time() - borrowed.since > KEEP_ANSWER_SECONDS or await self._end(borrowed):
                    await asyncio.to_thread(self._borrowed.delete, borrowed.goal)

    async def _end(self, borrowed: Borrowed) -> bool:
        with suppress(*LINK_FAULTS, TooOld):
            async with asyncio.timeout(ENDING_SECONDS):
                reply, _ = await self._call(borrowed.peer, ending(borrowed.goal))
            return reply == DONE
        return False

    def _begin(self, borrowing: lending_pb2.Borrowing, parties: Parties) -> _Sent:
        if not self._goals:
            raise EnvironmentFault("no_planner", "this instance runs no goals\nUse a node.")
        # Before the lender hears of the goal, so that it also hears of its end.
        self._borrowed.put(
            borrowing.goal, Borrowed(goal=borrowing.goal, peer=parties.lender, since=time.time())
        )
        sent = _Sent(Borrower(borrowing, parties, self._goals.read, time.monotonic()))
        return self._sent.setdefault(borrowing.goal, sent)

    async def _call(self, peer: str, request: bytes) -> tuple[bytes, bytes]:
        """The reply, and the key of whoever gave it."""
        if not self._connections.is_connected(peer):
            raise ConnectionError("there is no link")
        link = self._connections.exchanges[peer].work
        return await link.call(request), link.their_key

    def _parties(self, name: str) -> Parties:
        require_paired(pairing := self._directory.find(name))
        return Parties(self._directory.identity.id, pairing.id, pairing.name)

    def _absence(self, parties: Parties) -> Exception | None:
        """Why the peer will not be back, if that is known."""
        return parties.revoked() if parties.lender in self._connections.revoked_by else None

    def _spawn(self, work: Coroutine[None, None, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)
