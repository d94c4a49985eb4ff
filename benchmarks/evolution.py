"""Evolution's error rates in simulation, and one real run on HumanEvalFix's odd ids."""

import argparse
import json
from pathlib import Path
from random import Random
from statistics import median

from benchmarks.families import VENDOR, stream
from benchmarks.harness import PYTEST, Ledger, kept_node, write_files
from benchmarks.humanevalfix_tasks import load_tasks
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.experiments.evolution.evidence import MOST_PAIRS, decide
from genesis_cluster.v1.evolution_pb2 import Variant

RUNS = 10_000
HELD_OUT = 40
BUDGET = {"candidates": 48, "seconds": 60}


def simulate(random: Random, parent: float, variant: float) -> tuple[bool, int]:
    """The arms are independent, which is the hardest case: real pairs agree more often."""
    pairs = wins = losses = 0
    while (fate := decide(pairs, wins, losses, MOST_PAIRS)) == Variant.FATE_TESTING:
        change = (random.random() < variant) - (random.random() < parent)
        pairs, wins, losses = pairs + 1, wins + (change > 0), losses + (change < 0)
    return fate == Variant.FATE_PROMOTED, pairs


def write_tasks(data: Path, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    repositories = {f"odd-{task.number}": task.files() for task in load_tasks(data, "1::2")[:HELD_OUT]}
    for bug in (bug for bug in stream() if bug.family == "boundary"):
        files = {
            "app.py": bug.source(fixed=False),
            "test_app.py": bug.tests(hidden=False),
            "vendor.py": VENDOR,
        }
        repositories[f"gate-{bug.number}"] = files
    tasks = [
        {
            "id": name,
            "version": 1,
            "repo": write_files(folder / name, files).name,
            "test": PYTEST,
            "gate": "gate" in name,
        }
        for name, files in repositories.items()
    ]
    return write_files(folder, {"tasks.json": json.dumps({"budget": BUDGET, "tasks": tasks})}) / "tasks.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, nargs="?", help="humanevalpack.jsonl; without it, only the simulation"
    )
    data = parser.parse_args().data
    random = Random(0)
    for rate in (0.1, 0.4, 0.7):
        for gain in (0, 0.2):
            promoted, pairs = zip(*(simulate(random, rate, rate + gain) for _ in range(RUNS)), strict=True)
            print(f"{rate:.0%} + {gain:.0%}: {sum(promoted) / RUNS:.1%} promoted, {median(pairs):g} pairs")
    if data is None:
        return
    ledger = Ledger("evolution")
    tasks = write_tasks(data, ledger.path.with_suffix(".tasks"))
    with kept_node(ledger, model="none") as client:
        try:
            while True:
                client.experiments.evolve(tasks)
        except InputError as ending:
            print(ending.code)
        for variant in reversed(client.experiments.variants().variants):
            measures = client.experiments.compare(variant.parent_experiment, variant.experiment).measures
            counts = f"{variant.pairs} pairs, {variant.wins} won, {variant.losses} lost"
            print(
                variant.mutation,
                Variant.Fate.Name(variant.fate),
                counts,
                measures["solved"],
                measures["candidates"],
            )


if __name__ == "__main__":
    main()
