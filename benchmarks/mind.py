"""The mind on and off, on recurring bugs, with a user who takes wrong patches back.

Genesis gets no hidden test. The stand-in user applies each patch and then runs that test. If it fails they
undo the patch, and apply their own fix through `verify`. No model is used.
"""

import difflib
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.families import VENDOR, Bug, stream
from benchmarks.harness import PYTEST, Ledger, Row, compare_rows, kept_node, row_of, write_files
from benchmarks.stream import BUDGET
from genesis_cluster.client import Client

ROUNDS = 3
CHECK_SECONDS = 20


def holds(bug: Bug, repo: Path) -> bool:
    program = f"{bug.tests(hidden=True)}\ntest_0()\n"
    try:
        command = [sys.executable, "-B", "-c", program]
        return not subprocess.run(
            command, cwd=repo, capture_output=True, timeout=CHECK_SECONDS, check=False
        ).returncode
    except subprocess.TimeoutExpired:
        return False


def attempt(client: Client, bug: Bug) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        files = {
            "app.py": bug.source(fixed=False),
            "test_app.py": bug.tests(hidden=False),
            "vendor.py": VENDOR,
        }
        repo = write_files(Path(folder, "shop"), files)
        where = {"repo": repo, "test": PYTEST, "protect": ["vendor.py"]}
        goal = client.wait(client.solve(**where).id)
        if goal.patch:
            client.apply(goal.id)
        if not (solved := bool(goal.patch) and holds(bug, repo)):
            if goal.patch:
                client.undo(goal.id)
            sides = (bug.source(fixed=fixed).splitlines(keepends=True) for fixed in (False, True))
            patch = "".join(difflib.unified_diff(*sides, "a/app.py", "b/app.py"))
            client.apply(client.wait(client.verify(patch, **where).id).id)
    return row_of(goal) | {"solved": solved, "undone": bool(goal.patch) and not solved}


def run(mind: bool) -> dict[str, Row]:
    ledger = Ledger(f"mind-{'on' if mind else 'off'}")
    if bugs := [bug for bug in stream() if bug.number <= ROUNDS and bug.name not in ledger.rows]:
        with kept_node(ledger, **BUDGET, mind=mind, temperament=mind) as client:
            for bug in bugs:
                ledger.add(bug.name, attempt(client, bug))
    return ledger.rows


def main() -> None:
    off, on = run(mind=False), run(mind=True)
    print("mind on:", compare_rows(off, on, list(on)))
    print("undone: {} -> {}".format(*(sum(row["undone"] for row in rows.values()) for rows in (off, on))))
    print("with another patch:", [name for name in on if on[name]["patch"] != off[name]["patch"]])


if __name__ == "__main__":
    main()
