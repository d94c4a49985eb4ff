"""The one way in which a version comes to be signed: its tests, its invariants and its comparison pass."""

import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from genesis_cluster.base.integrity import Manifest
from genesis_cluster.core.ports import Model
from genesis_cluster.core.sandbox.isolation.backends import open_sandbox
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.faculties.improvement.comparison import MODEL_CALLS, Examination, contestants
from genesis_cluster.faculties.improvement.invariants import violations
from genesis_cluster.faculties.improvement.staging import TEST_COMMAND, Stage
from genesis_cluster.faculties.improvement.tasks import held_out_tasks
from genesis_cluster.faculties.improvement.versions import PROPOSERS, Versions
from genesis_cluster.stored.version_pb2 import Version
from genesis_cluster.v1.goal_pb2 import Goal, Status
from genesis_cluster.v1.workspace_pb2 import Changes, Workspace

PASSED = (Status.STATUS_VERIFIED, Status.STATUS_NEEDS_REVIEW)


@dataclass(frozen=True)
class Certifier:
    versions: Versions
    stage: Stage
    workspace: Workspace
    """The stage's."""
    lend_model: Callable[[], AbstractContextManager[Model | None]]
    notify: Callable[[str], None]

    def certify(self, goal: Goal, changes: Changes) -> tuple[Version, list[str]]:
        """The version, and why it is refused. With no such reason, it has been signed and stored."""
        parent, evidence = self.stage.parent, goal.evidence
        files = {file.path: file for file in (*parent.files, *changes.after)}
        version = Version(
            id=goal.id,
            description=goal.description,
            base=self.stage.base,
            parent=parent.id,
            files=files.values(),
            patch=goal.patch,
            tests_passed=evidence.targets.passed + evidence.protected.passed,
            doubts=goal.reasons,
        )
        version.created.GetCurrentTime()
        if refusals := self._untested(goal) or objections_to(changes) or self._regressions(version, changes):
            return version, refusals
        if objection := Manifest().objection():
            raise EnvironmentFault("not_intact", objection)
        self.versions.mark(version, Version.FATE_CHECKED)
        return version, []

    def _untested(self, goal: Goal) -> list[str]:
        evidence = goal.evidence
        tallies = (evidence.targets, evidence.protected)
        if (evidence.snapshot, evidence.test_command) != (self.workspace.snapshot, TEST_COMMAND):
            return ["the verdict is not about Genesis's own code and tests"]
        complete = all(each.passed == each.total for each in tallies) and any(each.total for each in tallies)
        return [] if goal.status in PASSED and complete else ["Genesis's own tests did not all pass"]

    def _regressions(self, version: Version, changes: Changes) -> list[str]:
        names = contestants(file.path for file in changes.after)
        needs_model = any(MODEL_CALLS[name] for name in names)
        # Not the home's scratch space, which a node empties when it starts.
        with (
            self.lend_model() if needs_model else nullcontext() as model,
            tempfile.TemporaryDirectory(prefix="genesis-self-") as scratch,
        ):
            if needs_model and model is None:
                raise InputError(
                    "no_model",
                    "the patch changes how a model is asked, and only a model can compare that\n"
                    "Run this again, and name one with --model.",
                )
            sandbox = open_sandbox(self.workspace.limits.isolation, Path(scratch))
            suite = Suite(sandbox, Tree.of_folder(self.stage.root), self.workspace, Event())
            examination = Examination(suite, held_out_tasks(), model, self.notify)
            for name in names:
                version.contests.append(contest := examination.contest(name, changes.after))
                if contest.after < contest.before:
                    solved = f"{contest.after} of {contest.tasks} held-out tasks, down from {contest.before}"
                    return [f"regression: the {name} proposer solves {solved}"]
        return []


def objections_to(changes: Changes) -> list[str]:
    """All that can be said against a patch without running it."""
    if broken := violations(changes):
        return broken
    return [] if any(file.path.startswith(PROPOSERS) for file in changes.after) else ["it changes only tests"]
