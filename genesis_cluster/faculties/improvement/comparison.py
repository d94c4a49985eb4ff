"""Sets old and new code the same held-out tasks.

Each runs in a sandbox and hands in programs. Those are scored in other sandboxes, which hold none of the
code under test, against answers that enter neither.
"""

import json
import shlex
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from genesis_cluster.core.evaluation.cases import run_cases
from genesis_cluster.core.ports import Box, Exit, Model, Process
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.faculties.improvement.relay import POLL_SECONDS, Relay
from genesis_cluster.faculties.improvement.tasks import Task
from genesis_cluster.faculties.improvement.versions import PROPOSERS
from genesis_cluster.faculties.learning.intervals import paired
from genesis_cluster.internal.cases_pb2 import CasesRequest
from genesis_cluster.stored.version_pb2 import Contest
from genesis_cluster.v1.workspace_pb2 import FileState

# Budgets for one task. They are counts, so that the machine's speed decides nothing.
CANDIDATES = 40
MODEL_CALLS = {"search": 0, "rewrite": 3, "agent": 8}
ARM_SECONDS = 600
"""For one version's turn at all the tasks, without the model's time."""
ANSWERS = "answers.genesis-examinee"
CALLER = "\nimport json, sys\nprint(json.dumps(eval(json.load(sys.stdin))))\n"


def contestants(paths: Iterable[str]) -> list[str]:
    """Edit search, which is cheap, and the proposers whose own files these are."""
    parts = {path.removeprefix(PROPOSERS).partition("/")[0] for path in paths if path.startswith(PROPOSERS)}
    rewrites, acts = bool(parts & {"rewrite", "near_miss.py"}), bool(parts & {"rewrite", "agent"})
    return ["search", *["rewrite"] * rewrites, *["agent"] * acts]


@dataclass(frozen=True)
class Examination:
    suite: Suite
    """Its tree is the old code."""
    tasks: Sequence[Task]
    model: Model | None
    notify: Callable[[str], None]

    def contest(self, proposer: str, changes: Sequence[FileState]) -> Contest:
        self.notify(f"comparing the old and new {proposer} proposers on {len(self.tasks)} held-out tasks")
        relay = Relay(self.model) if self.model else None
        old, ended = self._fixes(proposer, [], relay)
        if not any(old):
            # Otherwise anything would pass as no worse.
            cause = ended.output.strip().rpartition("\n")[2][:300] or "no candidate passed"
            raise EnvironmentFault(
                "no_comparison",
                f"the {proposer} proposer in use solved no held-out task, so none can be lost: {cause}\n"
                + (
                    "Name a stronger model with --model."
                    if MODEL_CALLS[proposer]
                    else "Run `genesis doctor`."
                ),
            )
        new, _ = self._fixes(proposer, changes, relay)
        before = [self._is_right(task, fix) for task, fix in zip(self.tasks, old, strict=True)]
        after = [
            was_right if fix == earlier else self._is_right(task, fix)
            for task, fix, earlier, was_right in zip(self.tasks, new, old, before, strict=True)
        ]
        differences = [now - then for then, now in zip(before, after, strict=True)]
        _, low, high = paired(differences, share=True)
        return Contest(
            proposer=proposer,
            tasks=len(self.tasks),
            before=sum(before),
            after=sum(after),
            lost=differences.count(-1),
            low=low,
            high=high,
        )

    def _fixes(
        self, proposer: str, changes: Sequence[FileState], relay: Relay | None
    ) -> tuple[list[str], Exit]:
        suite = self.suite
        orders = {
            "proposer": proposer,
            "exercises": [(task.program, task.tests) for task in self.tasks],
            "candidates": CANDIDATES,
            "calls": MODEL_CALLS[proposer],
            "context_tokens": self.model.context_tokens if self.model else 0,
        }
        with suite.sandbox.open(suite.tree.path, suite.workspace, changes, suite.cancel) as box:
            (box.exchange / "orders.json").write_text(json.dumps(orders))
            python = suite.workspace.environment.interpreter
            command = shlex.join([python, "-m", f"{__package__}.exercise_runner", str(box.exchange)])
            process = box.start(f'{command} "$TMPDIR/{ANSWERS}"', {"PYTHONHASHSEED": "0"})
            ended = _attend(process, box, relay, MODEL_CALLS[proposer] * len(self.tasks))
            written = next((content for _, content in box.written(ANSWERS)), b"")
        with suppress(ValueError, TypeError, RecursionError):
            if len(fixes := [str(fix) for fix in json.loads(written)]) == len(self.tasks):
                return fixes, ended
        return [""] * len(self.tasks), ended

    def _is_right(self, task: Task, fix: str) -> bool:
        request = CasesRequest(program=(fix + CALLER).encode(errors="replace"), cases=task.cases)
        return bool(fix) and not any(run_cases(self.suite, request).failures)


def _attend(process: Process, box: Box, relay: Relay | None, most_calls: int) -> Exit:
    """The model's budget is held here too, since the code under test could ignore the examinee's."""
    calls, deadline = 0, time.monotonic() + ARM_SECONDS
    while (ended := process.wait(POLL_SECONDS)) is None:
        if (now := time.monotonic()) > deadline:
            return process.stop()
        if relay and calls < most_calls and relay.answer(box.exchange, calls):
            calls += 1
            deadline += time.monotonic() - now
    return ended
