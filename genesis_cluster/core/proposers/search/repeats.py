"""Makes one edit again wherever the code reads the same."""

import re
from collections.abc import Iterable, Iterator, Mapping

from genesis_cluster.internal.search_pb2 import Edit

_MOST_COPIES = 6
_ENDING = re.compile(rb"\r?\n")


def repeats(edit: Edit, files: Mapping[str, bytes], paths: Iterable[str]) -> list[Edit]:
    """For the other lines like the edited ones, at any indentation. A new line goes by the one after it."""
    data = files[edit.path]
    start = data.rfind(b"\n", 0, edit.start) + 1
    end = ending.start() if (ending := _ENDING.search(data, edit.end)) else len(data)
    old = _ENDING.split(data[start:end])
    new = _ENDING.split(data[start : edit.start] + edit.replacement + data[edit.end : end])
    found = [
        copy
        for path in paths
        for copy in _copies(old, new, path, files[path])
        if (path, copy.start) != (edit.path, start)
    ]
    return found if len(found) <= _MOST_COPIES else []


def _copies(old: list[bytes], new: list[bytes], path: str, data: bytes) -> Iterator[Edit]:
    """Each leaves out its last line's ending, so that neighbours do not touch."""
    first = old[0].lstrip(b" \t")
    model, at = old[0].removesuffix(first), 0
    while first and (at := data.find(first, at)) >= 0:
        start = data.rfind(b"\n", 0, at) + 1
        if not (margin := data[start:at]).strip():
            pattern = _ENDING.pattern.join(map(re.escape, _shifted(old, model, margin))) + rb"(?=\r?\n|\Z)"
            if found := re.compile(pattern).match(data, start):
                ending = _ENDING.search(data, start) or _ENDING.search(data)
                text = (ending[0] if ending else b"\n").join(_shifted(new, model, margin))
                yield Edit(path=path, start=start, end=found.end(), replacement=text)
        at += len(first)


def _shifted(lines: list[bytes], old: bytes, new: bytes) -> list[bytes]:
    return [new + line.removeprefix(old) if line.strip() else line for line in lines]
