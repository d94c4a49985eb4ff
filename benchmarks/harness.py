"""What the benchmarks share: a throwaway node, and results that survive an interruption."""

import json
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from genesis_cluster.client import Client
from genesis_cluster.config import Settings
from genesis_cluster.frontends.cli.result import result_document
from genesis_cluster.v1.goal_pb2 import Goal

RESULTS = Path(__file__).with_name("results")
# The interpreter that runs the benchmark, without the pytest plugins that happen to be beside it.
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest"

Row = dict[str, Any]


@contextmanager
def fresh_node(**settings: Any) -> Iterator[Client]:
    with tempfile.TemporaryDirectory() as home, Client(home, Settings(**settings)) as client:
        client.up()
        try:
            yield client
        finally:
            client.down()


def write_files(root: Path, files: Mapping[str, str]) -> Path:
    for name, text in files.items():
        (root / name).write_text(text, "utf-8")
    return root


def row_of(goal: Goal) -> Row:
    result = result_document(goal)
    return {name: result[name] for name in ("status", "reasons", "proposer", "patch")} | result["usage"]


class Ledger:
    """One JSON line for each finished task. A run skips the tasks that it finds here."""

    def __init__(self, name: str) -> None:
        self.path = RESULTS / f"{name}.jsonl"
        RESULTS.mkdir(exist_ok=True)
        self.path.touch()
        self.rows: dict[str, Row] = {row["task"]: row for row in map(json.loads, self.path.open())}

    def add(self, task: str, row: Row) -> None:
        self.rows[task] = {"task": task, **row}
        with self.path.open("a") as file:
            print(json.dumps(self.rows[task]), file=file)
        outcome = "solved" if row["solved"] else "unsolved"
        print(f"{task}: {outcome}, {row['status']}, {row['seconds']:.1f} s", flush=True)
