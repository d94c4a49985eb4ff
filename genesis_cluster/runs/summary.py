"""Picks the few lines of a command's output that say how it went."""

import re
from collections import deque

MOST_LINES = 10
CLOSING_LINES = 3
LINE_CHARACTERS = 240
MOST_NOTED = 200

# Most telling first. Each is searched for in lower-cased output.
_SIGNS = (
    re.compile(
        r"error(?:\[\w+\]| [a-z]+\d+)?:|exception:|fatal|panic|failed\b|\nfail|--- fail|\nnot ok|\ne   "
        r"|err!|undefined reference|segmentation fault"
    ),
    re.compile(r"error\b|denied|not found|no such file|timed out|warning"),
)
_ALL_CLEAR = re.compile(
    r"(?i)\b(?:0|no) (?:errors?|failed|warnings?)\b|\bpassed\s+\[|\.\.\. ok$| -W[\w-]*error"
)
_PROGRESS = re.compile(r".*\[ *\d+%\]$|[\W_]*$")


class Summary:
    def __init__(self) -> None:
        self.lines = 0
        self._last: deque[tuple[int, str]] = deque(maxlen=MOST_LINES + 1)
        self._noted: list[dict[str, tuple[int, str]]] = [{} for _ in _SIGNS]

    def read(self, text: str) -> None:
        """`text` is made of whole lines."""
        lines = text.removesuffix("\n").split("\n")
        numbered = [(self.lines + n, line[:LINE_CHARACTERS]) for n, line in enumerate(lines) if line.strip()]
        self.lines += len(lines)
        self._last.extend(numbered)
        lowered = f"\n{text.lower()}"
        for sign, noted in zip(_SIGNS, self._noted, strict=True):
            if len(noted) < MOST_NOTED and sign.search(lowered):
                for number, line in numbered:
                    if sign.search(f"\n{line.lower()}") and not (
                        _ALL_CLEAR.search(line) or _PROGRESS.match(line)
                    ):
                        # A message that only changes in its numbers is shown once.
                        noted.setdefault(re.sub(r"\b\d+\b", "", line), (number, line))

    def text(self, failed: bool) -> str:
        if len(self._last) <= MOST_LINES:
            return "\n".join(line for _, line in self._last)
        closing = [entry for entry in self._last if not _PROGRESS.match(entry[1])] or list(self._last)
        signs = [entry for noted in self._noted for entry in noted.values()]
        if failed:
            wanted = [*closing[-CLOSING_LINES:], *signs, *reversed(closing)]
        else:
            wanted = [*closing[-CLOSING_LINES:], *signs[:CLOSING_LINES]]
        return "\n".join(line for _, line in sorted(list(dict.fromkeys(wanted))[:MOST_LINES]))
