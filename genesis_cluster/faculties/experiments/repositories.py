"""A task that asks for a patch, which the evaluator scores."""

from contextlib import suppress
from functools import cached_property

from genesis_cluster.core.planning.ending import PASSING
from genesis_cluster.core.planning.masked_project import MaskedProject
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Resources
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.failures import failing_tests
from genesis_cluster.core.proposers.rewrite.fitting import Priority, Section
from genesis_cluster.core.proposers.rewrite.prompts import EDIT_FORMAT
from genesis_cluster.core.proposers.rewrite.reading import read_reply
from genesis_cluster.core.proposers.rewrite.regions import Region, find_regions
from genesis_cluster.core.proposers.rewrite.replies import Unusable
from genesis_cluster.core.workspace.edits import changes_from
from genesis_cluster.core.workspace.patch import parse_patch, render_patch
from genesis_cluster.core.workspace.project_secrets import ProjectSecrets
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.experiments.subjects import MOST_FAILURES
from genesis_cluster.internal.evaluation_pb2 import BaselineRequest, EvaluateRequest
from genesis_cluster.internal.search_pb2 import Candidate
from genesis_cluster.internal.testing_pb2 import Baseline
from genesis_cluster.v1.experiment_pb2 import Score, Split, Task
from genesis_cluster.v1.goal_pb2 import Evidence, Status, Tally, Usage
from genesis_cluster.v1.workspace_pb2 import FileState, Snapshot


class RepositorySubject:
    def __init__(
        self, task: Task, tree: Tree, records: Records, resources: Resources, lease_id: str, usage: Usage
    ) -> None:
        self._task = task
        self._tree = tree
        self._records = records
        self._resources = resources
        self._lease_id = lease_id
        self._usage = usage
        secrets = ProjectSecrets(tree, task.workspace.environment)
        self._masked = MaskedProject(tree.files, secrets, lease_id.encode())

    def briefing(self) -> list[Section]:
        failures = "\n".join(
            f"{test.id}: {test.message}" for test in failing_tests(self._problem)[:MOST_FAILURES]
        )
        code = [
            Section(f"The bug may be in {r.title}:", "\n".join(r.shown), fenced=True)
            for r in self._regions[:1]
        ]
        return [
            Section("Task:", self._task.goal or "Make the failing tests pass."),
            Section("These tests fail:", failures, Priority.FAILURE, 400),
            *code,
        ]

    def request(self) -> str:
        if self._regions and self._regions[0].node:
            return "Reply with that code, corrected, in one code block."
        return f"Reply with edits in this form:\n{EDIT_FORMAT.format(path='path')}"

    def read(self, reply: str) -> bytes:
        if not self._regions:
            raise Unusable("The failing tests point at no code.")
        candidate = read_reply(self._problem, self._regions[0], reply, [self._regions[0].path])[0]
        real = Candidate(edits=self._masked.real_edits(candidate.edits))
        return render_patch(changes_from(real, self._tree)).encode()

    def score(self, artifact: bytes, split: Split.ValueType) -> tuple[Score, bool]:
        hidden = split == Split.SPLIT_HIDDEN
        if split == Split.SPLIT_VALIDATION or (hidden and not self._task.hidden_tests):
            return Score(solved=True), False
        request = EvaluateRequest(workspace=self._task.workspace, baseline=self._baseline, proposed=True)
        status, evidence, reasons = Status.STATUS_REJECTED, Evidence(), []
        with suppress(InputError):
            request.changes.CopyFrom(parse_patch(artifact, self._tree))
        if request.changes.after:
            request.hidden_tests = (
                hold_hidden_tests(self._task, self._records, self._resources) if hidden else ""
            )
            try:
                verdict = self._resources.evaluator.evaluate(self._lease_id, request)
            finally:
                self._resources.evaluator.release_tests(request.hidden_tests)
            self._usage.sandbox_runs += verdict.sandbox_runs
            status, evidence, reasons = verdict.status, verdict.evidence, list(verdict.reasons)
        evidence.targets.total = evidence.targets.total or len(self._baseline.acceptance.targets)
        score = score_of(status, evidence, self._task)
        score.ClearField("development" if hidden else "hidden")
        score.failures.extend(() if hidden or score.solved else reasons)
        # Tests that failed may have run into a time limit.
        return score, score.solved

    @cached_property
    def _baseline(self) -> Baseline:
        task = self._task
        request = BaselineRequest(
            workspace=task.workspace, has_hidden_tests=bool(task.hidden_tests), intent=task.goal
        )
        baseline = self._resources.evaluator.take_baseline(self._lease_id, request)
        self._usage.sandbox_runs += baseline.sandbox_runs
        return baseline

    @cached_property
    def _problem(self) -> Problem:
        survey = self._resources.survey(self._lease_id, self._task.workspace, self._baseline)
        self._usage.sandbox_runs += survey.runs
        real = Problem(self._task.goal, self._tree.files, self._baseline.acceptance, survey, seed=0)
        return self._masked.problem(real)

    @cached_property
    def _regions(self) -> list[Region]:
        return find_regions(self._problem)


def hold_hidden_tests(task: Task, records: Records, resources: Resources) -> str:
    """A handle for judging one patch, or nothing if the task has no hidden tests."""
    if not task.hidden_tests:
        return ""
    files = records.load(Snapshot, task.hidden_tests).files
    contents = zip(files, records.blobs.read([file.digest for file in files]), strict=True)
    return resources.evaluator.hold_tests(
        [FileState(path=file.path, content=data, mode=file.mode) for file, data in contents]
    )


def score_of(status: Status.ValueType, evidence: Evidence, task: Task) -> Score:
    """Hidden tests that never ran count as one failed case."""
    hidden = evidence.hidden if evidence.HasField("hidden") else Tally(total=1 if task.hidden_tests else 0)
    tested = bool(evidence.targets.total or task.hidden_tests)
    whole = evidence.targets.passed == evidence.targets.total
    return Score(development=evidence.targets, hidden=hidden, solved=status in PASSING and tested and whole)
