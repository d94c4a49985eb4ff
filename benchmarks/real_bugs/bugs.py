"""The listed bugs, and how one is laid into a clone."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.commits.choosing import name_of
from benchmarks.commits.clone import TESTS, Clone

LIST = Path(__file__).with_name("bugs.txt")
PARTS = ("tune", "held-out")


@dataclass(frozen=True)
class Bug:
    repository: str
    commit: str  # The maintainer's fix.
    part: str

    @property
    def name(self) -> str:
        return name_of(self.repository, self.commit)


def listed() -> list[Bug]:
    """Every third line's is held out."""
    lines = [line.split() for line in LIST.read_text().splitlines()]
    return [
        Bug(repository, commit, "tune" if place % 3 else "held-out")
        for place, (repository, commit) in enumerate(lines, start=1)
    ]


def lay(clone: Clone, commit: str, patch: str = "") -> None:
    """Check out the commit's tests on its parent's source, with `patch` as an uncommitted change.

    HEAD becomes a child of the parent with a neutral message, so that its history tells nothing of the fix.
    """
    clone.check_out(f"{commit}^")
    clone.take(TESTS, commit)
    clone.git("commit", "--quiet", "--no-verify", "--message", "Add tests")
    if patch:
        subprocess.run(["git", "apply", "--index"], cwd=clone.root, input=patch.encode(), check=True)
