"""An event loop on the scheduler, and TCP between its machines.

TCP sends a lost packet again, so loss shows in two ways: a stream stalls and then goes on, or it goes silent
for good while both ends believe that it is open.
"""

import asyncio
import errno
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benchmarks.simulation.scheduler import Process, Strand, scheduler

LONGEST_LATENCY = 0.03
RESEND_SECONDS = 1
SPLIT_CHANCE = 0.2

NewProtocol = Callable[[], asyncio.Protocol]


class Network:
    def __init__(self) -> None:
        self.begin()

    def begin(self) -> None:
        self.random = scheduler.stream("network")
        self.down_until = 0.0
        self.servers: dict[tuple[str, int], Server] = {}
        self.ends: list[End] = []

    def latency(self) -> float:
        return LONGEST_LATENCY * self.random.random()

    def open_ends(self) -> list["End"]:
        return [end for end in self.ends if not end.is_closing() and end.loop.process.alive]

    def drop(self, process: Process, *, silently: bool) -> None:
        """The kernel resets a killed process's connections. After a power cut nobody does."""
        for end in (each for each in self.ends if each.loop.process is process and not each.is_closing()):
            if not silently:
                end.send(None)
            elif end.other in self.open_ends():
                scheduler.note("a link is left half open", "links left half open")


network = Network()


class Loop(asyncio.BaseEventLoop):
    def __init__(self) -> None:
        super().__init__()
        self.process = scheduler.strand.process
        assert self.process.machine
        self.host = self.process.machine.name
        self._selector = self
        self._sleeper: Strand | None = None

    def select(self, timeout: float | None) -> None:
        if timeout != 0:
            self._sleeper = scheduler.strand
            scheduler.pause(timeout)
            self._sleeper = None

    def _process_events(self, events: None) -> None:
        """There are no descriptors to watch."""

    def _write_to_self(self) -> None:
        if self._sleeper is not None:
            scheduler.wake(self._sleeper)

    async def create_server(self, factory: NewProtocol, host: str, port: int) -> "Server":  # type: ignore[override]
        server = network.servers[host, port] = Server(self, factory, (host, port))
        return server

    async def create_connection(  # type: ignore[override]
        self, factory: NewProtocol, host: str, port: int
    ) -> tuple["End", asyncio.Protocol]:
        await asyncio.sleep(network.latency())
        while scheduler.now < network.down_until:
            scheduler.counts["packets lost and sent again"] += 1
            await asyncio.sleep(RESEND_SECONDS)
        server = network.servers.get((host, port))
        if not (server and server.loop.process.alive):
            raise ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")
        near, far = End(self, (host, port)), End(server.loop, (self.host, 40_000 + len(network.ends)))
        near.other, far.other = far, near
        network.ends += [near, far]
        near.attach(factory)
        server.loop.call_soon_threadsafe(far.attach, server.factory)
        return near, near.protocol


@dataclass(frozen=True)
class Server:
    loop: Loop
    factory: NewProtocol
    address: tuple[str, int]

    @property
    def sockets(self) -> list["Server"]:
        return [self]

    def getsockname(self) -> tuple[str, int]:
        return self.address

    def close(self) -> None:
        del network.servers[self.address]


class End(asyncio.Transport):
    """One end of a connection."""

    other: "End"

    def __init__(self, loop: Loop, peer: tuple[str, int]) -> None:
        super().__init__({"peername": peer})
        self.loop = loop
        self.unheard = False
        """Nothing that it sends arrives any more, as when a router has forgotten the connection."""
        self._closed = False
        self._arriving: deque[bytes | None] = deque()

    def attach(self, factory: NewProtocol) -> None:
        self.protocol = factory()
        self.protocol.connection_made(self)

    def write(self, data: Any) -> None:
        cut = network.random.randrange(len(data)) if network.random.random() < SPLIT_CHANCE else 0
        for packet in filter(None, (data[:cut], data[cut:])):
            self.send(bytes(packet))

    def send(self, packet: bytes | None) -> None:
        """None resets the connection."""
        machine = self.other.loop.process.machine
        if self.unheard or not (machine and machine.process.alive):
            scheduler.counts["packets lost for good"] += 1
        elif self.other.loop.process.alive:
            self.other._expect(packet)
        else:
            # It has restarted, and does not know this connection.
            self._expect(None)

    def get_write_buffer_size(self) -> int:
        return 0

    def is_closing(self) -> bool:
        return self._closed

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.send(None)
            self.loop.call_soon_threadsafe(self.protocol.connection_lost, None)

    abort = close

    def _expect(self, packet: bytes | None) -> None:
        self._arriving.append(packet)
        self.loop.call_later(network.latency(), self._deliver)
        self.loop._write_to_self()

    def _deliver(self) -> None:
        if scheduler.now < network.down_until:
            scheduler.counts["packets lost and sent again"] += 1
            self.loop.call_later(network.down_until - scheduler.now + network.latency(), self._deliver)
        elif self._closed:
            self._arriving.popleft()
        elif (packet := self._arriving.popleft()) is None:
            self._closed = True
            self.protocol.connection_lost(ConnectionResetError(errno.ECONNRESET, "Connection reset by peer"))
        else:
            self.protocol.data_received(packet)


def install() -> None:
    vars(asyncio).update(new_event_loop=Loop)
