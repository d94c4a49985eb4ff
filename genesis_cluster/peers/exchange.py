"""Runs the sync of one open link against the stores."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from genesis_cluster.base.telemetry import metrics
from genesis_cluster.peers.inbox import Inbox
from genesis_cluster.peers.outbox import Outbox
from genesis_cluster.peers.protocol import sync
from genesis_cluster.peers.protocol.sync import Command, Session
from genesis_cluster.peers.wire import Wire
from genesis_cluster.peers.work_link import WorkLink

PING_SECONDS = 15
# A sync gives up on a peer that for this long has sent nothing but pings.
STALL_SECONDS = 300
POLL_SECONDS = 0.02


class Exchange:
    def __init__(
        self, peer: str, wire: Wire, session: Session, outbox: Outbox, inbox: Inbox, work: WorkLink
    ) -> None:
        self.ended = False
        self.work = work
        self._peer = peer
        self._wire = wire
        self._session = session
        self._outbox = outbox
        self._inbox = inbox
        self._turn = asyncio.Lock()
        self._changed = asyncio.Event()
        self._tickets = 0
        self._progress = time.monotonic()

    async def run(self) -> None:
        """Until the link fails, which is raised."""
        jobs = (self._listen(), self._offer(), self._ping(), self.work.serve())
        tasks = [asyncio.create_task(each) for each in jobs]
        try:
            await next(asyncio.as_completed(tasks))
        finally:
            self.close()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def close(self) -> None:
        if not self.ended:
            self.ended = True
            self.work.end()
            self._wire.close()

    def notice_change(self) -> None:
        self._changed.set()

    async def level(self) -> bool:
        """Wait until both directions are up to date. False if the link ends first."""
        ticket = self._tickets = self._tickets + 1
        # The cursor may have been wound back.
        await self._handle(self._want)
        await self._handle(partial(self._session.ask, ticket))
        while not (self.ended or self._session.is_level(ticket)):
            if not self._turn.locked() and time.monotonic() > self._progress + STALL_SECONDS:
                self.close()
            await asyncio.sleep(POLL_SECONDS)
        return self._session.is_level(ticket)

    async def _listen(self) -> None:
        await self._handle(self._want)
        # Nothing that was deleted while the link was down is to be sent.
        await asyncio.to_thread(self._outbox.refresh)
        while True:
            frame = self.work.receive(await self._wire.frame())
            if frame is not None and frame != sync.PING:
                await self._handle(partial(self._session.receive, frame))

    async def _offer(self) -> None:
        while await self._changed.wait():
            self._changed.clear()
            await self._handle(self._session.changed)

    async def _ping(self) -> None:
        while True:
            await asyncio.sleep(PING_SECONDS)
            self._wire.send(sync.PING)

    def _want(self) -> list[Command]:
        return self._session.want(self._inbox.cursor(self._peer), self._inbox.furthest(self._peer))

    async def _handle(self, event: Callable[[], list[Command]]) -> None:
        async with self._turn:
            commands = [] if self.ended else event()
            while commands and not self.ended:
                commands += await self._perform(commands.pop(0))
            self._progress = time.monotonic()

    async def _perform(self, command: Command) -> list[Command]:
        match command:
            case sync.Send(frame):
                self._wire.send(frame)
                return []
            case sync.Read(after, furthest):
                if batch := await asyncio.to_thread(self._outbox.sequence.after, after, furthest):
                    metrics.PEER_RECORDS.note(len(batch.entries), "sent")
                return self._session.read(batch)
            case sync.Store(sent):
                await asyncio.to_thread(self._inbox.store, self._peer, sent)
                return self._want()
            case sync.Refresh(ticket):
                await asyncio.to_thread(self._outbox.refresh)
                # The other side takes the answer to mean that this one wants nothing more, not even again.
                await asyncio.to_thread(self._inbox.rewind_misplaced, [self._peer])
                return self._want() + self._session.refreshed(ticket)
