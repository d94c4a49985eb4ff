"""HumanEvalFix's Python tasks as small repositories, and scoring that does not involve Genesis."""

import ast
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from benchmarks.harness import write_files

SCORING_SECONDS = 20
SCORING_BYTES = 4 << 30


@dataclass(frozen=True)
class Task:
    number: int
    entry_point: str
    source: str
    check: str
    """The data set's test code: it defines `check` and calls it."""

    def files(self) -> dict[str, str]:
        """The whole check is one test, as in the data set, so it stops at its first failing assertion."""
        definitions = [node for node in ast.parse(self.check).body if not isinstance(node, ast.Expr)]
        body = "\n".join(map(ast.unparse, definitions))
        test = (
            f"from solution import *\n\n\n{body}\n\n\ndef test_solution():\n    check({self.entry_point})\n"
        )
        return {"solution.py": self.source, "test_solution.py": test}

    def halved(self) -> Self:
        """Without the second, fourth, sixth... assertion of `check`."""
        module = ast.parse(self.check)
        check = next(node for node in module.body if getattr(node, "name", "") == "check")
        withheld = [node for node in check.body if isinstance(node, ast.Assert)][1::2]
        check.body = [node for node in check.body if node not in withheld]
        return replace(self, check=ast.unparse(module))

    def passes(self, source: str) -> bool:
        program = f"{source}\n{self.check}\ncheck({self.entry_point})\nprint('all passed')"
        try:
            ended = subprocess.run(
                ["prlimit", f"--as={SCORING_BYTES}", sys.executable, "-I", "-"],
                input=program.encode(),
                capture_output=True,
                timeout=SCORING_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return False
        return ended.stdout.endswith(b"all passed\n")

    def solved_by(self, patch: str) -> bool:
        if not patch:
            return False
        with tempfile.TemporaryDirectory() as folder:
            root = write_files(Path(folder), self.files())
            subprocess.run(["git", "apply"], cwd=root, input=patch.encode(), check=True, capture_output=True)
            return self.passes((root / "solution.py").read_text("utf-8"))


def load_tasks(path: Path, ids: str = "::") -> list[Task]:
    """`ids` is a slice, such as "1::4", or a list, such as "0,10,12"."""
    tasks = [
        Task(
            int(row["task_id"].split("/")[1]),
            row["entry_point"],
            row["prompt"] + row["buggy_solution"],
            row["test"],
        )
        for row in map(json.loads, path.read_text("utf-8").splitlines())
    ]
    if ":" in ids:
        return tasks[slice(*(int(part) if part else None for part in ids.split(":")))]
    return [tasks[int(number)] for number in ids.split(",")]
