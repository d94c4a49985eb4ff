"""A repository's small commits, as fixes to learn from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from genesis_cluster.core.workspace.git import query_git, run_git
from genesis_cluster.core.workspace.git_objects import read_small_blobs
from genesis_cluster.errors import InputError
from genesis_cluster.v1.dream_pb2 import Fix

MOST_FILES = 5
MOST_LINES = 30
MOST_FILE_BYTES = 1 << 20
READ_AT_ONCE = 50
_SAYS_FIX = re.compile(
    r"(?i)\b(?:(?:hot|bug)?fix|bug|repair|correct|resolve|regression|crash|broke|wrong|error|handle|avoid|prevent)"
)
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{7,64})")
_TIDIES = re.compile(r"(?i)\b(?:typos?|spelling|lint\w*|flake8?|pyflakes|pylint|ruff|pep-?8|pre-commit)\b")
_TESTS = re.compile(r"(?:^|/)(?:tests?/|tests\.py$|test_[^/]*$|conftest\.py$)|_test\.py$")
_TOOLING = re.compile(r"(?:setup|noxfile|docs?/(?:source/)?conf)\.py")


@dataclass(frozen=True)
class Commit:
    id: str
    paths: list[str]
    says_fix: bool
    reverted: bool


def small_commits(root: Path, most: int) -> list[Commit]:
    """Among the last `most` that changed Python files: those that changed a few lines, tests aside."""
    if not query_git(root, "rev-parse", "--git-dir"):
        raise InputError("no_repo", f"{root} is not in a git repository\nName one with --from-git.")
    commits, reverted = [], set[str]()
    for entry in _log(root, most).split("\0\x01")[1:]:
        commit_id, message, *rest = entry.split("\0")
        # A message may give only the start of an id.
        is_reverted = commit_id.startswith(tuple(reverted))
        if undone := _REVERTS.findall(message):
            # A revert that was itself reverted takes nothing back.
            reverted.update(() if is_reverted else undone)
            continue
        counted = filter(None, (re.fullmatch(r"\n?(\d+)\t(\d+)\t(.+)", line) for line in rest))
        sizes = {found[3]: int(found[1]) + int(found[2]) for found in counted if _is_product(found[3])}
        if 0 < len(sizes) <= MOST_FILES and sum(sizes.values()) <= MOST_LINES:
            commits.append(Commit(commit_id, list(sizes), _says_fix(message), is_reverted))
    return commits[::-1]


def _log(root: Path, most: int) -> str:
    """Each commit's id, its message and its counts of lines. Paths are from the repository's top."""
    if not query_git(root, "rev-parse", "--verify", "HEAD"):
        return ""
    options = ["--no-merges", "--no-renames", "--no-relative", "--ignore-cr-at-eol", "--diff-filter=M"]
    options += ["--numstat", "-z", "--encoding=UTF-8", "--format=%x00%x01%H%x00%B%x00"]
    done = run_git(root, "log", f"-n{most}", *options, "--", "*.py")
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(
            "unreadable_repo",
            f"git cannot read the history of {root}: {cause}\nGenesis fetches nothing. In a partial clone, "
            f"`git log --stat -n{most} -- '*.py'` fetches what is missing; otherwise try `git fsck`.",
        )
    return done.stdout.decode(errors="replace")


def _is_product(path: str) -> bool:
    return not (_TESTS.search(path) or _TOOLING.fullmatch(path))


def _says_fix(message: str) -> bool:
    """Mending a typo or a linter's complaint leaves the behaviour as it was."""
    return bool(_SAYS_FIX.search(message)) and not _TIDIES.search(message.partition("\n")[0])


def fixes(root: Path, commits: list[Commit]) -> Iterator[Fix]:
    for start in range(0, len(commits), READ_AT_ONCE):
        batch = commits[start : start + READ_AT_ONCE]
        names = [name for commit in batch for path in commit.paths for name in _versions(commit, path)]
        blobs = read_small_blobs(root, names, MOST_FILE_BYTES)
        for commit in batch:
            fix = Fix(
                source=f"commit {commit.id[:12]}", unlabelled=not commit.says_fix, reverted=commit.reverted
            )
            for path in commit.paths:
                before, after = map(blobs.get, _versions(commit, path))
                if before is not None and after is not None:
                    fix.changes.before.add(path=path, content=before)
                    fix.changes.after.add(path=path, content=after)
            yield fix


def _versions(commit: Commit, path: str) -> tuple[str, str]:
    return f"{commit.id}^:{path}", f"{commit.id}:{path}"
