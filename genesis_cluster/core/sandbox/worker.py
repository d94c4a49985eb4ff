"""A sandbox worker: it surveys a suite and tries candidates. It issues no verdicts."""

import os
from collections.abc import Sequence

from genesis_cluster.config import Settings
from genesis_cluster.core.sandbox.leases import Lease, Leases
from genesis_cluster.core.sandbox.marked_survey import survey_by_marks
from genesis_cluster.core.sandbox.selection import targets_are_reported, too_slow
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.core.sandbox.trial_runner import TrialRunner
from genesis_cluster.core.sandbox.writes import sorted_writes
from genesis_cluster.core.workspace.difference import tree_with
from genesis_cluster.core.workspace.edits import changes_from
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.internal.search_pb2 import Candidate, Trial
from genesis_cluster.internal.testing_pb2 import Acceptance, Baseline, Outcome, RunOptions, TestReport
from genesis_cluster.internal.values_pb2 import Recording, RecordRequest
from genesis_cluster.v1.sandbox_pb2 import RunRequest, RunResponse
from genesis_cluster.v1.workspace_pb2 import Workspace

REPRODUCTION_RUNS = 5


class SandboxWorker(Leases):
    elsewhere = False
    """It is on another machine than the evaluator."""

    def survey(self, lease_id: str, workspace: Workspace, baseline: Baseline) -> TestReport:
        with self.lease(lease_id) as lease, self.suite(lease_id, workspace) as suite:
            self._reproduce(lease, suite, baseline.acceptance, baseline.report)
            if targets_are_reported(baseline.acceptance, baseline.report):
                return survey_by_marks(suite, baseline)
            return suite.survey(baseline)

    def prepare(
        self, lease_id: str, workspace: Workspace, acceptance: Acceptance, survey: TestReport
    ) -> None:
        with self.lease(lease_id) as lease, self.suite(lease_id, workspace) as suite:
            self._reproduce(lease, suite, acceptance, survey)
            lease.trial_runner = TrialRunner(suite, acceptance, survey)
            lease.held.callback(lease.trial_runner.close)

    def try_candidates(
        self, lease_id: str, candidates: Sequence[Candidate], cold: bool
    ) -> list[Trial] | None:
        with self.lease(lease_id) as lease:
            if lease.trial_runner is None:
                return None
            if cold:
                lease.trial_runner.distrust()
            trials = lease.trial_runner.try_candidates(candidates)
            for trial in trials:
                trial.message = lease.trial_runner.secrets.known.redact(trial.message)
            return trials

    def record(self, lease_id: str, request: RecordRequest) -> Recording | None:
        with self.lease(lease_id) as lease:
            return lease.trial_runner.record(request) if lease.trial_runner else None

    def test(
        self, lease_id: str, workspace: Workspace, candidate: Candidate, options: RunOptions
    ) -> TestReport:
        with self.suite(lease_id, workspace) as suite:
            return suite.run(changes_from(candidate, suite.tree).after, options)

    def run(self, lease_id: str, request: RunRequest, candidate: Candidate) -> RunResponse:
        workspace = request.workspace
        seconds = workspace.limits.run_seconds or Settings.model_construct().run_seconds
        with self.suite(lease_id, workspace) as suite:
            changes = changes_from(candidate, suite.tree).after
            command = request.command or workspace.environment.test_command
            with suite.boxes.open(changes, worktree=request.report_writes) as (box, reporters):
                watch = box.watch(request.scratch) if request.report_writes else None
                ended = box.run(command, reporters.variables, seconds, services=True)
                ignored = workspace.environment.withheld_paths
                writes = sorted_writes(watch, tree_with(suite.tree, changes), ignored) if watch else None
            return RunResponse(
                exit_code=ended.code,
                output=suite.secrets.known.redact(ended.output),
                seconds=ended.seconds,
                exceeded=ended.exceeded,
                sandbox=suite.sandbox.name,
                writes=writes,
            )

    def _reproduce(self, lease: Lease, suite: Suite, acceptance: Acceptance, baseline: TestReport) -> None:
        """A kit brings no system with it, so trials count only on a machine where the tests behave alike."""
        if not self.elsewhere or lease.reproduced == suite.workspace.snapshot:
            return
        slow = {test.id: 0.3 for test in baseline.tests if test.outcome == Outcome.OUTCOME_TIMED_OUT}
        known = [test.id for test in baseline.tests]
        left_out = too_slow(acceptance, baseline)
        differing = {*acceptance.protected, *acceptance.targets} - left_out
        # A test that differs only sometimes is flaky, which is no fault of the machine.
        for attempt in range(REPRODUCTION_RUNS):
            only = sorted(differing) if attempt or left_out else ()
            report = suite.run((), RunOptions(only=only, test_seconds=slow, known=known))
            passed = {test.id for test in report.tests if test.outcome == Outcome.OUTCOME_PASSED}
            differing &= set(acceptance.protected) - passed | passed.intersection(acceptance.targets)
            if not differing:
                lease.reproduced = suite.workspace.snapshot
                return
        raise EnvironmentFault(
            "worker_differs",
            f"on {os.uname().nodename}, {min(differing)} does not behave as in the baseline\n"
            "Give every machine the same system and programs.",
        )
