"""Lists and reads what git has stored: commits' trees, the index and blobs."""

import io
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from genesis_cluster.core.workspace.git import flagged_files, query_git, run_git
from genesis_cluster.core.workspace.snapshot import check_sizes
from genesis_cluster.errors import InputError

SUBMODULE = "160000"


@dataclass(frozen=True)
class GitEntry:
    mode: str
    object: str


@dataclass(frozen=True)
class Index:
    entries: dict[str, GitEntry]
    sparse: set[str]
    """Paths that git does not look for on the disk."""
    modified: set[str]
    """Paths whose files differ from their entries, or are gone."""
    untracked: set[str]


def has_commit(folder: Path, commit: str) -> bool:
    return query_git(folder, "cat-file", "-t", commit).strip() == "commit"


def list_commit(folder: Path, commit: str, *paths: str) -> dict[str, GitEntry]:
    """The entries beneath `folder`, or just those named, by their paths from it."""
    rows = (
        row.split("\t", 1)
        for row in _rows(folder, "--literal-pathspecs", "ls-tree", "-r", "-z", commit, "--", *paths)
    )
    return {path: GitEntry(*facts.split()[::2]) for facts, path in rows}


def read_index(folder: Path, *, trust_flags: bool = True) -> Index:
    """Without `trust_flags`, a file that git was told not to look at counts as modified."""
    index = Index(
        {},
        set(),
        set(_rows(folder, "ls-files", "-z", "--modified")),
        set(_rows(folder, "ls-files", "-z", "--others", "--exclude-standard")),
    )
    for row in _rows(folder, "ls-files", "-z", "--stage", "-t"):
        facts, path = row.split("\t", 1)
        tag, mode, name, stage = facts.split()
        index.entries[path] = GitEntry(mode, name)
        if tag == "S":
            index.sparse.add(path)
        if stage != "0":
            index.modified.add(path)
    if not trust_flags:
        index.modified.update(flagged_files(folder))
    return index


def read_blobs(folder: Path, entries: dict[str, GitEntry], max_bytes: int) -> dict[str, bytes]:
    """By path. The sizes are checked before anything is read."""
    if not entries:
        return {}
    request = "".join(f"{entry.object}\n" for entry in entries.values()).encode()
    headers = _output(folder, "cat-file", "--batch-check", feed=request).splitlines()
    sizes = {}
    for path, header in zip(entries, headers, strict=True):
        if header.endswith(b" missing"):
            raise _unreadable(folder, f"it lacks a version of {path}")
        sizes[path] = int(header.split()[2])
    check_sizes(sizes, max_bytes)
    stream = io.BytesIO(_output(folder, "cat-file", "--batch", feed=request))
    blobs = {}
    for path, size in sizes.items():
        stream.readline()
        blobs[path] = stream.read(size)
        stream.readline()
    return blobs


def read_small_blobs(folder: Path, names: Collection[str], most_bytes: int) -> dict[str, bytes]:
    """By names such as `COMMIT:PATH`. Those that are missing or larger are left out."""
    headers = _output(folder, "cat-file", "--batch-check", feed=os.fsencode("".join(f"{n}\n" for n in names)))
    facts = zip(
        names, (header.decode(errors="replace").split() for header in headers.splitlines()), strict=True
    )
    entries = {
        name: GitEntry("", found[0])
        for name, found in facts
        if found[1] == "blob" and found[-1].isdecimal() and int(found[-1]) <= most_bytes
    }
    return read_blobs(folder, entries, most_bytes * len(entries))


def read_attributes(folder: Path, paths: Collection[str], *names: str) -> dict[str, dict[str, str]]:
    """Those of the named attributes that are specified, by path."""
    found: dict[str, dict[str, str]] = {path: {} for path in paths}
    if paths:
        feed = b"".join(os.fsencode(path) + b"\0" for path in paths)
        fields = os.fsdecode(_output(folder, "check-attr", "--stdin", "-z", *names, feed=feed)).split("\0")
        for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
            if value != "unspecified":
                found[path][name] = value
    return found


def _rows(folder: Path, *arguments: str) -> list[str]:
    return os.fsdecode(_output(folder, *arguments)).split("\0")[:-1]


def _output(folder: Path, *arguments: str, feed: bytes = b"") -> bytes:
    done = run_git(folder, *arguments, feed=feed)
    if done.returncode:
        raise _unreadable(folder, done.stderr.decode(errors="replace").strip()[-300:])
    return done.stdout


def _unreadable(folder: Path, cause: str) -> InputError:
    return InputError(
        "unreadable_repo",
        f"git cannot read the repository at {folder}: {cause}\n"
        "Genesis fetches nothing. In a partial clone, `git diff BASE` fetches what is missing; "
        "otherwise try `git fsck`.",
    )
