"""Requests for work and their replies, on an open link and beside its sync.

Release 0.1.0 ends a link on a frame that it does not know. So an instance that knows these begins with
`GREETING`, which to that release is the answer to a question that it never asks. Whoever begins with anything
else is sent none of them.
"""

from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter

from genesis_cluster.peers.protocol.encoding import Number, Shape, Violation, pack

GREETING = pack("level", 0)
REVOKED = pack("work", "revoked", 0, b"")
# With the limits on a request and a reply, this bounds what can be queued before a ping or a batch.
MOST_OPEN_CALLS = 4

_START = REVOKED[: len(pack("work"))]
_FRAME = Shape("frame", TypeAdapter(tuple[Literal["work"], str, Number, bytes]))


@dataclass(frozen=True)
class Called:
    """Answer with `Calls.reply`."""

    number: int
    request: bytes


@dataclass(frozen=True)
class Replied:
    number: int
    reply: bytes


@dataclass(frozen=True)
class Revoked:
    """The other side has ended the pairing."""


@dataclass(frozen=True)
class ForSync:
    frame: bytes


class Calls:
    def __init__(self) -> None:
        self.understood: bool | None = None
        """Whether the other side knows these frames. None until its first frame has come."""
        self._count = 0
        self._made: set[int] = set()
        self._taken: set[int] = set()

    def call(self, request: bytes) -> tuple[int, bytes]:
        """Its number, and the frame to send."""
        assert self.understood and len(self._made) < MOST_OPEN_CALLS
        self._count += 1
        self._made.add(self._count)
        return self._count, pack("work", "call", self._count, request)

    def reply(self, number: int, reply: bytes) -> bytes:
        self._taken.remove(number)
        return pack("work", "reply", number, reply)

    def receive(self, frame: bytes) -> Called | Replied | Revoked | ForSync | None:
        if self.understood is None:
            self.understood = frame == GREETING
        if not (self.understood and frame.startswith(_START)):
            return None if frame == GREETING else ForSync(frame)
        _, kind, number, body = _FRAME.read(frame)
        if kind == "call":
            if number in self._taken or len(self._taken) == MOST_OPEN_CALLS:
                raise Violation("a call that was repeated, or one too many")
            self._taken.add(number)
            return Called(number, body)
        if kind == "reply":
            if number not in self._made:
                raise Violation("a reply to no call")
            self._made.remove(number)
            return Replied(number, body)
        # A later release may add kinds.
        return Revoked() if kind == "revoked" else None
