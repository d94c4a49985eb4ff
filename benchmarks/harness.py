"""What the benchmarks share: a throwaway node, and results that survive an interruption."""

import json
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from genesis_cluster.base.enums import enum_name
from genesis_cluster.client import Client
from genesis_cluster.config import Settings
from genesis_cluster.errors import from_fault
from genesis_cluster.faculties.learning.intervals import paired
from genesis_cluster.frontends.cli.result import result_document
from genesis_cluster.v1.goal_pb2 import Goal, Severity, Status

RESULTS = Path(__file__).with_name("results")
# The interpreter that runs the benchmark, without the pytest plugins that happen to be beside it.
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest"

Row = dict[str, Any]


@contextmanager
def fresh_node(**settings: Any) -> Iterator[Client]:
    """What it learns from one task is kept from the next."""
    unlearning = dict.fromkeys(("schemas", "priors", "steering"), False)
    with tempfile.TemporaryDirectory() as home, _node(Path(home), unlearning | settings) as client:
        yield client


def kept_node(ledger: "Ledger", **settings: Any) -> AbstractContextManager[Client]:
    """Its home lies beside the results, so that a run that resumes still knows what it learned."""
    return _node(ledger.path.with_suffix(".home"), settings)


@contextmanager
def _node(home: Path, settings: Mapping[str, Any]) -> Iterator[Client]:
    with Client(home, Settings(dreams=False, **settings)) as client:
        client.up()
        try:
            yield client
        finally:
            client.down()


def processes(client: Client) -> dict[psutil.Process, str]:
    """The node and all that it started, each with its kind."""
    status = client.status()
    node, kinds = psutil.Process(status.pid), {actor.pid: actor.kind for actor in status.actors}
    return {node: "node"} | {each: kinds.get(each.pid, "Ray") for each in node.children(recursive=True)}


def cpu_seconds(client: Client) -> float:
    """Of this process, the node, and all that either has started. Other work on the machine hardly shows."""
    total = sum(os.times()[:4])
    for process in processes(client):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def compare_rows(before: Mapping[str, Row], after: Mapping[str, Row], tasks: Sequence[str]) -> str:
    """Means on each side, and their paired difference with its 95% interval."""
    parts = []
    for name in ("solved", "candidates", "seconds"):
        old, new = ([float(rows[task][name]) for task in tasks] for rows in (before, after))
        change = paired([b - a for a, b in zip(old, new, strict=True)], share=name == "solved")
        middles = f"medians {median(old):.4g} -> {median(new):.4g}"
        parts.append(
            f"\n  {name}: {sum(old):.5g} -> {sum(new):.5g} in {len(tasks)}; {middles};"
            f" each {change.mean:+.3g} [{change.low:+.3g}, {change.high:+.3g}]"
        )
    return "".join(parts)


def write_files(root: Path, files: Mapping[str, str]) -> Path:
    root.mkdir(exist_ok=True)
    for name, text in files.items():
        (root / name).write_text(text, "utf-8")
    return root


def row_of(goal: Goal) -> Row:
    result = result_document(goal)
    kept = ("status", "reasons", "proposer", "patch", "expectation", "surprise")
    return {name: result[name] for name in kept} | result["usage"]


def verdict_row(goal: Goal) -> Row:
    """Its status, and the first line of each finding."""
    findings = [
        {
            "check": finding.check,
            "severity": enum_name(Severity, finding.severity),
            "message": finding.message.partition("\n")[0],
        }
        for finding in goal.findings
    ]
    row = {"findings": findings, "sandbox_runs": goal.usage.sandbox_runs}
    if goal.HasField("fault"):
        return row | {"status": "error", "error": str(from_fault(goal.fault))}
    return row | {"status": enum_name(Status, goal.status)}


class Ledger:
    """One JSON line for each finished task. A run skips the tasks that it finds here."""

    def __init__(self, name: str) -> None:
        self.path = RESULTS / f"{name}.jsonl"
        RESULTS.mkdir(exist_ok=True)
        self.path.touch()
        self.rows: dict[str, Row] = {row["task"]: row for row in map(json.loads, self.path.open())}

    def keep(self, task: str, row: Row) -> None:
        """It replaces an earlier row for the task. One write, so that two runs can share the file."""
        self.rows[task] = {"task": task, **row}
        with self.path.open("ab", buffering=0) as file:
            file.write(json.dumps(self.rows[task]).encode() + b"\n")

    def add(self, task: str, row: Row) -> None:
        """Keep a repair's row, and say how it went."""
        self.keep(task, row)
        outcome = "solved" if row["solved"] else "unsolved"
        print(f"{task}: {outcome}, {row['status']}, {row['seconds']:.1f} s", flush=True)
