"""The privacy shield: finding secrets in text, and taking them out. Every pattern runs in linear time."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass

from google.protobuf.message import Message

from genesis_cluster.base.secrets.credentials import credentials
from genesis_cluster.base.secrets.secret_patterns import PRIVATE_KEY, VENDOR_KEYS
from genesis_cluster.errors import InputError

ENTROPY_BITS = 4.0
# Names are made of words. Random text changes between letters, capitals and digits more often than this.
WORDLIKE_RUN = 3.0
LONGEST_PART = 10

_KINDS = (
    *map(re.escape, VENDOR_KEYS),
    *("private key", "password", "(?:password|token) in a URL", "authorization header"),
    *("assigned credential", "high-entropy string", r"value of \w+"),
)
REDACTION = re.compile(rf"\[redacted (?:{'|'.join(_KINDS)})\]")
"""What `redact` leaves in a secret's place."""

_VENDOR = re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(VENDOR_KEYS.values())})", re.ASCII)
_PRIVATE_KEY = re.compile(PRIVATE_KEY)
_WORD = re.compile(r"(?<![^\s\"'`])[^\s\"'`]{20,}")
_OPAQUE = re.compile(r"[A-Za-z0-9+/_-]{20,}={0,2}")
_LOCATION = re.compile(r"://|^[(\[<]?(?:~|\.{0,2})/|[=:](?:~|\.{0,2})/|\\[A-Za-z]\w{2}|\.[a-z]\w{0,5}\b")
_HASH = re.compile(r"(?i)(?<![a-z0-9])(?:0x|g)?[0-9a-f]{4,}(?![a-z0-9])|^(?:sha\d+|md5)-.*")
_NAMED_HASH = re.compile(r"(?i)(?:sha\d+|md5|h1|base64)[=:,]$")
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


@dataclass(frozen=True)
class Secret:
    kind: str
    start: int
    end: int


def find_secrets(text: str, *, by_entropy: bool = True) -> list[Secret]:
    """In order, and not overlapping. Where two rules find the same secret, the more specific names it."""
    found = [
        *_recognisable(text),
        *(Secret(kind, *span) for kind, span in credentials(text)),
        *(_random(text) if by_entropy else ()),
    ]
    return merged(found)


def merged(found: Iterable[Secret]) -> list[Secret]:
    """In order. Those that overlap become one, named by the first."""
    secrets: list[Secret] = []
    for secret in sorted(found, key=lambda secret: secret.start):
        if secrets and secret.start < secrets[-1].end:
            secrets[-1] = Secret(secrets[-1].kind, secrets[-1].start, max(secrets[-1].end, secret.end))
        else:
            secrets.append(secret)
    return secrets


def redact(text: str, *, keep_lines: bool = False) -> str:
    """With `keep_lines`, what follows a secret of several lines stays on the line where it was."""
    return replaced(text, find_secrets(text), keep_lines=keep_lines)


def replaced(text: str, secrets: Sequence[Secret], *, keep_lines: bool = False) -> str:
    parts, position = [], 0
    for secret in secrets:
        breaks = "\n" * text.count("\n", secret.start, secret.end) if keep_lines else ""
        parts += [text[position : secret.start], f"[redacted {secret.kind}]", breaks]
        position = secret.end
    return "".join([*parts, text[position:]])


def redact_fields(message: Message, names: Set[str]) -> None:
    """Redact the text fields with these names or full names, at any depth outside maps."""
    for field, value in message.ListFields():
        if field.message_type:
            if not field.message_type.GetOptions().map_entry:
                for inner in value if field.is_repeated else [value]:
                    redact_fields(inner, names)
        elif field.name not in names and field.full_name not in names:
            continue
        elif field.is_repeated:
            value[:] = [redact(text) for text in value]
        else:
            setattr(message, field.name, redact(value))


def _recognisable(text: str) -> Iterator[Secret]:
    for match in _PRIVATE_KEY.finditer(text):
        yield Secret("private key", *match.span())
    for match in _VENDOR.finditer(text):
        kind = next(kind for kind, pattern in VENDOR_KEYS.items() if re.match(pattern, match[0]))
        yield Secret(kind, *match.span())


def _random(text: str) -> Iterator[Secret]:
    for word in _WORD.finditer(text):
        if _LOCATION.search(word[0]):
            continue
        for match in _OPAQUE.finditer(text, *word.span()):
            before = text[max(0, match.start() - 8) : match.start()]
            if not _NAMED_HASH.search(before) and _looks_random(match[0]):
                yield Secret("high-entropy string", *match.span())


def _looks_random(token: str) -> bool:
    parts = re.split("[-_/]", token)
    # A name in many short parts, such as a model's; or a mangled C++ or Rust symbol.
    if (len(parts) > 3 and max(map(len, parts)) <= LONGEST_PART) or re.match("__?Z[A-Z0-9]", token):
        return False
    runs = _RUN.findall(_HASH.sub("", token))
    letters = "".join(runs)
    if len(letters) < 18 or len(letters) / len(runs) >= WORDLIKE_RUN:
        return False
    shares = [count / len(token) for count in Counter(token).values()]
    return -sum(share * math.log2(share) for share in shares) >= ENTROPY_BITS


def refuse_secret(label: str, text: str, *, by_entropy: bool) -> None:
    if secrets := find_secrets(text, by_entropy=by_entropy):
        kinds = ", ".join(dict.fromkeys(secret.kind for secret in secrets))
        raise InputError(
            "secret_refused",
            f"{label} holds a secret ({kinds}), so nothing was stored\nSay where the secret is kept instead.",
        )
