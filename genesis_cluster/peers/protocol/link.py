"""Mutual authentication over a channel. The dialler goes first, so a listener tells strangers nothing."""

import hmac
from dataclasses import dataclass
from enum import Enum, auto

from pydantic import TypeAdapter

from genesis_cluster.peers.protocol.channel import Channel
from genesis_cluster.peers.protocol.encoding import PublicKey, Shape, Signature, Violation, pack
from genesis_cluster.peers.protocol.identity import Identity, Keys, check_chain, verify

FRAME_BYTES = 4 << 20

_KNOCK = Shape(
    "knock", TypeAdapter(tuple[tuple[PublicKey, ...], tuple[Signature, ...], PublicKey, bytes, Signature])
)
_WELCOME = Shape("welcome", TypeAdapter(tuple[tuple[PublicKey, ...], tuple[Signature, ...], Signature]))


class Stage(Enum):
    GREETING = auto()
    KNOCKED = auto()
    """The dialler waits for the welcome; the listener for its owner's `admit`."""
    OPEN = auto()


@dataclass(frozen=True)
class Introduced:
    """The other side has shown that it holds the last of these keys. Whether it is welcome is not said."""

    keys: Keys
    proof: bytes = b""
    """Set if it claims to have an invitation."""
    binding: bytes = b""

    def holds(self, secret: bytes) -> bool:
        return hmac.compare_digest(self.proof, _proof(secret, self.binding))


class Link:
    """Bytes go into `channel` and come out of it. After a Violation, nothing more may be asked of it."""

    def __init__(self, identity: Identity, *, dialled: bytes = b"", secret: bytes = b"") -> None:
        """A dialler gives the last key that it knows of the other side, and an invitation's `secret`."""
        self.channel = Channel(dialling=bool(dialled))
        self.stage = Stage.GREETING
        self.identity = identity
        self._dialled = dialled
        self._secret = secret
        self._caller: Keys = ()

    def next_event(self) -> Introduced | bytes | None:
        """`Introduced` once, and then frames. None means that more bytes are needed."""
        frame = self.channel.next_frame()
        if self._dialled and self.stage is Stage.GREETING and self.channel.transcript:
            self._knock()
        if frame is None or self.stage is Stage.OPEN:
            return frame
        if self._dialled:
            return self._read_welcome(frame)
        if self.stage is Stage.GREETING:
            return self._read_knock(frame)
        raise Violation("a frame before the welcome")

    def admit(self) -> None:
        assert self.stage is Stage.KNOCKED and self._caller
        own = self.identity
        signature = own.sign("welcome", self.channel.transcript, self._caller, own.keys)
        self.channel.send(pack(own.keys, own.endorsements, signature))
        self._open()

    def send(self, frame: bytes) -> None:
        assert self.stage is Stage.OPEN
        self.channel.send(frame)

    def _knock(self) -> None:
        own = self.identity
        binding = pack(self.channel.transcript, own.keys, self._dialled)
        # Not the secret itself, since whoever answered has yet to show its key.
        proof = _proof(self._secret, binding) if self._secret else b""
        self.channel.send(pack(own.keys, own.endorsements, self._dialled, proof, own.sign("knock", binding)))
        self.stage = Stage.KNOCKED

    def _read_knock(self, frame: bytes) -> Introduced:
        keys, endorsements, dialled, proof, signature = _KNOCK.read(frame)
        if dialled not in self.identity.keys:
            raise Violation("the knock is meant for another instance")
        check_chain(keys, endorsements)
        binding = pack(self.channel.transcript, keys, dialled)
        verify(keys[-1], signature, "knock", binding)
        self.stage, self._caller = Stage.KNOCKED, keys
        return Introduced(keys, proof, binding)

    def _read_welcome(self, frame: bytes) -> Introduced:
        keys, endorsements, signature = _WELCOME.read(frame)
        if self._dialled not in keys:
            raise Violation("another instance answered")
        check_chain(keys, endorsements)
        verify(keys[-1], signature, "welcome", self.channel.transcript, self.identity.keys, keys)
        self._open()
        return Introduced(keys)

    def _open(self) -> None:
        self.stage, self.channel.frame_bytes = Stage.OPEN, FRAME_BYTES


def _proof(secret: bytes, binding: bytes) -> bytes:
    return hmac.digest(secret, binding, "sha256")
