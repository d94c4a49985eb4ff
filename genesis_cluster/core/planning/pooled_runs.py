"""A proposer's own sandbox runs, on the goal's workers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from genesis_cluster.base.secrets.secret_files import is_secret_file
from genesis_cluster.core.planning.lease import Lease
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Services
from genesis_cluster.core.planning.spending import Spending
from genesis_cluster.core.ports import Exit, Problem
from genesis_cluster.core.workspace.project_secrets import WITHHELD, ProjectSecrets
from genesis_cluster.internal.search_pb2 import Candidate, Edit
from genesis_cluster.internal.testing_pb2 import RunOptions, TestReport
from genesis_cluster.internal.values_pb2 import Recording, RecordRequest
from genesis_cluster.v1.sandbox_pb2 import RunRequest, Writes
from genesis_cluster.v1.workspace_pb2 import Changes, FileState, Snapshot, Workspace

_WITHHELD = re.compile(rf"{WITHHELD}(?!_[0-9a-f])".encode())


@dataclass(frozen=True)
class PooledRuns:
    workspace: Workspace
    problem: Problem
    secrets: ProjectSecrets
    records: Records
    services: Services
    lease: Lease
    spending: Spending
    _scratch: list[FileState] = field(default_factory=list, init=False)

    def run(self, edits: Sequence[Edit], command: str, seconds: float) -> Exit:
        request = RunRequest(workspace=self._without_secrets(), command=command)
        request.report_writes = True
        request.scratch.extend(self._scratch)
        withholds = request.workspace != self.workspace
        request.workspace.limits.run_seconds = seconds
        ran = self.services.run(self.lease.id, request, Candidate(edits=edits))
        self.spending.sandbox_runs.append(1)
        self._scratch[:] = ran.writes.scratch
        if withholds and _spreads_withheld(ran.writes.changes):
            ran.writes.ClearField("changes")
            ran.writes.remarks.append(
                f"No change was kept, since {WITHHELD} stands for a secret here. "
                "If you mean the word itself, write it with edit or create."
            )
        output = _with_remarks(ran.output, ran.writes)
        return Exit(ran.exit_code, output, ran.seconds, ran.exceeded, ran.writes.changes, len(self._scratch))

    def test(self, edits: Sequence[Edit], files: Sequence[str] = ()) -> TestReport:
        with self.services.pool.borrow(lease_id := self.lease.id) as worker:
            report = worker.test(lease_id, self.workspace, Candidate(edits=edits), RunOptions(files=files))
        self.spending.sandbox_runs.append(report.runs)
        return report

    def record(self, request: RecordRequest) -> Recording:
        with self.services.pool.borrow(lease_id := self.lease.id) as worker:
            if (recording := worker.record(lease_id, request)) is None:
                worker.prepare(lease_id, self.workspace, self.problem.acceptance, self.problem.survey)
                recording = worker.record(lease_id, request)
        self.spending.sandbox_runs.append(1)
        return recording or Recording()

    def _without_secrets(self) -> Workspace:
        """For commands, which could print a secret in any disguise."""
        snapshot, environment = self.workspace.snapshot, self.secrets.emptied_environment()
        if emptied := self.secrets.emptied_files():
            # Not laid over the snapshot as changes, since the sandbox's git repository holds what is beneath.
            snapshot = self.records.snapshot_with(self.records.load(Snapshot, snapshot), emptied)
        return Workspace(snapshot=snapshot, environment=environment, limits=self.workspace.limits)


def _spreads_withheld(changes: Changes) -> bool:
    """As `cat .env >> settings.py` does. Over all files, since one that holds the word may be moved."""
    before, after = (
        sum(len(_WITHHELD.findall(state.content)) for state in side if not is_secret_file(state.path))
        for side in (changes.before, changes.after)
    )
    return after > before


def _with_remarks(output: str, writes: Writes) -> str:
    return "\n".join([output.rstrip("\n"), *writes.remarks]).lstrip("\n") if writes.remarks else output
