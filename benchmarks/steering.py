"""Steering on and off, where it has a choice to make: slow tests, and failures that need a model.

The tasks are HumanEvalFix's twelve odd ids with the shortest bodies, each body replaced by a stub.
"""

import argparse
import ast
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import PYTEST, Ledger, compare_rows, kept_node, row_of, write_files
from benchmarks.humanevalfix_tasks import Task, load_tasks

TASKS = 12
SECONDS = 60
SLOW = "import time\n\nimport pytest\n\n\n@pytest.fixture(autouse=True)\ndef slow():\n    time.sleep(1)\n"


def stubbed(task: Task) -> Task | None:
    function = ast.parse(task.source).body[-1]
    if not (isinstance(function, ast.FunctionDef) and ast.get_docstring(function)):
        return None
    heading = task.source.splitlines(keepends=True)[: function.body[0].end_lineno]
    return replace(task, source="".join(heading) + "    raise NotImplementedError\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="humanevalpack.jsonl, for Python")
    parser.add_argument("--model", default="embedded:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    options = parser.parse_args()
    bodies = [
        (len(task.source) - len(stub.source), stub)
        for task in load_tasks(options.data, "1::2")
        if (stub := stubbed(task))
    ]
    tasks = [stub for _, stub in sorted(bodies, key=lambda pair: pair[0])[:TASKS]]
    arms = {on: Ledger(f"steering-{'on' if on else 'off'}") for on in (False, True)}
    for on, ledger in arms.items():
        with kept_node(ledger, model=options.model, max_seconds=SECONDS, steering=on) as client:
            for task in (task for task in tasks if str(task.number) not in ledger.rows):
                with tempfile.TemporaryDirectory() as folder:
                    repo = write_files(Path(folder, "stubs"), task.files() | {"conftest.py": SLOW})
                    goal = client.wait(client.solve(repo=repo, test=PYTEST).id)
                ledger.add(str(task.number), row_of(goal) | {"solved": task.solved_by(goal.patch)})
    print("plans:", [row["expectation"]["chosen"]["plan"] for row in arms[True].rows.values()])
    print("steering on:", compare_rows(arms[False].rows, arms[True].rows, list(arms[True].rows)))


if __name__ == "__main__":
    main()
