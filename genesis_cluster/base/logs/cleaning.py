"""From a command's raw output to text that is fit to keep: whole lines, no colours and no secrets."""

import codecs
import re
from collections.abc import Iterable, Iterator

from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.base.secrets.secret_patterns import KEY_BEGINS

# A line or a private key that is still unfinished is held back, up to this many characters.
HELD_CHARACTERS = 1 << 16

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b]{0,2048}(?:\x07|\x1b\\)|[()][A-Z0-9])")
_KEY_BEGINS = re.compile(KEY_BEGINS)


def clean(chunks: Iterable[bytes]) -> Iterator[str]:
    held = ""
    for text in codecs.iterdecode(chunks, "utf-8", "replace"):
        held += text
        if end := _safe_end(held):
            yield _cleaned(held[:end])
            held = held[end:]
    if held:
        yield _cleaned(held)


def plain(text: str) -> str:
    """Without a terminal's escapes, and with one kind of line ending."""
    return _ESCAPE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def _safe_end(text: str) -> int:
    """Where the text can be cut without cutting a secret in two."""
    end = text.rfind("\n") + 1
    key = text.rfind("-----BEGIN", 0, end)
    if key >= 0 and _KEY_BEGINS.match(text, key) and "-----END" not in text[key:end]:
        end = text.rfind("\n", 0, key) + 1
    if len(text) - end > HELD_CHARACTERS:
        last = max(text.rfind(mark, len(text) - HELD_CHARACTERS // 2) for mark in "\n\r,")
        return last + 1 or len(text)
    return end


def _cleaned(text: str) -> str:
    return redact(plain(text))
