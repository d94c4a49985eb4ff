"""Learn from HumanEvalFix's even ids, and see what that does to the odd ones.

A patch for an even id is applied if it passes the task's check. None for an odd id is, and the node dreams
only before them, so they teach nothing but expectations.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.harness import PYTEST, Ledger, Row, compare_rows, kept_node, row_of, write_files
from benchmarks.humanevalfix_tasks import Task, load_tasks
from genesis_cluster.client import Client
from genesis_cluster.config import Settings
from genesis_cluster.frontends.cli.output import document_of

# A limit on candidates, not on time, so that a busy machine favours no arm.
BUDGET = {"model": "none", "max_candidates": 1000, "max_seconds": 60}
ARMS = {
    "fresh": {"schemas": False, "priors": False},
    "learned": {"schemas": True, "priors": True},
    "priors": {"schemas": False, "priors": True},
}


def attempt(client: Client, task: Task, *, teach: bool) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        repo = write_files(Path(folder, "tasks"), task.files())
        goal = client.wait(client.solve(repo=repo, test=PYTEST).id)
        if (solved := task.solved_by(goal.patch)) and teach:
            client.apply(goal.id)
    return row_of(goal) | {"solved": solved}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="humanevalpack.jsonl, for Python")
    tasks = load_tasks(parser.parse_args().data)
    taught, arms = Ledger("transfer-even"), {arm: Ledger(f"transfer-{arm}") for arm in ARMS}
    with kept_node(taught, **BUDGET) as client:
        for task in tasks[::2]:
            if str(task.number) not in taught.rows:
                taught.add(str(task.number), attempt(client, task, teach=True))
        if not any(ledger.rows for ledger in arms.values()):
            client.learning.dream()
            print(document_of(client.learning.progress()), flush=True)
        for task in tasks[1::2]:
            for arm, ledger in arms.items():
                if str(task.number) not in ledger.rows:
                    client.settings = Settings(**BUDGET, **ARMS[arm])
                    ledger.add(str(task.number), attempt(client, task, teach=False))
    fresh, learned, priors = (ledger.rows for ledger in arms.values())
    print("all that was learned:", compare_rows(fresh, learned, list(fresh)))
    print("priors on:", compare_rows(fresh, priors, list(fresh)))
    print("schemas on:", compare_rows(priors, learned, list(fresh)))


if __name__ == "__main__":
    main()
