"""An experiment as its author wrote it."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from genesis_cluster.base.enums import enum_values
from genesis_cluster.faculties.experiments.admission import MOST_CASES, MOST_TASKS, MOST_TRIALS
from genesis_cluster.faculties.experiments.outline import Entry, read_outline
from genesis_cluster.v1.experiment_pb2 import ExperimentSpec, Split, Strategy, Task

STRATEGIES = {
    name.removeprefix("STRATEGY_").lower().replace("_", "-"): value
    for name, value in Strategy.items()
    if value
}
SPLITS = enum_values(Split)
CASE_SECONDS = 5


@dataclass(frozen=True)
class Repository:
    root: Path
    test: str | None
    hidden_tests: Path | None


@dataclass
class TaskFile:
    spec: ExperimentSpec
    """Without workspaces and models. A budget that the file leaves out is unset."""
    repositories: dict[str, Repository] = field(default_factory=dict)
    """By task id."""
    case_seconds: float = CASE_SECONDS


def strategy_named(name: str) -> Strategy.ValueType | None:
    return STRATEGIES.get(re.sub(r"[\s_+-]+", "-", name.strip().lower()))


def read_task_file(path: Path) -> TaskFile:
    fields = read_outline(path).fields(["tasks"], ["name", "strategy", "trials", "seed", "budget"])
    read = TaskFile(ExperimentSpec(name=fields["name"].text() if "name" in fields else path.stem, trials=1))
    spec = read.spec
    if entry := fields.get("strategy"):
        spec.strategy = strategy_named(entry.text()) or entry.refuse(
            "is unknown", f"Use {', '.join(STRATEGIES)}."
        )
    if entry := fields.get("trials"):
        spec.trials = int(entry.number(1, MOST_TRIALS, whole=True))
    if entry := fields.get("seed"):
        spec.seed = int(entry.number(0, 2**53, whole=True))
    if entry := fields.get("budget"):
        _read_budget(entry, read)
    entries = fields["tasks"].items()
    if not 0 < len(entries) <= MOST_TASKS:
        fields["tasks"].refuse(f"must list from 1 to {MOST_TASKS:,} tasks")
    ids = set()
    for entry in entries:
        task = _read_task(entry, read)
        if task.id in ids:
            entry.refuse(f"has the id {task.id!r}, as an earlier task does", "Give each its own.")
        ids.add(task.id)
        spec.tasks.append(task)
    return read


def _read_budget(entry: Entry, read: TaskFile) -> None:
    fields, budget = entry.fields([], ["seconds", "tokens", "candidates", "case_seconds"]), read.spec.budget
    if "seconds" in fields:
        budget.max_seconds = fields["seconds"].number(0.1, 86400)
    if "tokens" in fields:
        budget.max_tokens = int(fields["tokens"].number(0, 10**9, whole=True))
    if "candidates" in fields:
        budget.max_candidates = int(fields["candidates"].number(1, 10**9, whole=True))
    if "case_seconds" in fields:
        read.case_seconds = fields["case_seconds"].number(0.1, 3600)


def _read_task(entry: Entry, read: TaskFile) -> Task:
    fields = entry.fields(["id", "version"], ["goal", *SPLITS, "repo", "test", "hidden_tests", "gate"])
    task = Task(id=fields["id"].text(), version=fields["version"].text())
    task.goal = fields["goal"].text() if "goal" in fields else ""
    task.gate = "gate" in fields and fields["gate"].flag()
    for name in fields.keys() & (SPLITS if "repo" in fields else {"test", "hidden_tests"}):
        fields[name].refuse(
            "does not go here", "A task has either cases, or a repo with its test and hidden_tests."
        )
    if "repo" in fields:
        test = fields["test"].text() if "test" in fields else None
        hidden = _folder(fields["hidden_tests"]) if "hidden_tests" in fields else None
        read.repositories[task.id] = Repository(_folder(fields["repo"]), test, hidden)
        return task
    cases = [
        (split, case) for name, split in SPLITS.items() if name in fields for case in fields[name].items()
    ]
    if not task.goal:
        entry.refuse("lacks the field 'goal'", "Say what the program must do, or name a repo.")
    if not 0 < len(cases) <= MOST_CASES:
        entry.refuse(f"needs from 1 to {MOST_CASES:,} cases, under {', '.join(SPLITS)}; or a repo")
    for split, case in cases:
        sides = case.fields(["input", "output"])
        task.cases.add(
            split=split, input=json.dumps(sides["input"].value()), output=json.dumps(sides["output"].value())
        )
    return task


def _folder(entry: Entry) -> Path:
    folder = entry.path.parent / os.path.expanduser(entry.text())
    if not os.path.isdir(folder):
        entry.refuse(
            f"names {folder}, which is not a folder", "A relative path starts at the file's own folder."
        )
    return folder
