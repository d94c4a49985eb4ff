"""Takes the evaluator's requests on a cluster, hands each to a member, and keeps what lasts in the home."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from threading import Lock, Thread

from genesis_cluster.base.home import Home
from genesis_cluster.base.integrity import Manifest
from genesis_cluster.config import NodeSettings
from genesis_cluster.core.evaluation import baseline_cache
from genesis_cluster.core.evaluation.cluster.member import Member
from genesis_cluster.core.evaluation.cluster.places import HEAD, Needs, Place
from genesis_cluster.core.evaluation.cluster.pool import MemberPool, MemberSource
from genesis_cluster.core.evaluation.hidden import HiddenTests
from genesis_cluster.core.evaluation.message_files import MessageFiles
from genesis_cluster.core.evaluation.service import UNUSED_TESTS_SECONDS, refuse_if_changed
from genesis_cluster.core.evaluation.verdict_logs import VerdictLogs
from genesis_cluster.core.workspace.trees import Trees
from genesis_cluster.errors import DeterministicFault, GenesisError
from genesis_cluster.internal.cases_pb2 import CasesRequest, CasesResult
from genesis_cluster.internal.evaluation_pb2 import (
    BaselineRequest,
    CompareRequest,
    Comparison,
    EvaluateRequest,
    HeldTests,
    HiddenResult,
    Machine,
    PartRequest,
    Verdict,
)
from genesis_cluster.internal.testing_pb2 import Baseline, SuiteRecord, TestReport
from genesis_cluster.v1.workspace_pb2 import FileState, Workspace

# A team has more bases and suites than one person.
MOST_KEPT = 256
RECORD_SECONDS = 30 * 86400


class Dispatcher:
    def __init__(
        self, trees: Trees, home: Home, settings: NodeSettings, machine: Machine, source: MemberSource
    ) -> None:
        """`trees` and `machine` are the head's."""
        self._hidden = HiddenTests(home.hidden_tests)
        self._baselines = MessageFiles(TestReport, home.baselines, baseline_cache.KEEP_SECONDS, MOST_KEPT)
        self._records = MessageFiles(SuiteRecord, home.durations, RECORD_SECONDS, MOST_KEPT)
        self._logs = VerdictLogs(home)
        self._manifest = Manifest()
        head = Member(HEAD, machine, trees, home.scratch, self, settings.split_seconds)
        cores = len(os.sched_getaffinity(0))
        self.pool = MemberPool(head, machine, cores, source, settings.max_workers, settings.spare_seconds)
        self._recording = Lock()
        self._loans: list[tuple[str, str]] = []
        """Each member that is judging with hidden tests, and their handle."""
        self._parts: dict[str, Member] = {}
        self._retaken: dict[str, dict[str, Baseline]] = {}
        """By lease and snapshot."""

    # What goals ask.

    def take_baseline(self, lease_id: str, request: BaselineRequest) -> Baseline:
        needs = replace(_needs_of(request.workspace), hidden_tests_later=request.has_hidden_tests)
        with self.pool.place(lease_id, needs) as place:
            return _baseline_on(place, lease_id, request)

    def compare(self, lease_id: str, request: CompareRequest) -> Comparison:
        with self.pool.place(lease_id, self._needs_like(lease_id, request)) as place:
            runs = self._match_baseline(place, lease_id, request)
            comparison = place.member.compare(lease_id, request)
        comparison.sandbox_runs += runs
        return comparison

    def evaluate(self, lease_id: str, request: EvaluateRequest) -> Verdict:
        needs = replace(self._needs_like(lease_id, request), hidden_tests=bool(request.hidden_tests))
        with self.pool.place(lease_id, needs) as place:
            runs = self._match_baseline(place, lease_id, request)
            self._loans.append(loan := (place.host.name, request.hidden_tests))
            try:
                verdict = place.member.evaluate(lease_id, request)
            finally:
                self._loans.remove(loan)
        refuse_if_changed(self._manifest)
        verdict.sandbox_runs += runs
        if verdict.HasField("baseline"):
            verdict.baseline.machine_kind = place.kind
        return verdict

    def run_cases(self, lease_id: str, request: CasesRequest) -> CasesResult:
        # An experiment's cases are hidden tests too.
        with self.pool.place(lease_id, replace(_needs_of(request.workspace), hidden_tests=True)) as place:
            result = place.member.run_cases(lease_id, request)
        refuse_if_changed(self._manifest)
        return result

    def hold_tests(self, files: Sequence[FileState]) -> str:
        return self._hidden.hold(files)

    def release_tests(self, handle: str) -> None:
        self._hidden.release(handle)

    def release_unused_tests(self, in_use: Sequence[str]) -> None:
        self._hidden.release_older_than(UNUSED_TESTS_SECONDS, in_use)

    def release(self, lease_id: str) -> None:
        self._retaken.pop(lease_id, None)
        self.pool.release(lease_id)

    def release_all(self) -> None:
        self._retaken.clear()
        self.pool.release_all()

    def close(self) -> None:
        self._hidden.close()

    # What members ask.

    def claim_tests(self, member: str, handle: str, patch: str) -> HeldTests:
        self._check_loan(member, handle)
        return self._hidden.claim(handle, patch)

    def settle_tests(self, member: str, handle: str, result: HiddenResult) -> HiddenResult:
        self._check_loan(member, handle)
        return self._hidden.settle(handle, result)

    def cached_baseline(self, key: str) -> TestReport | None:
        return self._baselines.get(key)

    def cache_baseline(self, key: str, report: TestReport) -> None:
        self._baselines.put(key, report)

    def keep_log(self, command: str, output: str) -> str:
        return self._logs.keep(command, output)

    def suite_record(self, key: str) -> SuiteRecord:
        return self._records.get(key) or SuiteRecord()

    def keep_suite_record(self, key: str, record: SuiteRecord) -> None:
        with self._recording:
            record.whole_until = max(record.whole_until, self.suite_record(key).whole_until)
            self._records.put(key, record)

    def idle_places(self, kind: str, wanted: int) -> int:
        return self.pool.room_for_parts(kind, wanted)

    def run_part(self, kind: str, part_id: str, request: PartRequest) -> TestReport | None:
        with self.pool.place_for_part(kind) as place:
            if place is None:
                return None
            self._parts[part_id] = place.member
            try:
                return place.member.run_part(part_id, request)
            finally:
                self._parts.pop(part_id, None)

    def end_parts(self, part_ids: Sequence[str]) -> None:
        def end(member: Member, part_id: str) -> None:
            with suppress(GenesisError):
                member.release(part_id)

        for part_id in part_ids:
            if member := self._parts.get(part_id):
                # No verdict waits for a machine that has gone silent.
                Thread(target=end, args=[member, part_id], daemon=True).start()

    def _check_loan(self, member: str, handle: str) -> None:
        if (member, handle) not in self._loans:
            raise DeterministicFault(
                "internal_error", f"hidden tests are not lent to {member}\nSee node.log."
            )

    def _latest_baseline(self, lease_id: str, request: CompareRequest | EvaluateRequest) -> Baseline:
        return self._retaken.get(lease_id, {}).get(request.workspace.snapshot, request.baseline)

    def _needs_like(self, lease_id: str, request: CompareRequest | EvaluateRequest) -> Needs:
        if not request.HasField("baseline"):
            return _needs_of(request.workspace)
        # One that names no kind was taken before the node joined the cluster.
        kind = self._latest_baseline(lease_id, request).machine_kind or self.pool.head_kind
        return replace(_needs_of(request.workspace), kind=kind)

    def _match_baseline(self, place: Place, lease_id: str, request: CompareRequest | EvaluateRequest) -> int:
        """If no like machine could be had, the baseline is taken again. Returns the runs that this took."""
        if not request.HasField("baseline"):
            return 0
        baseline, runs = self._latest_baseline(lease_id, request), 0
        if (baseline.machine_kind or self.pool.head_kind) != place.kind:
            again = BaselineRequest(
                workspace=request.workspace,
                protect=request.protect,
                has_hidden_tests=True,
                intent=baseline.intent,
                targets=request.targets if isinstance(request, EvaluateRequest) else (),
            )
            baseline = _baseline_on(place, lease_id, again)
            runs = baseline.sandbox_runs
            # Only a verdict knows the goal's targets.
            if isinstance(request, EvaluateRequest) and lease_id in place.leases:
                self._retaken.setdefault(lease_id, {})[request.workspace.snapshot] = baseline
        if baseline is not request.baseline:
            request.baseline.CopyFrom(baseline)
        return runs


def _needs_of(workspace: Workspace) -> Needs:
    return Needs(portable=workspace.environment.HasField("kit"), isolation=workspace.limits.isolation)


def _baseline_on(place: Place, lease_id: str, request: BaselineRequest) -> Baseline:
    baseline = place.member.take_baseline(lease_id, request)
    baseline.machine_kind, baseline.intent = place.kind, request.intent
    return baseline
