"""Names that stand for secrets in what a model reads. Code keeps its lines and its syntax with them."""

import base64
import hmac
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from genesis_cluster.base.secrets.privacy import Secret, find_secrets, merged

PLACEHOLDER = re.compile(r"REDACTED_[0-9a-f]{4,12}")
"""It also matches one that was cut short."""
# Anything longer is data, not a key.
LONGEST_RANDOM = 128
SHORTEST_KEY_LINE = 16

_LINE = re.compile(r"[^\r\n]+")
_KEY_PART = re.compile(r"-----[A-Z0-9 ]+-----|\\.|([A-Za-z0-9+/=]+)")


def placeholder(key: bytes, secret: str) -> str:
    """Keyed, so that whoever reads it cannot try guesses against it."""
    return "REDACTED_" + hmac.digest(key, secret.encode(errors="surrogatepass"), "sha256").hex()[:12]


def mask(text: str, secrets: Iterable[Secret], key: bytes) -> tuple[str, dict[str, str]]:
    """The text with placeholders, and what each stands for."""
    parts, position, table = [], 0, {}
    for secret in merged(piece for whole in secrets for piece in _pieces(text, whole)):
        value = text[secret.start : secret.end]
        table[name := placeholder(key, value)] = value
        parts += [text[position : secret.start], name]
        position = secret.end
    return "".join([*parts, text[position:]]), table


def secrets_in_code(text: str) -> list[Secret]:
    """Unlike prose, code is full of fixtures that look random, and a model must be able to read those."""
    return [
        secret
        for secret in find_secrets(text)
        if secret.kind != "high-entropy string" or not _is_fixture(text[secret.start : secret.end])
    ]


def _is_fixture(token: str) -> bool:
    # As which PNG, GIF, JPEG, gzip and zip files begin.
    if len(token) > LONGEST_RANDOM or token.startswith(("iVBOR", "R0lGOD", "/9j/", "H4sI", "UEsDB")):
        return True
    with suppress(ValueError):
        decoded = base64.urlsafe_b64decode(token + "==").decode()
        return "".join(decoded.split()).isprintable() and not find_secrets(decoded)
    return False


def _pieces(text: str, secret: Secret) -> Iterator[Secret]:
    """No piece holds a line's end, or the quotes and brackets of the code around it."""
    if secret.kind == "private key":
        length = 0
        for part in _KEY_PART.finditer(text, secret.start, secret.end):
            if part[1]:
                # A key's last line is short.
                if max(len(part[1]), length) >= SHORTEST_KEY_LINE:
                    yield Secret(secret.kind, *part.span())
                length = len(part[1])
        return
    for line in _LINE.finditer(text, secret.start, secret.end):
        value = line[0] if secret.kind.startswith("value of ") else line[0].rstrip("\\,;)]}")
        if value and not PLACEHOLDER.fullmatch(value):
            yield Secret(secret.kind, line.start(), line.start() + len(value))
