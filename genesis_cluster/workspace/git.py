"""Runs git: to ask about the user's repository, and to read and write patches."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from genesis_cluster.errors import EnvironmentFault

# Git adds the line of the enclosing function, which may be cut in the middle of a character.
_HUNK_HEADING = re.compile(rb"^(@@ [^@]+ @@).+", re.MULTILINE)


def query_git(folder: Path, *arguments: str) -> str:
    return os.fsdecode(read_git(folder, *arguments))


def read_git(folder: Path, *arguments: str) -> bytes:
    """A read-only command's output. Empty outside a repository, or where git is not installed."""
    if not shutil.which("git"):
        return b""
    done = run_git(folder, *arguments)
    return done.stdout if done.returncode == 0 else b""


def run_git(
    folder: Path, *arguments: str, feed: bytes = b"", without_filters: bool = False
) -> subprocess.CompletedProcess[bytes]:
    """A read-only command. One that reads the working tree's files must be run `without_filters`."""
    # A git hook exports GIT_DIR and GIT_INDEX_FILE, which would point the query at another repository.
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(("GIT_CONFIG_", "GIT_CEILING_"))
    }
    # A partial clone would otherwise fetch what it lacks, and store it.
    variables |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "LC_ALL": "C", "GIT_GENESIS_EMPTY": ""}
    options = ["--no-optional-locks", "-c", "core.fsmonitor=false"]
    if without_filters:
        keys = query_git(folder, "config", "-z", "--name-only", "--get-regexp", r"^filter\.").split("\0")
        # Not -c, which would misread a filter with "=" in its name.
        options += [f"--config-env={key}=GIT_GENESIS_EMPTY" for key in keys if key]
    command = [_find_git(), *options, *arguments]
    return subprocess.run(command, cwd=folder, env=variables, input=feed, capture_output=True)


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
