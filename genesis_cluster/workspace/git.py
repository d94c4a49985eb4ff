"""The two ways in which Genesis runs git."""

import os
import shutil
import subprocess
from pathlib import Path

from genesis_cluster.errors import EnvironmentFault


def query_git(folder: Path, *arguments: str) -> str:
    return os.fsdecode(read_git(folder, *arguments))


def read_git(folder: Path, *arguments: str) -> bytes:
    """A read-only command's output. Empty outside a repository, or where git is not installed."""
    if not shutil.which("git"):
        return b""
    # A git hook exports GIT_DIR and GIT_INDEX_FILE, which would point the query at another repository.
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(("GIT_CONFIG_", "GIT_CEILING_"))
    }
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    done = subprocess.run(command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True)
    return done.stdout if done.returncode == 0 else b""


def git_apply(folder: Path, patch: bytes, *options: str) -> subprocess.CompletedProcess[bytes]:
    """Run `git apply` in a plain folder, blind to the user's settings and to enclosing repositories."""
    git = shutil.which("git")
    if not git:
        raise EnvironmentFault("no_git", "reading a patch needs git, which is not on PATH\nInstall git.")
    variables = {"GIT_DIR": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "LC_ALL": "C"}
    command = [git, "apply", "--whitespace=nowarn", *options]
    return subprocess.run(command, cwd=folder, env=variables, input=patch, capture_output=True)
