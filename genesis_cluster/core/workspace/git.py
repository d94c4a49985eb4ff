"""Runs git: to ask about the user's repository, and to read and write patches."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Timer

from genesis_cluster.errors import EnvironmentFault

# Git adds the line of the enclosing function, which may be cut in the middle of a character.
_HUNK_HEADING = re.compile(rb"^(@@ [^@]+ @@).+", re.MULTILINE)
_PROGRAM_KEYS = r"^(filter\.|hook\..*\.event$)"
# These neither convert a file's content nor write, so the settings need not be looked up for them.
_WITHOUT_FILTERS = frozenset(
    {"config", "rev-parse", "rev-list", "merge-base", "ls-tree"}
    | {"check-attr", "check-ignore", "check-ref-format"}
)
_PLAIN_DIFF = ("--no-textconv", "--no-ext-diff")
# To look inside a submodule, git starts again there, with settings of which nothing is known here.
_SAFE_OPTIONS = {
    "status": ("--ignore-submodules=dirty",),
    "diff": (*_PLAIN_DIFF, "--ignore-submodules=dirty", "--submodule=short"),
    "diff-index": (*_PLAIN_DIFF, "--ignore-submodules=all"),
    "log": (*_PLAIN_DIFF, "--no-show-signature"),
    "show": (*_PLAIN_DIFF, "--no-show-signature"),
}


def query_git(folder: Path, *arguments: str) -> str:
    return os.fsdecode(read_git(folder, *arguments))


def read_git(folder: Path, *arguments: str) -> bytes:
    """A read-only command's output. Empty outside a repository, or where git is not installed."""
    if not shutil.which("git"):
        return b""
    done = run_git(folder, *arguments)
    return done.stdout if done.returncode == 0 else b""


def run_git(
    folder: Path, *arguments: str, feed: bytes = b"", variables: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    command, environment = _invocation(folder, arguments, variables)
    return subprocess.run(command, cwd=folder, env=environment, input=feed, capture_output=True)


def read_git_within(folder: Path, *arguments: str, seconds: float, most_bytes: int) -> tuple[bytes, bool]:
    """As much of a read-only command's output as the limits allow, and whether it ran to its end."""
    if not shutil.which("git"):
        return b"", False
    command, environment = _invocation(folder, arguments, None)
    null = subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdin=null, stdout=subprocess.PIPE, stderr=null
    ) as process:
        assert process.stdout
        timer = Timer(seconds, process.kill)
        timer.start()
        try:
            output = process.stdout.read(most_bytes)
            return output, len(output) < most_bytes and process.wait() == 0
        finally:
            timer.cancel()
            process.kill()


def _invocation(
    folder: Path, arguments: Sequence[str], variables: Mapping[str, str] | None
) -> tuple[list[str], dict[str, str]]:
    """Every command on a user's repository. It starts no program that the repository's settings name."""
    # A git hook exports GIT_DIR and GIT_INDEX_FILE, which would point the query at another repository.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(("GIT_CONFIG_", "GIT_CEILING_"))
    }
    environment |= {**(variables or {}), "LC_ALL": "C", "GIT_GENESIS_EMPTY": ""}
    # A partial clone would otherwise fetch what it lacks, with a program of the repository's choice.
    environment |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    options = ["--no-pager", "--no-optional-locks", "-c", "core.fsmonitor=false"]
    options += ["-c", f"core.hooksPath={os.devnull}"]
    position = next(index for index, word in enumerate(arguments) if not word.startswith("-"))
    name, rest = arguments[position], arguments[position + 1 :]
    if name not in _WITHOUT_FILTERS:
        keys = query_git(folder, "config", "-z", "--name-only", "--get-regexp", _PROGRAM_KEYS).split("\0")
        # Not -c, which would misread a filter with "=" in its name.
        options += [f"--config-env={key}=GIT_GENESIS_EMPTY" for key in keys if key]
    command = [_find_git(), *options, *arguments[:position], name, *_SAFE_OPTIONS.get(name, ()), *rest]
    return command, environment


def flagged_files(folder: Path) -> list[str]:
    """Those on the disk that `git status` passes over, for `--assume-unchanged` or `--skip-worktree`."""
    rows = query_git(folder, "ls-files", "-z", "-v").split("\0")[:-1]
    return [row[2:] for row in rows if row[0] in "hsS" and os.path.lexists(folder / row[2:])]


def has_filter(folder: Path, name: str) -> bool:
    """Whether the attribute `filter=NAME` stands for a program, which git itself would run."""
    return any(query_git(folder, "config", f"filter.{name}.{key}") for key in ("clean", "smudge", "process"))


def git_apply(folder: Path, patch: bytes, *options: str) -> subprocess.CompletedProcess[bytes]:
    return _run_blind(folder, ["apply", "--whitespace=nowarn", *options], patch)


def git_hunks(before: bytes, after: bytes, context: int) -> bytes:
    """A unified diff without its header. `difflib` takes quadratic time over a file with many changes."""
    with tempfile.TemporaryDirectory(prefix="genesis-diff-") as folder:
        Path(folder, "old").write_bytes(before)
        Path(folder, "new").write_bytes(after)
        done = _run_blind(Path(folder), ["diff", "--no-index", "--text", f"-U{context}", "old", "new"])
    if done.returncode not in (0, 1) or bool(done.stdout) != (before != after):
        complaint = done.stderr.decode(errors="replace").strip()[:300]
        raise EnvironmentFault("git_failed", f"git could not compare two files: {complaint}\nCheck git.")
    return _HUNK_HEADING.sub(rb"\1", done.stdout.partition(b"\n+++ b/new\n")[2])


def _run_blind(folder: Path, arguments: list[str], feed: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """In a plain folder, blind to the user's settings and to enclosing repositories."""
    variables = {"GIT_DIR": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "LC_ALL": "C"}
    command = [_find_git(), *arguments]
    return subprocess.run(command, cwd=folder, env=variables, input=feed, capture_output=True)


def _find_git() -> str:
    if git := shutil.which("git"):
        return git
    raise EnvironmentFault("no_git", "patches and branches need git, which is not on PATH\nInstall git.")
