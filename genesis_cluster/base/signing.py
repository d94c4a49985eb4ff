"""The instance's signature on code that has passed its checks: forged tools, skills and its own versions."""

import hashlib
import hmac
import secrets

from filelock import FileLock

from genesis_cluster.base.home import Home


def sign(home: Home, purpose: str, content: bytes) -> bytes:
    """Only this instance ever checks it, so it is a keyed hash. No sandbox can read the key."""
    return hmac.digest(_key(home), hashlib.sha256(purpose.encode()).digest() + content, "sha256")


def is_signed(home: Home, purpose: str, content: bytes, signature: bytes) -> bool:
    return hmac.compare_digest(sign(home, purpose, content), signature)


def _key(home: Home) -> bytes:
    home.create()
    with FileLock(home.path / "signing.lock"):
        if not home.signing_key.exists():
            home.write_private(home.signing_key, secrets.token_hex(32))
    return home.signing_key.read_bytes()
