"""Any text file, parsed or not, and the smallest edits that give it a new text."""

import codecs
import io
import tokenize
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate

from genesis_cluster.internal.search_pb2 import Edit

LARGEST_BYTES = 1 << 20


class Document:
    """`lines` are decoded, and have neither endings nor a byte-order mark."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        mark = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
        self._encoding = _encoding(path, data)
        raw = data[mark:].splitlines(keepends=True)
        bare = data[mark:].splitlines()
        endings = Counter(line[len(text) :] for line, text in zip(raw, bare, strict=True) if line != text)
        self._newline = endings.most_common(1)[0][0] if endings else b"\n"
        self._starts = list(accumulate(map(len, raw), initial=mark))
        self._unterminated = bool(raw) and raw[-1] == bare[-1]
        self._ending_before = [0, *(len(line) - len(text) for line, text in zip(raw, bare, strict=True))]
        self.lines = [line.decode(self._encoding) for line in bare]

    def edits(self, lines: list[str]) -> list[Edit]:
        # Models drop trailing blanks without meaning to, so those count only when nothing else differs.
        loose = [line.rstrip() for line in self.lines], [line.rstrip() for line in lines]
        old, new = loose if loose[0] != loose[1] else (self.lines, lines)
        return [
            self._edit(first, stop, lines[new_first:new_stop])
            for kind, first, stop, new_first, new_stop in SequenceMatcher(None, old, new).get_opcodes()
            if kind != "equal"
        ]

    def _edit(self, first: int, stop: int, lines: list[str]) -> Edit:
        start, end = self._starts[first], self._starts[stop]
        text = self._newline.join(line.encode(self._encoding, "backslashreplace") for line in lines)
        at_bare_end = self._unterminated and stop == len(self.lines)
        if lines and first < stop:
            end -= self._ending_before[stop]
        elif lines:
            text = self._newline + text if at_bare_end else text + self._newline
        elif at_bare_end:
            start -= self._ending_before[first]
        return Edit(path=self.path, start=start, end=end, replacement=text)


def open_document(files: Mapping[str, bytes], path: str) -> Document | None:
    """None for a file that is missing, binary or too large to work on."""
    data = files.get(path)
    return None if data is None or len(data) > LARGEST_BYTES or b"\0" in data else Document(path, data)


def _encoding(path: str, data: bytes) -> str:
    with suppress(SyntaxError, ValueError, LookupError):
        declared = tokenize.detect_encoding(io.BytesIO(data).readline)[0] if path.endswith(".py") else "utf-8"
        data.decode(declared)
        return declared.removesuffix("-sig")
    # Every byte survives a round trip through it.
    return "latin-1"
