"""Steps that take back part of a recent change, in any language."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.failures import failing_tests
from genesis_cluster.core.proposers.history.changes import Change, Text, changes, is_code, size_of
from genesis_cluster.core.proposers.history.outline import Outline
from genesis_cluster.core.proposers.history.single_lines import single_lines
from genesis_cluster.core.proposers.steps import Step
from genesis_cluster.internal.search_pb2 import Edit
from genesis_cluster.v1.workspace_pb2 import Hunk

KIND = "take_back"
MOST_STEPS = 200
# Throwing more of someone's work away is no repair.
MOST_LINES = 40
# The share of a line's suspicion that passes to a hunk beside it which has none of its own.
_BESIDE = 0.5
# Against a single hunk of as many lines.
_SEVERAL = 0.7
_NEGLIGIBLE = 0.001


def reversals(problem: Problem, scores: Mapping[tuple[str, int], float]) -> list[Step]:
    """Most urgent first. `scores` is each suspect line's suspicion, from 0 to 1."""
    scores = {**_unranked_frames(problem, scores), **scores}
    suspect_paths, outline_of = {path for path, _ in scores}, cache(Outline)
    steps: list[Step] = []
    for change in changes(problem):
        by_file = defaultdict[Text, list[Hunk]](list)
        for text, hunk in change.hunks:
            if text.path in suspect_paths and not hunk.old_unknown and size_of(hunk) <= MOST_LINES:
                by_file[text].append(hunk)
        for text, hunks in by_file.items():
            steps += _Reversals(change, text, outline_of(text), scores).of(hunks)
    distinct: dict[tuple[bytes, ...], Step] = {}
    for step in sorted(steps, key=lambda step: -step.urgency):
        distinct.setdefault(tuple(edit.SerializeToString() for edit in step.edits), step)
    return list(distinct.values())[:MOST_STEPS]


def _unranked_frames(
    problem: Problem, scores: Mapping[tuple[str, int], float]
) -> dict[tuple[str, int], float]:
    """A file that no longer parses has no suspects, but the failure says where it is broken."""
    ranked = {path for path, _ in scores}
    frames = (frame for test in failing_tests(problem) for frame in test.traceback)
    return {(frame.path, frame.line): 1 for frame in frames if frame.path not in ranked}


class _Reversals:
    """Of one change to one file."""

    def __init__(
        self, change: Change, text: Text, outline: Outline, scores: Mapping[tuple[str, int], float]
    ) -> None:
        self._change = change
        self._text = text
        self._outline = outline
        self._scores = scores

    def of(self, hunks: Sequence[Hunk]) -> Iterator[Step]:
        hunks = [hunk for hunk in hunks if not self._outline.is_in_tests(hunk)]
        functions = defaultdict[int | None, list[Hunk]](list)
        for hunk in hunks:
            functions[self._outline.function_of(hunk)].append(hunk)
        for hunk in filter(self._suspicion, hunks):
            yield from self._step([hunk], _by_size([hunk]), "the")
            if (size := size_of(hunk)) > 1:
                for line in single_lines(hunk, self._text.of(hunk)):
                    # A line that was only added or removed says less than one that was rewritten.
                    weight = size**-0.25 if line.count and line.old else size**-0.75
                    yield from self._step([line], weight, "one line of the")
        for group in (*(each for start, each in functions.items() if start is not None), hunks):
            if len(group) > 1 and sum(map(size_of, group)) <= MOST_LINES:
                yield from self._step(group, _SEVERAL * _by_size(group), "the")

    def _suspicion(self, hunk: Hunk) -> float:
        text = self._text
        lines = range(hunk.line, hunk.line + hunk.count)
        own, beside = (
            max((self._scores.get((text.path, number), 0) for number in numbers), default=0)
            for numbers in (lines, text.beside(hunk))
        )
        return own or beside * (_BESIDE if any(map(is_code, text.of(hunk))) else 1)

    def _step(self, hunks: Sequence[Hunk], weight: float, part: str) -> Iterator[Step]:
        likelihood = weight * self._change.weight * max(map(self._suspicion, hunks))
        if likelihood < _NEGLIGIBLE:
            return
        path, commit = self._text.path, self._change.commit
        place = f"{path}:{', '.join(str(min(hunk.line, len(self._text.lines))) for hunk in hunks)}"
        what = f"change at {place} of commit {commit[:7]}" if commit else f"uncommitted change at {place}"
        function = self._outline.function_of(hunks[0])
        home = (path, "line", hunks[0].line) if function is None else (path, "function", function)
        yield Step(_edits(self._text, hunks), likelihood, likelihood, f"take back {part} {what}", KIND, home)


def _by_size(hunks: Sequence[Hunk]) -> float:
    """1 for a line, a quarter for five, and a hundredth for forty. Lines that are put back count for less."""
    lines = sum(max(hunk.count, len(hunk.old) / 2, 1) for hunk in hunks)
    return 1 / (1 + (lines - 1) / 4) ** 2


def _edits(text: Text, hunks: Sequence[Hunk]) -> tuple[Edit, ...]:
    """With the file's present line endings. Edits that would touch are joined."""
    edits: list[Edit] = []
    for hunk in hunks:
        start, end = text.starts[hunk.line - 1], text.starts[hunk.line - 1 + hunk.count]
        nearby = b"".join(text.lines[max(0, hunk.line - 2) : hunk.line])
        ending = b"\r\n" if b"\r\n" in nearby else b"\n"
        old = b"".join(line + ending for line in hunk.old)
        if end == len(text.content) and text.content[-1:] not in (b"", b"\n"):
            old = (b"" if hunk.count else ending) + old.removesuffix(ending)
        if edits and edits[-1].end >= start:
            edits[-1].end = max(edits[-1].end, end)
            edits[-1].replacement += old
        else:
            edits.append(Edit(path=text.path, start=start, end=end, replacement=old))
    return tuple(edits)
