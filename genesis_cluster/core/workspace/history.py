"""Places the latest changes on a snapshot's present lines. What may hold a secret is left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from genesis_cluster.base.secrets.known_secrets import KnownSecrets
from genesis_cluster.base.secrets.privacy import find_secrets
from genesis_cluster.base.secrets.secret_files import is_secret_file
from genesis_cluster.core.workspace.git_log import FileDiff, Replacement, recent_diffs
from genesis_cluster.core.workspace.project_secrets import ProjectSecrets, secrets_in_folder
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.v1.workspace_pb2 import Environment, History, Hunk

MOST_FILES = 200
MOST_HUNKS = 1000
LARGEST_FILE = 1 << 20
# Of old and new text together, which is searched for secrets. Past these a hunk gives only its place.
LARGEST_HUNK = 4 << 10
MOST_TEXT = 128 << 10
# A secret may be known only by a name on a line before it.
CONTEXT_LINES = 2


@dataclass
class _File:
    path: str
    lines: list[bytes]
    present: list[int | None]
    """For each line of the version that has been reached, its index in `lines`, if it is still there."""


def read_history(tree: Tree, environment: Environment, suffixes: Sequence[str], commit: str = "") -> History:
    """Of the files with these suffixes. `tree` is the working tree, or else that of `commit`."""
    reader = _Reader(tree, environment)
    history, age, room = History(), 0, MOST_HUNKS
    for name, diffs in recent_diffs(tree.path, suffixes, commit):
        age += bool(name and diffs)
        if hunks := sorted(reader.step_back(diffs), key=lambda hunk: (hunk.path, hunk.line))[:room]:
            history.revisions.add(commit=name, age=age, hunks=hunks)
            history.digests.update({hunk.path: tree.listed[hunk.path].digest for hunk in hunks})
        if not (room := room - len(hunks)):
            break
    return history


class _Reader:
    def __init__(self, tree: Tree, environment: Environment) -> None:
        self._tree = tree
        self._environment = environment
        self._files: dict[str, _File | None] = {}
        """By their paths in the version that has been reached. None for one that is not followed."""
        self._files_left = MOST_FILES
        self._text_left = MOST_TEXT

    def step_back(self, diffs: list[FileDiff]) -> list[Hunk]:
        """What is left of one revision. Revisions must come newest first."""
        hunks: list[Hunk] = []
        files = [self._files[d.path] if d.path in self._files else self._open(d.path) for d in diffs]
        self._files.update(dict.fromkeys(diff.path for diff in diffs))
        for diff, file in zip(diffs, files, strict=True):
            if not file or is_secret_file(diff.earlier_path or ""):
                continue
            if diff.earlier_path is None:
                hunks += _places(file, file.present)
            elif diff.replacements is not None and all(_fits(file, each) for each in diff.replacements):
                hunks += (hunk for each in diff.replacements for hunk in self._hunks(file, each))
                for each in reversed(diff.replacements):
                    file.present[each.start : each.start + len(each.new)] = [None] * len(each.old)
                self._files[diff.earlier_path] = file
        return hunks

    def _open(self, path: str) -> _File | None:
        tree = self._tree
        if not self._files_left or path not in tree.files or tree.listed[path].size > LARGEST_FILE:
            return None
        self._files_left -= 1
        if is_secret_file(path) or b"\0" in (content := tree.files[path]):
            return None
        lines = [line.removesuffix(b"\r") for line in content.removesuffix(b"\n").split(b"\n") if content]
        return _File(path, lines, list(range(len(lines))))

    def _hunks(self, file: _File, change: Replacement) -> list[Hunk]:
        present = file.present[change.start : change.start + len(change.new)]
        places = list(_places(file, present)) if present else list(_gap(file, change.start))
        if not places or change.old == change.new:
            return []
        size = sum(len(line) + 1 for line in (*change.old, *change.new))
        is_whole = places[0].count == len(present)
        if size > min(LARGEST_HUNK, self._text_left) or not (is_whole or len(change.old) == len(present)):
            return places
        self._text_left -= size
        first, last = places[0].line - 1, places[-1].line - 1 + places[-1].count
        before, after = file.lines[max(0, first - CONTEXT_LINES) : first], file.lines[last:][:CONTEXT_LINES]
        if any(self._has_secret([*before, *lines, *after]) for lines in (change.old, change.new)):
            return []
        for place in places:
            # Where lines were replaced one for one, those that are left still have their old text.
            skipped = present.index(place.line - 1) if present else 0
            place.old.extend(change.old if is_whole else change.old[skipped : skipped + place.count])
            place.old_unknown = False
        return places

    def _has_secret(self, lines: list[bytes]) -> bool:
        text = b"\n".join(lines).decode(errors="replace")
        return bool(find_secrets(text)) or any(known.in_code(text) for known in self._known)

    @cached_property
    def _known(self) -> tuple[KnownSecrets, ...]:
        """A password that was moved out of the code is often in an ignored `.env` now."""
        tree = self._tree
        return ProjectSecrets(tree, self._environment).known, secrets_in_folder(tree.path, tree.modes)


def _fits(file: _File, change: Replacement) -> bool:
    """It does not if a filter stands between git and the disk, or if the file has changed meanwhile."""
    present = file.present[change.start : change.start + len(change.new)]
    if change.start + len(change.new) > len(file.present):
        return False
    return all(at is None or file.lines[at] == line for at, line in zip(present, change.new, strict=True))


def _places(file: _File, present: list[int | None]) -> Iterator[Hunk]:
    """The runs of these lines that are still there, and still together."""
    for shift, run in groupby(
        enumerate(present), lambda pair: None if pair[1] is None else pair[1] - pair[0]
    ):
        if shift is not None:
            indexes = [index for index, _ in run]
            yield Hunk(path=file.path, line=indexes[0] + shift + 1, count=len(indexes), old_unknown=True)


def _gap(file: _File, start: int) -> Iterator[Hunk]:
    """Where lines were removed, if a line beside them is still there."""
    above = file.present[start - 1] if start else -1
    below = file.present[start] if start < len(file.present) else len(file.lines)
    if (index := below if above is None else above + 1) is not None:
        yield Hunk(path=file.path, line=index + 1, old_unknown=True)
