"""Makes one edit again wherever the code reads the same."""

from collections.abc import Iterable, Iterator, Mapping

from genesis_cluster.internal.search_pb2 import Edit

_MOST_COPIES = 6


def repeats(edit: Edit, files: Mapping[str, bytes], paths: Iterable[str]) -> list[Edit]:
    """For the other lines like the edited ones, at any indentation. A new line goes by the one after it."""
    data = files[edit.path]
    start = data.rfind(b"\n", 0, edit.start) + 1
    end = stop + 1 if (stop := data.find(b"\n", edit.end)) >= 0 else len(data)
    old = data[start:end]
    new = data[start : edit.start] + edit.replacement + data[edit.end : end]
    found = [
        Edit(
            path=path,
            start=at,
            end=at + len(_shifted(old, old, margin)),
            replacement=_shifted(new, old, margin),
        )
        for path in paths
        for at, margin in _copies(old, files[path])
        if (path, at) != (edit.path, start)
    ]
    for each in found:
        # Neighbouring lines must not touch.
        ending = len(each.replacement) - len(each.replacement.rstrip(b"\r\n"))
        each.end, each.replacement = each.end - ending, each.replacement.rstrip(b"\r\n")
    return found if len(found) <= _MOST_COPIES else []


def _margin(lines: bytes) -> bytes:
    return lines[: len(lines) - len(lines.lstrip(b" \t"))]


def _shifted(lines: bytes, model: bytes, margin: bytes) -> bytes:
    old = _margin(model)
    return b"".join(
        margin + line.removeprefix(old) if line.strip() else line for line in lines.splitlines(True)
    )


def _copies(lines: bytes, data: bytes) -> Iterator[tuple[int, bytes]]:
    first, at = lines.strip().partition(b"\n")[0].strip(), 0
    while first and (at := data.find(first, at)) >= 0:
        start = data.rfind(b"\n", 0, at) + 1
        if not (margin := data[start:at]).strip() and data.startswith(_shifted(lines, lines, margin), start):
            yield start, margin
        at += len(first)
