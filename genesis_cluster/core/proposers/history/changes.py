"""A problem's history, less what cannot be the fault: tests, comments and files that have changed since."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.v1.workspace_pb2 import Hunk

# What is left of a change's weight after each later commit: a twentieth after twenty.
_KEPT = 0.86
# In a change of more lines than this, each line is less likely to be the fault.
_SMALL = 10
_NO_CODE = re.compile(rb"\s*(?:$|#(?![\[!\w])|//)")
_LINE = re.compile(rb".*\n|.+")


class Text:
    """A file as it is now. Lines are counted from 1."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path, self.content = path, content
        self.lines: list[bytes] = _LINE.findall(content)

    @cached_property
    def starts(self) -> list[int]:
        """The offset of each line, and then that of the end."""
        return [0, *accumulate(map(len, self.lines))]

    def of(self, hunk: Hunk) -> list[bytes]:
        return [line.rstrip(b"\r\n") for line in self.lines[hunk.line - 1 : hunk.line - 1 + hunk.count]]

    def beside(self, hunk: Hunk) -> list[int]:
        """The nearest lines of code above and below."""
        sides = range(hunk.line - 1, 0, -1), range(hunk.line + hunk.count, len(self.lines) + 1)
        nearest = (next((n for n in side if is_code(self.lines[n - 1])), 0) for side in sides)
        return list(filter(None, nearest))


@dataclass(frozen=True)
class Change:
    commit: str
    """Empty if it is not committed."""
    weight: float
    """1 for a small uncommitted change; less for an older or a larger one."""
    hunks: list[tuple[Text, Hunk]]


def is_code(line: bytes) -> bool:
    return not _NO_CODE.match(line)


def size_of(hunk: Hunk) -> int:
    return max(hunk.count, len(hunk.old))


def changes(problem: Problem) -> Iterator[Change]:
    """Newest first."""
    frozen, texts = set(problem.acceptance.frozen_paths), dict[str, Text]()
    for path, expected in problem.history.digests.items():
        if (
            path in problem.files
            and path not in frozen
            and digest(content := problem.files[path]) == expected
        ):
            texts[path] = Text(path, content)
    for revision in problem.history.revisions:
        placed = ((texts[hunk.path], hunk) for hunk in revision.hunks if hunk.path in texts)
        if hunks := [(text, hunk) for text, hunk in placed if _changes_code(text, hunk)]:
            size = sum(size_of(hunk) for _, hunk in hunks)
            yield Change(revision.commit, _KEPT**revision.age * (_SMALL / max(size, _SMALL)) ** 0.3, hunks)


def _changes_code(text: Text, hunk: Hunk) -> bool:
    is_inside = 1 <= hunk.line <= len(text.lines) + 1 - hunk.count
    return is_inside and (hunk.old_unknown or any(map(is_code, (*hunk.old, *text.of(hunk)))))
