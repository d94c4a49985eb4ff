"""A proposer's own sandbox runs, on the goal's workers."""

from collections.abc import Sequence
from dataclasses import dataclass

from genesis_cluster.core.planning.lease import Lease
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Services
from genesis_cluster.core.planning.spending import Spending
from genesis_cluster.core.ports import Exit
from genesis_cluster.core.workspace.project_secrets import ProjectSecrets
from genesis_cluster.internal.search_pb2 import Candidate, Edit
from genesis_cluster.internal.testing_pb2 import RunOptions, TestReport
from genesis_cluster.v1.sandbox_pb2 import RunRequest
from genesis_cluster.v1.workspace_pb2 import Snapshot, Workspace


@dataclass(frozen=True)
class PooledRuns:
    workspace: Workspace
    secrets: ProjectSecrets
    records: Records
    services: Services
    lease: Lease
    spending: Spending

    def run(self, edits: Sequence[Edit], command: str, seconds: float) -> Exit:
        request = RunRequest(workspace=self._without_secrets(), command=command)
        request.workspace.limits.run_seconds = seconds
        ran = self.services.run(self.lease.id, request, Candidate(edits=edits))
        self.spending.sandbox_runs.append(1)
        return Exit(ran.exit_code, ran.output, ran.seconds, ran.exceeded)

    def test(self, edits: Sequence[Edit], files: Sequence[str] = ()) -> TestReport:
        with self.services.pool.borrow(lease_id := self.lease.id) as worker:
            report = worker.test(lease_id, self.workspace, Candidate(edits=edits), RunOptions(files=files))
        self.spending.sandbox_runs.append(report.runs)
        return report

    def _without_secrets(self) -> Workspace:
        """For commands, which could print a secret in any disguise."""
        snapshot, environment = self.workspace.snapshot, self.secrets.emptied_environment()
        if emptied := self.secrets.emptied_files():
            # Not laid over the snapshot as changes, since the sandbox's git repository holds what is beneath.
            snapshot = self.records.snapshot_with(self.records.load(Snapshot, snapshot), emptied)
        return Workspace(snapshot=snapshot, environment=environment, limits=self.workspace.limits)
