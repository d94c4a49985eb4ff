"""A scratch clone with its own `.venv`: its history, and its tests run outside Genesis."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

PLUGIN = Path(__file__).with_name("plugin")
TESTS = "tests"
RUN_SECONDS = 120


@dataclass(frozen=True)
class Run:
    exit_code: int | None  # None if it ran out of time.
    seconds: float
    outcomes: dict[str, str] = field(default_factory=dict)  # A file that cannot be imported is "failed".
    tracebacks: dict[str, list[tuple[str, int]]] = field(default_factory=dict)
    reached_by: dict[str, list[str]] = field(default_factory=dict)  # Test functions, by "path:line".

    @property
    def green(self) -> bool:
        return self.exit_code == 0

    def tests(self, outcome: str) -> set[str]:
        return {test for test, its in self.outcomes.items() if its == outcome}


def file_of(test: str) -> str:
    return test.partition("::")[0]


def function_of(test: str) -> str:
    return test.partition("[")[0]


class Clone:
    """Edits to its tracked files are thrown away."""

    def __init__(self, root: Path) -> None:
        self.root, self.name = root.resolve(), root.name
        self.source = f"src/{self.name}" if (root / "src").is_dir() else self.name

    def git(self, *arguments: str) -> str:
        identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid")
        return subprocess.check_output(["git", *identity, *arguments], cwd=self.root).decode()

    def parent(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^").strip()

    def changed(self, commit: str, folder: str) -> list[str]:
        names = self.git("diff", "--name-only", "--no-renames", "-z", f"{commit}^", commit, "--", folder)
        return names.split("\0")[:-1]

    def check_out(self, commit: str) -> None:
        self.git("checkout", "--quiet", "--force", "--detach", commit)

    def take(self, folder: str, commit: str) -> None:
        """Make one folder as it is in another commit."""
        self.git("restore", "--source", commit, "--staged", "--worktree", "--", folder)

    def read(self, path: str) -> str:
        return (self.root / path).read_bytes().decode()

    def write(self, path: str, text: str) -> None:
        (self.root / path).write_bytes(text.encode())

    def save(self, ref: str, original: str) -> str:
        """Commit the working tree as a sibling of `original`, with the same message."""
        self.git("add", "--update")
        message, tree = self.git("log", "-1", "--format=%s", original), self.git("write-tree").strip()
        commit = self.git("commit-tree", tree, "-p", f"{original}^", "-m", message).strip()
        self.git("update-ref", ref, commit)
        return commit

    def run_functions(self, functions: Collection[str], seconds: float = RUN_SECONDS) -> Run:
        files = sorted({file_of(function) for function in functions})
        return self.run([file for file in files if (self.root / file).exists()], functions, seconds=seconds)

    def run(
        self,
        arguments: Sequence[str] = (),
        functions: Collection[str] = (),
        *,
        traced: bool = False,
        seconds: float = RUN_SECONDS,
    ) -> Run:
        self._drop_stale_bytecode()
        programs = self.root / ".venv" / "bin"
        options = ["-p", "record_outcomes", "--continue-on-collection-errors", "--tb=no"]
        with tempfile.TemporaryDirectory() as folder:
            record = Path(folder, "outcomes.json")
            variables = {
                "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
                "HOME": folder,
                "LANG": "C.UTF-8",
                "PYTHONPATH": str(PLUGIN),
                "OUTCOMES_FILE": str(record),
                "CHOSEN_FUNCTIONS": json.dumps(sorted(functions)),
                "TRACED_FOLDER": str(self.root / self.source) if traced else "",
            }
            began = time.monotonic()
            try:
                exit_code = subprocess.run(
                    [programs / "python", "-m", "pytest", *options, *arguments],
                    cwd=self.root,
                    env=variables,
                    input=b"",
                    capture_output=True,
                    timeout=seconds,
                ).returncode
            except subprocess.TimeoutExpired:
                return Run(None, seconds)
            recorded = json.loads(record.read_text()) if record.exists() else {}
            return Run(exit_code, time.monotonic() - began, **recorded)

    def _drop_stale_bytecode(self) -> None:
        """Python misses an edit that keeps a file's size and is made within the same second."""
        for folder in (self.source, TESTS):
            for cached in (self.root / folder).rglob("__pycache__/*.pyc"):
                source = cached.parent.with_name(cached.name.partition(".")[0] + ".py")
                if not source.exists() or source.stat().st_mtime_ns >= cached.stat().st_mtime_ns:
                    cached.unlink()
