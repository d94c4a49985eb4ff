"""The uncommitted changes and the latest commits, as git shows them, within limits of time and size."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from genesis_cluster.core.workspace.diffs.names import NO_FILE, split_label
from genesis_cluster.core.workspace.git import read_git_within

MOST_COMMITS = 40
MOST_BYTES = 2 << 20
# For each of three commands. They usually take a few hundredths of that.
MOST_SECONDS = 1.0

# Each of these would otherwise follow the user's settings.
_FORM = (
    *("--patch", "--unified=0", "--inter-hunk-context=0", "--histogram", "--ignore-cr-at-eol", "--no-color"),
    *("--src-prefix=a/", "--dst-prefix=b/", "--relative", "--find-renames", "-l100", "--diff-filter=d"),
)
# A first commit, like the oldest one of a shallow clone, would show every line as new.
_WALK = ("--first-parent", "--diff-merges=first-parent", "--min-parents=1", "--full-history", "--sparse")
_RANGE = re.compile(rb"-\S+ \+(\d+)(?:,(\d+))? @@")
_NAME = re.compile(rb"^(---|\+\+\+|rename from|rename to) (.+)", re.MULTILINE)


@dataclass(frozen=True)
class Replacement:
    start: int
    """How many lines of the new version come before it."""
    old: list[bytes]
    new: list[bytes]


@dataclass(frozen=True)
class FileDiff:
    path: str
    earlier_path: str | None
    """None for a new file."""
    replacements: list[Replacement] | None
    """None if git shows no lines, as for a binary or an untracked file."""


def recent_diffs(
    root: Path, suffixes: Sequence[str], commit: str = ""
) -> Iterator[tuple[str, list[FileDiff]]]:
    """Newest first, each commit's id and what it did to such files. They end early if a limit is reached.

    Without a `commit` to begin at, they begin with the uncommitted changes, whose id is empty.
    """

    def read(*arguments: str) -> tuple[bytes, bool]:
        files = (f"*{suffix}" for suffix in suffixes)
        command = ("--no-replace-objects", *arguments, "--", *files)
        return read_git_within(root, *command, seconds=MOST_SECONDS, most_bytes=MOST_BYTES)

    if not commit:
        # Unlike `git diff`, this never writes the index.
        uncommitted, is_whole = read("diff-index", *_FORM, "HEAD")
        if not is_whole:
            return
        untracked = read("ls-files", "-z", "--others", "--exclude-standard")[0].split(b"\0")[:-1]
        yield "", [*_files(b"\n" + uncommitted), *(FileDiff(os.fsdecode(p), None, None) for p in untracked)]
    log, is_whole = read("log", f"-n{MOST_COMMITS}", *_WALK, *_FORM, "--format=%x00%H", commit or "HEAD")
    for entry in (b"\n" + log).split(b"\n\0")[1 : None if is_whole else -1]:
        yield entry.partition(b"\n")[0].decode(errors="replace"), list(_files(entry))


def _files(diff: bytes) -> Iterator[FileDiff]:
    for section in diff.split(b"\ndiff --git ")[1:]:
        header, *hunks = section.split(b"\n@@ ")
        names = {key: split_label(label)[0] for key, label in _NAME.findall(header)}
        new = names.get(b"rename to") or names.get(b"+++", b"")[2:]
        old = names.get(b"rename from") or names.get(b"---", b"")[2:]
        if new:
            earlier = None if names.get(b"---") == NO_FILE else os.fsdecode(old)
            is_binary = b"\nBinary files " in header
            yield FileDiff(os.fsdecode(new), earlier, None if is_binary else list(_replacements(hunks)))


def _replacements(hunks: list[bytes]) -> Iterator[Replacement]:
    for hunk in hunks:
        heading, *lines = hunk.split(b"\n")
        if found := _RANGE.match(heading):
            old, new = ([x[1:].removesuffix(b"\r") for x in lines if x[:1] == sign] for sign in (b"-", b"+"))
            yield Replacement(int(found[1]) - bool(new), old, new)
