"""Splits a diff into one section for each file, and refuses what a unified diff cannot carry."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from genesis_cluster.core.workspace.diffs.refusals import COMPARE_THE_ENDS, bad_patch, shown, word_diff
from genesis_cluster.errors import InputError

_GIT_HEADER = re.compile(
    rb"((?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)"
    rb"|(?:(?:dis)?similarity )?index) (.*)"
)
_HUNK = re.compile(rb"@@ -\d{1,9}(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
_BINARY_BLOCK = re.compile(rb"(literal|delta) \d+$")
_WORDS = re.compile(rb"\[-.*-\]|\{\+.*\+\}|^~$")
_SEPARATOR = re.compile(rb"--+ ?\r?$")
_SUBPROJECT = re.compile(rb"[-+]Subproject commit [0-9a-f]{40}")
_SUBMODULE_SUMMARY = re.compile(rb"Submodule (.+?) (?:[0-9a-f]{7,}\.\.\.?[0-9a-f]{7,}|contains \w+ content)")
_BINARY_NOTE = re.compile(rb"(?:Binary files|Files) (.+) differ\r?$")
_CONFLICT = re.compile(rb"(?:diff --(?:cc|combined)|\* Unmerged path) (.+)")
_ONLY_IN = re.compile(rb"Only in (.+?): (?!(?:\.git|\.venv|\.\w+_cache|__pycache__|.*\.(?:pyc|orig))$)(.+)")


@dataclass
class Section:
    git_names: bytes | None = None
    """What follows "diff --git"."""
    headers: dict[bytes, bytes] = field(default_factory=dict)
    """Git's further header lines, such as {"new mode": "100755"}."""
    labels: tuple[bytes, bytes] | None = None
    """What follows "---" and "+++"."""
    body: list[bytes] = field(default_factory=list)
    """The lines of the hunks, or of the binary data."""


def read_sections(diff: bytes) -> Iterator[Section]:
    lines = diff.split(b"\n")[:-1]
    at = 0
    while at < len(lines):
        if lines[at].startswith(b"diff --git ") or _has_labels(lines, at):
            section, at = _read_section(lines, at)
            yield section
        else:
            _check_remark(lines, at)
            at += 1


def _line(lines: list[bytes], at: int) -> bytes:
    return lines[at] if at < len(lines) else b""


def _has_labels(lines: list[bytes], at: int) -> bool:
    return _line(lines, at).startswith(b"--- ") and _line(lines, at + 1).startswith(b"+++ ")


def _read_section(lines: list[bytes], at: int) -> tuple[Section, int]:
    section = Section()
    if lines[at].startswith(b"diff --git "):
        section.git_names = lines[at].removeprefix(b"diff --git ").rstrip(b"\r")
        while header := _GIT_HEADER.match(_line(lines, at := at + 1)):
            section.headers[header[1]] = header[2].rstrip(b"\r")
    if _has_labels(lines, at):
        section.labels = lines[at][4:].rstrip(b"\r"), lines[at + 1][4:].rstrip(b"\r")
        at += 2
    name = section.git_names or (section.labels or (b"",))[-1].partition(b"\t")[0]
    start = at
    if _line(lines, at) == b"GIT binary patch":
        at += 1
        while _BINARY_BLOCK.match(_line(lines, at)):
            while _line(lines, at):
                at += 1
            at += 1
    while section.labels and _line(lines, at).startswith(b"@@ "):
        at = _end_of_hunk(lines, at, name)
    section.body = lines[start:at]

    modes = (value.rpartition(b" ")[2] for key, value in section.headers.items() if b"from" not in key)
    if b"160000" in modes or (section.body[1:] and all(map(_SUBPROJECT.match, section.body[1:]))):
        raise _submodule(
            section.headers.get(b"rename to") or name[len(name) // 2 :].strip().removeprefix(b"b/")
        )
    if not section.body and (section.labels or section.headers.keys() <= {b"index"}):
        _check_remark(lines, at)
        raise bad_patch(f"is malformed: no hunk follows the header of {shown(name)}")
    if section.labels and _goes_on(lines, at):
        raise bad_patch(f"is malformed: the last hunk of {shown(name)} is longer than its @@ line says")
    return section, at


def _end_of_hunk(lines: list[bytes], start: int, name: bytes) -> int:
    header = _HUNK.match(lines[start])
    old, new = map(int, header.groups(b"1")) if header else (-1, -1)
    at, changes = start + 1, False
    while at < len(lines) and min(old, new) >= 0 and (old or new or lines[at].startswith(b"\\ ")):
        if (sign := lines[at][:1]) not in b" -+\\":
            break
        old -= sign in (b"", b" ", b"-")
        new -= sign in (b"", b" ", b"+")
        changes |= sign in (b"-", b"+")
        at += 1
    if changes and not old and not new:
        return at
    if any(_WORDS.search(line[:2000]) for line in lines[start : at + 8]):
        raise word_diff()
    problem = "changes nothing" if not old and not new else "does not have the lines that it announces"
    raise bad_patch(f"is malformed: the hunk {shown(lines[start])} of {shown(name)} {problem}")


def _goes_on(lines: list[bytes], at: int) -> bool:
    """`git apply` would drop these lines without a word."""
    while _line(lines, at).startswith(b" "):
        at += 1
    line = _line(lines, at)
    return line.startswith((b"+", b"-")) and not _SEPARATOR.match(line) and not _has_labels(lines, at)


def _check_remark(lines: list[bytes], at: int) -> None:
    """Text between sections is passed over, unless it stands for a change."""
    line = _line(lines, at)[:5000]
    if _HUNK.match(line):
        raise bad_patch(f"is malformed: the hunk {shown(line)} follows no file's header")
    if found := _BINARY_NOTE.match(line):
        raise bad_patch(
            f"says that the binary files {shown(found[1])} differ, but holds none of their data",
            "Make it with `git diff --binary`.",
        )
    if found := _CONFLICT.match(line):
        raise bad_patch(
            f"shows {shown(found[1])} as a merge, in a combined diff that has no single state before it",
            COMPARE_THE_ENDS,
        )
    if found := _ONLY_IN.match(line):
        raise bad_patch(
            f"says that {shown(found[2])} is only in {shown(found[1])}, but does not hold its content",
            "Make it with `diff -ruN`.",
        )
    if found := _SUBMODULE_SUMMARY.match(line):
        # With --submodule=diff the files' own diffs follow, and the snapshot has those files.
        following = next((each for each in lines[at : at + 4] if not each.startswith(b"Submodule ")), b"")
        if b"untracked content" in line or not (
            following.startswith(b"diff ") and found[1] + b"/" in following
        ):
            raise _submodule(found[1])


def _submodule(path: bytes) -> InputError:
    return bad_patch(
        f"changes the submodule {shown(path)}, and holds none of its files' changes",
        "Make it with `git diff --binary --submodule=diff`, or leave the submodule out.",
    )
