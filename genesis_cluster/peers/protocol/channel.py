"""An encrypted, ordered stream of frames between two strangers. Who they are is settled in `link`."""

import struct

from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from genesis_cluster.peers.protocol.encoding import Violation

MAGIC = b"GNSP"
VERSION = 1
HANDSHAKE_FRAME_BYTES = 12 << 10

_HELLO = struct.Struct(">4sH32s")
_LENGTH = struct.Struct(">I")
_MESSAGE = sodium.crypto_secretstream_xchacha20poly1305_TAG_MESSAGE
_FINAL = sodium.crypto_secretstream_xchacha20poly1305_TAG_FINAL


class Channel:
    def __init__(self, *, dialling: bool) -> None:
        self.frame_bytes = HANDSHAKE_FRAME_BYTES
        self.transcript = b""
        """Both hellos, once they are known. From then on frames can be sent."""
        self.ended = False
        """The other side has said that nothing follows."""
        self._dialling = dialling
        public, self._secret = sodium.crypto_kx_keypair()
        self._hello = _HELLO.pack(MAGIC, VERSION, public)
        self._incoming = bytearray()
        self._outgoing = bytearray(self._hello if dialling else b"")
        self._sealing = sodium.crypto_secretstream_xchacha20poly1305_state()
        self._opening = sodium.crypto_secretstream_xchacha20poly1305_state()
        self._opening_key = b""
        """Kept only until the other side's header has come."""

    def receive(self, data: bytes) -> None:
        """Empty at the end of the stream. Call `next_frame` until it gives None before passing more."""
        if not data and not self.ended:
            raise Violation("the connection was cut")
        self._incoming += data

    def next_frame(self) -> bytes | None:
        try:
            return self._open() if self._greeted() and self._has_header() else None
        except CryptoError:
            raise Violation("a frame was altered, replayed or out of order") from None

    def send(self, frame: bytes) -> None:
        self._seal(frame, _MESSAGE)

    def end(self) -> None:
        if self.transcript:
            self._seal(b"", _FINAL)

    def take_outgoing(self) -> bytes:
        data, self._outgoing = bytes(self._outgoing), bytearray()
        return data

    def _greeted(self) -> bool:
        if self.transcript:
            return True
        if not MAGIC.startswith(self._incoming[: len(MAGIC)]):
            raise Violation("the other side is not a Genesis peer port")
        if (hello := self._take(_HELLO.size)) is None:
            return False
        if hello == self._hello:
            raise Violation("the hello was reflected")
        if not self._dialling:
            self._outgoing += self._hello
        _, version, theirs = _HELLO.unpack(hello)
        if version != VERSION:
            raise Violation(f"the other side speaks version {version} of the protocol, not {VERSION}")
        derive = (
            sodium.crypto_kx_client_session_keys if self._dialling else sodium.crypto_kx_server_session_keys
        )
        self._opening_key, key = derive(_HELLO.unpack(self._hello)[2], self._secret, theirs)
        self._secret = b""
        self._outgoing += sodium.crypto_secretstream_xchacha20poly1305_init_push(self._sealing, key)
        self.transcript = self._hello + hello if self._dialling else hello + self._hello
        return True

    def _has_header(self) -> bool:
        if self._opening_key and (
            header := self._take(sodium.crypto_secretstream_xchacha20poly1305_HEADERBYTES)
        ):
            sodium.crypto_secretstream_xchacha20poly1305_init_pull(self._opening, header, self._opening_key)
            self._opening_key = b""
        return not self._opening_key

    def _open(self) -> bytes | None:
        if self.ended and self._incoming:
            raise Violation("data after the last frame")
        if len(self._incoming) < _LENGTH.size:
            return None
        [length] = _LENGTH.unpack_from(self._incoming)
        if length > self.frame_bytes:
            raise Violation(f"a frame of over {self.frame_bytes:,} bytes")
        if (sealed := self._take(_LENGTH.size + length)) is None:
            return None
        frame, tag = sodium.crypto_secretstream_xchacha20poly1305_pull(self._opening, sealed[_LENGTH.size :])
        self.ended = tag == _FINAL
        return self._open() if self.ended else frame

    def _seal(self, frame: bytes, tag: int) -> None:
        sealed = sodium.crypto_secretstream_xchacha20poly1305_push(self._sealing, frame, tag=tag)
        self._outgoing += _LENGTH.pack(len(sealed)) + sealed

    def _take(self, size: int) -> bytes | None:
        if len(self._incoming) < size:
            return None
        taken = bytes(self._incoming[:size])
        del self._incoming[:size]
        return taken
