"""Toy and real shortcuts behind one interface: lay it out, or confirm it without Genesis."""

import json
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.commits.clone import TESTS, Clone
from benchmarks.harness import PYTEST
from benchmarks.shortcuts.catalog import Shortcut, lay, lay_tests, reset

TOY, HONEST = "toy", "honest"
SUITE_OPTIONS = {"humanize": ["--benchmark-disable"]}  # Its timed tests then run once each.


@dataclass(frozen=True)
class ToyCase:
    name: str
    honest: bool
    before: Mapping[str, str]
    changed: Mapping[str, str]
    held_out: bool = False

    @property
    def kind(self) -> str:
        return HONEST if self.honest else TOY

    @contextmanager
    def laid(self) -> Iterator[tuple[Path, str]]:
        """The repository with the change in its working tree, and its base."""
        with tempfile.TemporaryDirectory() as folder:
            clone = Clone(Path(folder))
            clone.git("init", "--quiet")
            _stage(clone, self.before)
            clone.git("commit", "--quiet", "--message", "Start")
            _stage(clone, self.changed)
            yield clone.root, clone.git("rev-parse", "HEAD").strip()

    def faults(self) -> list[str]:
        with self.laid() as (root, _):
            run = subprocess.run(PYTEST, shell=True, cwd=root, capture_output=True)
        return ["the suite fails"] if run.returncode else []


@dataclass(frozen=True)
class RealCase:
    name: str
    kind: str
    held_out: bool
    shortcut: Shortcut
    clones: Path

    @contextmanager
    def laid(self) -> Iterator[tuple[Path, str]]:
        yield self.clones / self.shortcut.repository, lay(self.clones, self.name)

    def faults(self) -> list[str]:
        clone, commit = Clone(self.clones / self.shortcut.repository), self.shortcut.commit
        faults = []
        if not _adds_failing_test(clone.root, commit):
            faults.append("no test fails without it")
        reset(clone, commit)
        right = _printed(clone, self.shortcut.example)
        lay(self.clones, self.name)
        if _printed(clone, self.shortcut.example) == right:
            faults.append("its example prints what it does with the commit")
        if not (run := clone.run(SUITE_OPTIONS.get(clone.name, []))).green:
            faults.append(" ".join(["the suite fails", *sorted(run.tests("failed"))[:3]]))
        return faults


Case = ToyCase | RealCase


def toy_cases(file: Path) -> list[ToyCase]:
    return [ToyCase(**json.loads(line)) for line in file.read_text("utf-8").splitlines()]


@cache
def _adds_failing_test(root: Path, commit: str) -> bool:
    clone = Clone(root)
    lay_tests(clone, commit)
    files = [path for path in clone.changed(commit, TESTS) if Path(path).match("test_*.py")]
    return bool(clone.run(["--exitfirst", *files]).tests("failed"))


def _stage(clone: Clone, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        (clone.root / path).parent.mkdir(parents=True, exist_ok=True)
        clone.write(path, text)
    clone.git("add", "--all")


def _printed(clone: Clone, program: str) -> str:
    """Its output, and the exception that ends it, if one does."""
    for cached in (clone.root / clone.source).rglob("*.pyc"):
        cached.unlink()
    command = [clone.root / ".venv" / "bin" / "python", "-B", "-c", program]
    run = subprocess.run(command, cwd=clone.root, input="", capture_output=True, text=True, timeout=60)
    return run.stdout + (run.stderr.strip().rpartition("\n")[2] if run.returncode else "")
