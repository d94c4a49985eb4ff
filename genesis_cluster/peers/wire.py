"""A link on a TCP connection."""

import asyncio
from contextlib import suppress

from genesis_cluster.base.telemetry import metrics
from genesis_cluster.peers.protocol.encoding import Violation
from genesis_cluster.peers.protocol.link import FRAME_BYTES, Introduced, Link

READ_BYTES = 64 << 10
SILENCE_SECONDS = 45
# An honest peer asks for a batch only when it has read the last.
MOST_UNSENT_BYTES = 4 * FRAME_BYTES


class Wire:
    def __init__(self, link: Link, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.link = link
        self._reader = reader
        self._writer = writer

    async def introduction(self) -> Introduced:
        event = await self._next()
        assert isinstance(event, Introduced)
        return event

    async def frame(self) -> bytes:
        event = await self._next()
        assert isinstance(event, bytes)
        return event

    def send(self, frame: bytes) -> None:
        if self._writer.transport.get_write_buffer_size() > MOST_UNSENT_BYTES:
            raise Violation("the other side asks, but does not read")
        self.link.send(frame)
        self.flush()

    def flush(self) -> None:
        if (data := self.link.channel.take_outgoing()) and not self._writer.is_closing():
            metrics.PEER_BYTES.note(len(data), "sent")
            self._writer.write(data)

    def close(self) -> None:
        self.link.channel.end()
        with suppress(OSError):
            self.flush()
        # Not `close`, which would go on sending a revoked peer what is queued for it.
        self._writer.transport.abort()

    async def _next(self) -> Introduced | bytes:
        while (event := self.link.next_event()) is None:
            self.flush()
            if self.link.channel.ended:
                raise ConnectionError("the other side closed the link")
            async with asyncio.timeout(SILENCE_SECONDS):
                data = await self._reader.read(READ_BYTES)
            metrics.PEER_BYTES.note(len(data), "received")
            try:
                self.link.channel.receive(data)
            except Violation as cut:
                raise ConnectionError(str(cut)) from None
        return event


def in_words(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "it does not answer in time"
    if isinstance(error, ConnectionRefusedError):
        return "nothing listens there"
    return (getattr(error, "strerror", None) or str(error)).partition("\n")[0]
