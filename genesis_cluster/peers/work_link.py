"""Makes and serves the calls of one open link. None of it waits for the sync's turn."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from genesis_cluster.peers.protocol import calls
from genesis_cluster.peers.protocol.calls import Calls
from genesis_cluster.peers.protocol.encoding import Violation
from genesis_cluster.peers.protocol.identity import Identity
from genesis_cluster.peers.wire import Wire

Serve = Callable[[str, Identity, bytes], Awaitable[bytes]]
"""From the caller's id, the identity that it knows this instance by, and its request, to the reply."""


class TooOld(Exception):
    """The other side knows no calls."""


class RevokedThere(ConnectionError):
    def __init__(self) -> None:
        super().__init__("it has revoked this instance")


class WorkLink:
    def __init__(self, peer: str, their_key: bytes, wire: Wire, serve: Serve) -> None:
        self.their_key = their_key
        self._peer = peer
        self._wire = wire
        self._serve = serve
        self._calls = Calls()
        self._called: asyncio.Queue[calls.Called] = asyncio.Queue()
        self._replies: dict[int, bytes | None] = {}
        """By the number of each call that is waited for."""
        self._open = 0
        self._changed = asyncio.Event()
        self._ended = False
        wire.send(calls.GREETING)

    async def call(self, request: bytes) -> bytes:
        await self._until(lambda: self._calls.understood is not None and self._open < calls.MOST_OPEN_CALLS)
        if not self._calls.understood:
            raise TooOld
        number, frame = self._calls.call(request)
        self._open, self._replies[number] = self._open + 1, None
        try:
            self._wire.send(frame)
            await self._until(lambda: self._replies[number] is not None)
            return self._replies[number] or b""
        finally:
            del self._replies[number]

    def receive(self, frame: bytes) -> bytes | None:
        """The frame, if it is the sync's."""
        event = self._calls.receive(frame)
        self._changed.set()
        match event:
            case calls.Called():
                self._called.put_nowait(event)
            case calls.Replied(number, reply):
                self._open -= 1
                if number in self._replies:
                    self._replies[number] = reply
            case calls.Revoked():
                raise RevokedThere
            case calls.ForSync():
                return frame
        return None

    async def serve(self) -> None:
        while True:
            called = await self._called.get()
            reply = await self._serve(self._peer, self._wire.link.identity, called.request)
            if not self._ended:
                self._wire.send(self._calls.reply(called.number, reply))

    def tell_revoked(self) -> None:
        """Or its goals would wait for this instance to come back."""
        if self._calls.understood and not self._ended:
            with suppress(Violation, OSError):
                self._wire.send(calls.REVOKED)

    def end(self) -> None:
        self._ended = True
        self._changed.set()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not self._ended and not condition():
            self._changed.clear()
            await self._changed.wait()
        if self._ended:
            raise ConnectionError("the link ended")
