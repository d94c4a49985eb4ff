"""Splits a hunk into what it did to each line."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from genesis_cluster.core.proposers.history.changes import is_code
from genesis_cluster.v1.workspace_pb2 import Hunk

# Lines that are less alike than this are taken for one that was removed and one that was added.
_ALIKE = 0.6


def single_lines(hunk: Hunk, new: Sequence[bytes]) -> Iterator[Hunk]:
    """Each replaces, adds or removes one line of code. `new` is the hunk's present text."""
    old = hunk.old
    done_old = done_new = 0
    for i, j in (*_pairs(old, new), (len(old), len(new))):
        for line in filter(is_code, old[done_old:i]):
            yield Hunk(path=hunk.path, line=hunk.line + done_new, old=[line])
        for index in (index for index in range(done_new, j) if is_code(new[index])):
            yield Hunk(path=hunk.path, line=hunk.line + index, count=1)
        if i < len(old) and old[i] != new[j] and (is_code(old[i]) or is_code(new[j])):
            yield Hunk(path=hunk.path, line=hunk.line + j, count=1, old=[_restored(old[i], new[j])])
        done_old, done_new = i + 1, j + 1


def _pairs(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    """The indexes of the lines that became each other, in order. The closest are paired first."""
    likeness = {
        (i, j): SequenceMatcher(None, before.strip(), after.strip()).ratio()
        for i, before in enumerate(old)
        for j, after in enumerate(new)
    }
    pairs: list[tuple[int, int]] = []
    for i, j in sorted(likeness, key=lambda pair: -likeness[pair]):
        is_plausible = likeness[i, j] >= _ALIKE or (i == j and len(old) == len(new))
        if is_plausible and all((i - a) * (j - b) > 0 for a, b in pairs):
            pairs.append((i, j))
    return sorted(pairs)


def _restored(old: bytes, new: bytes) -> bytes:
    """It stays in the block that it is in now, unless only its indentation changed."""
    return old if old.strip() == new.strip() else new[: len(new) - len(new.lstrip())] + old.lstrip()
