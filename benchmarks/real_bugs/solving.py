"""Genesis's attempt at each bug."""

import json
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from benchmarks.commits.clone import Clone
from benchmarks.harness import Ledger, Row, fresh_node, row_of, verdict_row
from benchmarks.real_bugs.bugs import Bug, lay
from benchmarks.real_bugs.choosing import FAILURES, Failures, failures_of
from genesis_cluster.errors import GenesisError

Solver = Callable[[Clone, Failures], Row]


def run(
    clones: Path,
    bugs: Sequence[Bug],
    attempts: Ledger,
    redo: Sequence[str] | None,
    solver: Callable[[], AbstractContextManager[Solver]],
) -> None:
    def is_due(bug: Bug) -> bool:
        if bug.name not in attempts.rows:
            return True
        return redo is not None and (not redo or attempts.rows[bug.name]["status"] in redo)

    if not (due := list(filter(is_due, bugs))):
        return
    known = Ledger(FAILURES)
    with solver() as solve:
        for bug in due:
            clone = Clone(clones / bug.repository)
            failures = failures_of(clone, bug.commit, known)
            if not failures.make_a_bug:
                raise SystemExit(f"{bug.name} cannot be reproduced here. Check {clone.root / '.venv'}.")
            lay(clone, bug.commit)
            began = time.monotonic()
            row = solve(clone, failures) | {"seconds": round(time.monotonic() - began, 1)}
            attempts.keep(bug.name, row)
            print(f"{bug.name}: {row['status']}, {row['seconds']:.1f} s", flush=True)


@contextmanager
def this_genesis(model: str, seconds: float) -> Iterator[Solver]:
    def solve(clone: Clone, failures: Failures) -> Row:
        try:
            goal = client.wait(client.solve(repo=clone.root, targets=failures.targets).id)
        except GenesisError as error:
            return _error(str(error))
        return row_of(goal) | verdict_row(goal)

    with fresh_node(model=model, max_seconds=seconds) as client:
        yield solve


@contextmanager
def installed_genesis(program: Path, model: str, seconds: float) -> Iterator[Solver]:
    """Another release's command. It may lack `--target`, so unrelated failures are deselected."""

    def call(*arguments: str) -> bytes:
        variables = os.environ | {"GENESIS_HOME": home, "GENESIS_DREAMS": "0", "GENESIS_SCHEMAS": "0"}
        return subprocess.run([program, *arguments], cwd=home, env=variables, capture_output=True).stdout

    def solve(clone: Clone, failures: Failures) -> Row:
        options = ["--repo", str(clone.root), "--model", model, "--max-seconds", str(seconds), "--json"]
        if left_out := [f"--deselect={test}" for test in failures.unrelated]:
            options += ["--test", shlex.join([".venv/bin/python", "-m", "pytest", *left_out])]
        result: Row = json.loads(call("solve", *options))
        if "error" in result:
            return _error(result["error"]["message"])
        return {name: result[name] for name in ("status", "reasons", "proposer", "patch")} | dict(
            result["usage"]
        )

    with tempfile.TemporaryDirectory() as home:
        call("up")
        try:
            yield solve
        finally:
            call("down")


def _error(message: str) -> Row:
    return {"status": "error", "error": message, "patch": "", "candidates": 0}
