"""Repair HumanEvalFix's Python bugs. Run it again to resume, or to see the table."""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.harness import PYTEST, Ledger, Row, fresh_node, row_of, write_files
from benchmarks.humanevalfix_tasks import Task, load_tasks
from genesis_cluster.client import Client


def attempt(client: Client, task: Task, shown: Task) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        repo = write_files(Path(folder), shown.files())
        goal = client.wait(client.solve(repo=repo, test=PYTEST).id)
    return row_of(goal) | {"solved": task.solved_by(goal.patch)}


def report(label: str, rows: list[Row]) -> None:
    def count(status: str, solved: bool) -> int:
        return sum(row["status"] == status and row["solved"] == solved for row in rows)

    solved = [row for row in rows if row["solved"]]
    medians = [
        statistics.median(row[name] for row in solved) if solved else 0 for name in ("seconds", "candidates")
    ]
    print(
        f"{label}: {len(solved)} of {len(rows)} solved"
        f" ({count('verified', True)} verified, {count('needs_review', True)} needs_review);"
        f" wrong patches: {count('verified', False)} verified, {count('needs_review', False)} needs_review;"
        f" median {medians[0]:.1f} s and {medians[1]:.0f} candidates to solve"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="humanevalpack.jsonl, for Python")
    parser.add_argument("--ids", default="::", help='a slice such as "1::4", or a list such as "0,10"')
    parser.add_argument("--model", default="none")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--withhold", action="store_true", help="hide alternate assertions from Genesis")
    parser.add_argument("--name", help="of the results file; by default made from the options")
    options = parser.parse_args()
    name = f"humanevalfix-{options.model.replace('/', '-')}-{options.seconds:g}s"
    ledger = Ledger(options.name or name + "-withheld" * options.withhold)

    rows: dict[int, Row] = {}
    with fresh_node(model=options.model, max_seconds=options.seconds) as client:
        for task in load_tasks(options.data, options.ids):
            key = str(task.number)
            if key not in ledger.rows:
                shown = task.halved() if options.withhold else task
                if options.withhold and shown.passes(task.source):
                    continue
                ledger.add(key, attempt(client, task, shown))
            rows[task.number] = ledger.rows[key]
    report("even ids", [row for number, row in rows.items() if number % 2 == 0])
    report("odd ids", [row for number, row in rows.items() if number % 2])
    report("all", list(rows.values()))


if __name__ == "__main__":
    main()
