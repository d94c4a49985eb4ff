"""A proposer's own sandbox runs, on the goal's workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from genesis_cluster.core.planning.pool import Pool
from genesis_cluster.core.planning.services import Worker
from genesis_cluster.core.planning.token_budget import TokenBudget
from genesis_cluster.core.ports import Exit
from genesis_cluster.internal.search_pb2 import Candidate, Edit
from genesis_cluster.internal.testing_pb2 import RunOptions, TestReport
from genesis_cluster.v1.sandbox_pb2 import RunRequest
from genesis_cluster.v1.workspace_pb2 import Workspace


@dataclass(frozen=True)
class PooledRuns:
    pool: Pool[Worker]
    lease_id: Callable[[], str]
    workspace: Workspace
    token_budget: TokenBudget
    without_secrets: Callable[[], Workspace]
    """For commands, which could print a secret in any disguise."""

    def run(self, edits: Sequence[Edit], command: str, seconds: float) -> Exit:
        request = RunRequest(workspace=self.without_secrets(), command=command)
        request.workspace.limits.run_seconds = seconds
        with self.pool.borrow(lease_id := self.lease_id()) as worker:
            ran = worker.run(lease_id, request, Candidate(edits=edits))
        self.token_budget.proposer_runs += 1
        return Exit(ran.exit_code, ran.output, ran.seconds, ran.exceeded)

    def test(self, edits: Sequence[Edit], files: Sequence[str] = ()) -> TestReport:
        with self.pool.borrow(lease_id := self.lease_id()) as worker:
            report = worker.test(lease_id, self.workspace, Candidate(edits=edits), RunOptions(files=files))
        self.token_budget.proposer_runs += report.runs
        return report
