"""An archive's header and its encrypted stream. docs/backup.md has the layout."""

import hashlib
import io
import struct
import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, TYPE_CHECKING, Self

from nacl import bindings as sodium
from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox
from nacl.pwhash import argon2id
from nacl.secret import SecretBox
from nacl.utils import random

from genesis_cluster.errors import InputError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

MAGIC = b"GENESIS-BACKUP"
VERSION = 1
CHUNK_BYTES = 1 << 16
# RFC 9106's choice for machines with little memory to spare.
PASSES, MEBIBYTES = 3, 64
# A header is read before anything vouches for it, so it may ask for no more than this.
MOST_PASSES, MOST_MEBIBYTES = 16, 1024

_PREFIX = struct.Struct(f">{len(MAGIC)}sH")
_WRAPPED = struct.Struct(">II16s72s")
_FIELDS = struct.Struct(f">{_WRAPPED.size}s80s24sI")
_CHECKSUM_BYTES = 16
HEADER_BYTES = _PREFIX.size + _FIELDS.size + _CHECKSUM_BYTES
SEALED_CHUNK_BYTES = CHUNK_BYTES + sodium.crypto_secretstream_xchacha20poly1305_ABYTES
_MORE = sodium.crypto_secretstream_xchacha20poly1305_TAG_MESSAGE
_FINAL = sodium.crypto_secretstream_xchacha20poly1305_TAG_FINAL


@dataclass(frozen=True)
class ArchiveKey:
    """Enough to write archives, but not to read them: a schedule keeps this, and not the passphrase."""

    public_key: bytes
    """Left out of the header, since whoever has it can write an archive that the passphrase opens."""
    wrapped_secret: bytes

    @classmethod
    def for_passphrase(cls, passphrase: str) -> Self:
        secret, salt = PrivateKey.generate(), random(argon2id.SALTBYTES)
        boxed = _box_of(passphrase, PASSES, MEBIBYTES, salt).encrypt(bytes(secret))
        return cls(bytes(secret.public_key), _WRAPPED.pack(PASSES, MEBIBYTES, salt, boxed))


class Encrypting(io.RawIOBase):
    """What is written to it is a whole archive only after `finish`."""

    def __init__(self, file: IO[bytes], archive_key: ArchiveKey) -> None:
        self._file = file
        self._pending = bytearray()
        self._state = sodium.crypto_secretstream_xchacha20poly1305_state()
        key = sodium.crypto_secretstream_xchacha20poly1305_keygen()
        opening = sodium.crypto_secretstream_xchacha20poly1305_init_push(self._state, key)
        sealed_key = SealedBox(PublicKey(archive_key.public_key)).encrypt(key)
        fields = _FIELDS.pack(archive_key.wrapped_secret, sealed_key, opening, int(time.time()))
        self._header = _with_checksum(_PREFIX.pack(MAGIC, VERSION) + fields)
        file.write(self._header)

    def write(self, data: "ReadableBuffer") -> int:
        self._pending += data
        while len(self._pending) >= CHUNK_BYTES:
            self._push(_MORE)
        return memoryview(data).nbytes

    def finish(self) -> None:
        self._push(_FINAL)

    def _push(self, tag: int) -> None:
        chunk = bytes(self._pending[:CHUNK_BYTES])
        del self._pending[:CHUNK_BYTES]
        self._file.write(
            sodium.crypto_secretstream_xchacha20poly1305_push(self._state, chunk, self._header, tag)
        )


class Decrypting(io.RawIOBase):
    """Gives out only what has been authenticated. That nothing is missing is known once it is at its end."""

    def __init__(self, file: IO[bytes], passphrase: str) -> None:
        self._file = file
        self._header = read_header(file)
        wrapped, sealed_key, opening, created = _FIELDS.unpack_from(self._header, _PREFIX.size)
        self.created = datetime.fromtimestamp(created, UTC)
        try:
            key = SealedBox(self._unwrap(wrapped, passphrase)).decrypt(sealed_key)
        except CryptoError:
            raise damaged(file.name, "its header was altered") from None
        self._state = sodium.crypto_secretstream_xchacha20poly1305_state()
        sodium.crypto_secretstream_xchacha20poly1305_init_pull(self._state, opening, key)
        self._chunks = self._pull()
        self._chunk = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if count := self._chunk.readinto(buffer):
            return count
        self._chunk = io.BytesIO(next(self._chunks, b""))
        return self._chunk.readinto(buffer)

    def _unwrap(self, wrapped: bytes, passphrase: str) -> PrivateKey:
        passes, mebibytes, salt, boxed = _WRAPPED.unpack(wrapped)
        if not (0 < passes <= MOST_PASSES and 0 < mebibytes <= MOST_MEBIBYTES):
            raise damaged(self._file.name, f"its key asks for {passes:,} passes over {mebibytes:,} MiB")
        box = _box_of(passphrase, passes, mebibytes, salt)
        try:
            return PrivateKey(box.decrypt(boxed))
        except CryptoError:
            raise InputError(
                "wrong_passphrase",
                f"that passphrase does not open {self._file.name}\nUse the one that it was written with.",
            ) from None

    def _pull(self) -> Iterator[bytes]:
        tag = _MORE
        while tag != _FINAL:
            # The final chunk is always short, so bytes added after it are read as part of it, and refused.
            sealed = self._file.read(SEALED_CHUNK_BYTES)
            try:
                chunk, tag = sodium.crypto_secretstream_xchacha20poly1305_pull(
                    self._state, sealed, self._header
                )
            except CryptoError:
                raise damaged(self._file.name, "it was cut short or altered") from None
            yield chunk


def read_header(file: IO[bytes]) -> bytes:
    """All that can be checked without the passphrase."""
    header = file.read(HEADER_BYTES)
    if not header.startswith(MAGIC) or len(header) < _PREFIX.size:
        raise InputError(
            "not_a_backup", f"{file.name} is not a Genesis backup\nName a file that `genesis backup` wrote."
        )
    if (version := _PREFIX.unpack_from(header)[1]) > VERSION:
        raise InputError(
            "newer_format",
            f"{file.name} has format {version}, and this Genesis reads format {VERSION}\nUpgrade Genesis.",
        )
    # The checksum only tells damage from a wrong passphrase. Each chunk authenticates the header.
    if len(header) < HEADER_BYTES or header != _with_checksum(header[:-_CHECKSUM_BYTES]):
        raise damaged(file.name, "its header was cut short or altered")
    return header


def damaged(name: str, how: str) -> InputError:
    return InputError("damaged_backup", f"{name} is damaged: {how}\nUse another copy, or an earlier backup.")


def _with_checksum(header: bytes) -> bytes:
    return header + hashlib.blake2b(header, digest_size=_CHECKSUM_BYTES).digest()


def _box_of(passphrase: str, passes: int, mebibytes: int, salt: bytes) -> SecretBox:
    # Another machine's keyboard may spell the same accent with other code points.
    spelled = unicodedata.normalize("NFC", passphrase).encode(errors="surrogateescape")
    return SecretBox(argon2id.kdf(SecretBox.KEY_SIZE, spelled, salt, passes, mebibytes << 20))
