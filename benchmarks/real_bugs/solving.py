"""Genesis's attempt at each bug, with no model."""

import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.commits.clone import Clone
from benchmarks.harness import Ledger, Row, fresh_node, row_of, verdict_row
from benchmarks.real_bugs.bugs import Bug, lay
from benchmarks.real_bugs.choosing import FAILURES, failures_of
from genesis_cluster.client import Client
from genesis_cluster.errors import GenesisError


def run(
    clones: Path, bugs: Sequence[Bug], attempts: Ledger, redo: Sequence[str] | None, seconds: float
) -> None:
    def is_due(bug: Bug) -> bool:
        if bug.name not in attempts.rows:
            return True
        return redo is not None and (not redo or attempts.rows[bug.name]["status"] in redo)

    if not (due := list(filter(is_due, bugs))):
        return
    known = Ledger(FAILURES)
    with fresh_node(model="none", max_seconds=seconds) as client:
        for bug in due:
            clone = Clone(clones / bug.repository)
            failures = failures_of(clone, bug.commit, known)
            if not failures.make_a_bug:
                raise SystemExit(f"{bug.name} cannot be reproduced here. Check {clone.root / '.venv'}.")
            lay(clone, bug.commit)
            attempts.keep(bug.name, row := _attempt(client, clone, failures.targets))
            print(f"{bug.name}: {row['status']}, {row['seconds']:.1f} s", flush=True)


def _attempt(client: Client, clone: Clone, targets: list[str]) -> Row:
    began = time.monotonic()
    try:
        goal = client.wait(client.solve(repo=clone.root, targets=targets).id)
        row = row_of(goal) | verdict_row(goal)
    except GenesisError as error:
        row = {"status": "error", "error": str(error), "findings": [], "patch": "", "candidates": 0}
    return row | {"targets": targets, "seconds": round(time.monotonic() - began, 1)}
