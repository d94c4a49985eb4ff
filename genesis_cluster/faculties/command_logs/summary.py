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
# What follows an error, and says where it was or what differed.
_DETAIL = re.compile(r"\s*(?:--> |at \S.*:\d|(?i:left|right|expected|received|actual):)")
MOST_DETAILS = 2
# Python says where before it says what, and the last frames are often a library's.
_OWN_FRAME = re.compile(r'\s*File "(?!<|.*/lib/python|.*-packages/)')

Line = tuple[int, str]


class Summary:
    def __init__(self) -> None:
        self.lines = 0
        self._last: deque[Line] = deque(maxlen=MOST_LINES + 1)
        self._noted: list[dict[str, list[Line]]] = [{} for _ in _SIGNS]
        self._frame: list[Line] = []
        self._open: tuple[int, list[Line]] | None = None
        """The rank and lines of the latest error, while details may still follow."""

    def read(self, text: str) -> None:
        """`text` is made of whole lines."""
        lines = text.removesuffix("\n").split("\n")
        numbered = [(self.lines + n, line) for n, line in enumerate(lines) if line.strip()]
        self.lines += len(lines)
        self._last.extend((number, line[:LINE_CHARACTERS]) for number, line in numbered[-MOST_LINES - 1 :])
        lowered = f"\n{text.lower()}"
        telling = self._open or 'file "' in lowered or any(sign.search(lowered) for sign in _SIGNS)
        if telling and len(self._noted[0]) < MOST_NOTED:
            for number, line in numbered:
                self._consider(number, line)

    def text(self, failed: bool) -> str:
        if len(self._last) <= MOST_LINES:
            return "\n".join(line for _, line in self._last)
        self._close()
        closing = [entry for entry in self._last if not _PROGRESS.match(entry[1])] or list(self._last)
        signs = [line for noted in self._noted for lines in noted.values() for line in lines]
        if failed:
            wanted = [*closing[-CLOSING_LINES:], *signs, *reversed(closing)]
        else:
            wanted = [*closing[-CLOSING_LINES:], *signs[:CLOSING_LINES]]
        return "\n".join(line for _, line in sorted(list(dict.fromkeys(wanted))[:MOST_LINES]))

    def _consider(self, number: int, line: str) -> None:
        head = line[:LINE_CHARACTERS]
        if self._open and len(self._open[1]) <= MOST_DETAILS and _DETAIL.match(head):
            self._open[1].append((number, head))
            return
        self._close()
        if _OWN_FRAME.match(head):
            self._frame = [(number, head)]
            return
        for rank, sign in enumerate(_SIGNS):
            if found := sign.search(f"\n{line.lower()}"):
                start = max(0, found.start() - 60) if found.end() > LINE_CHARACTERS - 60 else 0
                shown = ("..." if start else "") + line[start : start + LINE_CHARACTERS]
                if not (_ALL_CLEAR.search(shown) or _PROGRESS.match(shown)):
                    self._open = rank, [(number, shown)]
                    if not (rank or line[0].isspace()):
                        self._open[1].extend(self._frame)
                        self._frame = []
                return

    def _close(self) -> None:
        if self._open:
            rank, lines = self._open
            # A message that only changes in its numbers is shown once.
            key = "\n".join([re.sub(r"\b\d+\b", "", lines[0][1]), *(text for _, text in lines[1:])])
            if len(self._noted[rank]) < MOST_NOTED:
                self._noted[rank].setdefault(key, lines)
            self._open = None
