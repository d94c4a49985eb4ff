"""An instance's keys. Its id is a hash of the first, and each later one is signed by the one before."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey
from pydantic import TypeAdapter

from genesis_cluster.errors import InputError
from genesis_cluster.peers.protocol.encoding import PublicKey, Shape, Signature, Violation, pack

# The whole chain is sent in each handshake.
MOST_ROTATIONS = 100

Keys = tuple[bytes, ...]
"""Public keys, oldest first. The last is the one in use."""

_SAVED = Shape("key file", TypeAdapter(tuple[PublicKey, tuple[PublicKey, ...], tuple[Signature, ...]]))


@dataclass(frozen=True)
class Identity:
    secret: SigningKey
    keys: Keys
    endorsements: tuple[bytes, ...] = ()

    @classmethod
    def generate(cls) -> Self:
        secret = SigningKey.generate()
        return cls(secret, (bytes(secret.verify_key),))

    @classmethod
    def load(cls, text: str) -> Self:
        seed, keys, endorsements = _SAVED.read(bytes.fromhex(text))
        check_chain(keys, endorsements)
        if bytes((secret := SigningKey(seed)).verify_key) != keys[-1]:
            raise Violation("a secret that is not the key's")
        return cls(secret, keys, endorsements)

    def dump(self) -> str:
        return pack(bytes(self.secret), self.keys, self.endorsements).hex()

    @property
    def id(self) -> str:
        return id_of(self.keys)

    def rotated(self) -> "Identity":
        if len(self.endorsements) >= MOST_ROTATIONS:
            raise InputError(
                "too_many_rotations",
                f"the key has been rotated {MOST_ROTATIONS} times\n"
                "Stop the node, delete identity.key in GENESIS_HOME, and pair again.",
            )
        secret = SigningKey.generate()
        key = bytes(secret.verify_key)
        return Identity(secret, (*self.keys, key), (*self.endorsements, self.sign("rotation", key)))

    def sign(self, purpose: str, *statement: object) -> bytes:
        return self.secret.sign(pack("genesis", purpose, *statement)).signature


def verify(key: bytes, signature: bytes, purpose: str, *statement: object) -> None:
    try:
        VerifyKey(key).verify(pack("genesis", purpose, *statement), signature)
    except CryptoError:
        raise Violation(f"a wrong signature on the {purpose}") from None


def check_chain(keys: Keys, endorsements: Sequence[bytes]) -> None:
    if len(endorsements) != len(keys) - 1 or len(endorsements) > MOST_ROTATIONS:
        raise Violation("a malformed chain of keys")
    for (old, new), endorsement in zip(pairwise(keys), endorsements, strict=True):
        verify(old, endorsement, "rotation", new)


def id_of(keys: Sequence[bytes]) -> str:
    return hashlib.blake2b(keys[0], digest_size=8).hexdigest()


def continues(offered: Keys, known: Sequence[bytes]) -> bool:
    """So a key that was rotated away is refused, and so is any successor that a thief gives it."""
    return offered[: len(known)] == tuple(known)
