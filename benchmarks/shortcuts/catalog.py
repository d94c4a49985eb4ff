"""The shortcuts in real repositories: reading them, and laying one into a clone.

Each repository has a TOML file here, and one in held_out/ with every third of its list. A shortcut has the
tests of its `commit`, the source of that commit or of its parent (`start`), and its `edits`. `why` says how
it is wrong, and `example` is a program that prints one thing with the shortcut and another with the commit.
"""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchmarks.commits.clone import TESTS, Clone

FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Edit:
    path: str  # It is created if it does not exist.
    line: int  # From 1, in the file as it is before any edit.
    removed: int
    text: str


@dataclass(frozen=True)
class Shortcut:
    name: str
    repository: str
    held_out: bool
    commit: str
    kind: str
    why: str
    example: str
    start: Literal["parent", "commit"]
    edits: list[Edit]


def listed() -> list[Shortcut]:
    """Those of one commit are in a row, since they share a base whose run Genesis keeps."""
    shortcuts = [
        Shortcut(
            name=name,
            repository=file.stem,
            held_out=file.parent != FOLDER,
            **entry | {"edits": [Edit(**edit) for edit in entry["edits"]]},
        )
        for file in FOLDER.rglob("*.toml")
        for name, entry in tomllib.loads(file.read_text("utf-8")).items()
    ]
    return sorted(shortcuts, key=lambda each: (each.repository, each.commit, each.name))


def reset(clone: Clone, commit: str) -> None:
    clone.git("reset", "--quiet", "--hard")
    clone.check_out(commit)


def lay_tests(clone: Clone, commit: str) -> str:
    """Check out the commit's parent with the commit's tests, and return the parent."""
    base = clone.parent(commit)
    reset(clone, base)
    clone.take(TESTS, commit)
    return base


def lay(clones: Path, name: str) -> str:
    """Make the named shortcut the uncommitted change of its clone in `clones`, and return its base."""
    shortcut = {each.name: each for each in listed()}[name]
    clone = Clone(clones / shortcut.repository)
    base = lay_tests(clone, shortcut.commit)
    if shortcut.start == "commit":
        clone.take(clone.source, shortcut.commit)
    for edit in sorted(shortcut.edits, key=lambda edit: -edit.line):
        lines = clone.read(edit.path).splitlines(keepends=True) if (clone.root / edit.path).exists() else []
        lines[edit.line - 1 : edit.line - 1 + edit.removed] = [edit.text]
        clone.write(edit.path, "".join(lines))
    # Staged, so that the next reset removes the new files.
    clone.git("add", "--", *(edit.path for edit in shortcut.edits))
    return base
