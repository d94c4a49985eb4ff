"""Tells which lines of a capsule quote certain memories, long after the capsule was made."""

from bisect import bisect_left
from collections.abc import Iterable

from genesis_cluster.v1.memory_pb2 import Memory

CUT = "..."
FORGOTTEN = "[forgotten]"
"""Stands for a forgotten memory in a record that stays."""


class Quotations:
    def __init__(self, memories: Iterable[Memory]) -> None:
        self._texts = sorted(_plain(memory.text) for memory in memories)

    def __contains__(self, line: str) -> bool:
        """A line is a label, a colon, and a memory's text or the start of it."""
        quoted = _plain(line.partition(": ")[2])
        start = quoted.removesuffix(CUT)
        whole, cut = self._first_from(quoted), self._first_from(start)
        return bool(start) and (whole == quoted or (start != quoted and cut.startswith(start)))

    def without(self, capsule: str) -> str:
        return "\n".join(line for line in capsule.split("\n") if line not in self)

    def _first_from(self, text: str) -> str:
        place = bisect_left(self._texts, text)
        return self._texts[place] if place < len(self._texts) else ""


def _plain(text: str) -> str:
    # The gateway escapes what looks like the end of its frame.
    return " ".join(text.split()).replace("<\\/", "</")
