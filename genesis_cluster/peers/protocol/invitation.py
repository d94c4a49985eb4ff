"""An invitation, and its form as one word that survives being pasted."""

import base64
import hashlib
import re
from dataclasses import astuple, dataclass
from typing import Self

from pydantic import TypeAdapter

from genesis_cluster.config import split_address
from genesis_cluster.errors import InputError
from genesis_cluster.peers.protocol.encoding import Bytes16, Number, PublicKey, Shape, Violation, pack

PREFIX = "genesis1-"
LONGEST = 2000
CHECK_BYTES = 4

_FIELDS = Shape("invitation", TypeAdapter(tuple[str, PublicKey, Bytes16, Number]))
# What mail and chat programs put in and around a long word.
_LITTER = re.compile(r"[\s\ufeff\u200b\u00ad\"'`<>‘’“”.]")  # noqa: RUF001


@dataclass(frozen=True)
class Invitation:
    address: str
    key: bytes
    secret: bytes
    expires: int
    """In seconds since 1970. Only the inviter's clock decides."""

    @classmethod
    def parse(cls, text: str) -> Self:
        word = _LITTER.sub("", text).lower() if len(text) <= LONGEST else ""
        if not word.startswith(PREFIX):
            raise InputError(
                "bad_invite",
                f"that is not an invitation, which starts with {PREFIX}\n"
                "Run `genesis peer invite` on the other instance, and paste what it prints.",
            )
        try:
            letters = word.removeprefix(PREFIX)
            content = base64.b32decode(letters + "=" * (-len(letters) % 8), casefold=True)[:-CHECK_BYTES]
            invitation = cls(*_FIELDS.read(content))
            split_address(invitation.address)
            if str(invitation) == word:
                return invitation
        except (ValueError, Violation):
            pass
        raise InputError("bad_invite", "the invitation is cut short or altered\nCopy all of it again.")

    def __str__(self) -> str:
        content = pack(*astuple(self))
        check = hashlib.blake2b(content, digest_size=CHECK_BYTES).digest()
        return PREFIX + base64.b32encode(content + check).decode().rstrip("=").lower()
