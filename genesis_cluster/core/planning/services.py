"""Who does a goal's work. In a node these are actors; without one, the plain objects behind them.

A *lease* names one goal's claim on them. Releasing it interrupts whatever runs under it, and frees
what they kept for it.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from genesis_cluster.base.telemetry import metrics
from genesis_cluster.core.planning.no_faculties import NoAdvisor, NoMemory, NoTools
from genesis_cluster.core.planning.pool import Pool
from genesis_cluster.core.ports import Advisor, Memories, Model, Tools
from genesis_cluster.errors import EnvironmentFault, TransientFault
from genesis_cluster.internal.cases_pb2 import CasesRequest, CasesResult
from genesis_cluster.internal.evaluation_pb2 import (
    BaselineRequest,
    CompareRequest,
    Comparison,
    EvaluateRequest,
    Verdict,
)
from genesis_cluster.internal.search_pb2 import Candidate, Trial
from genesis_cluster.internal.testing_pb2 import Acceptance, Baseline, RunOptions, TestReport
from genesis_cluster.internal.values_pb2 import Recording, RecordRequest
from genesis_cluster.v1.model_pb2 import ModelEndpoint
from genesis_cluster.v1.sandbox_pb2 import RunRequest, RunResponse
from genesis_cluster.v1.workspace_pb2 import FileState, Workspace

if TYPE_CHECKING:
    from genesis_cluster.core.planning.hosting.messages import Host
    from genesis_cluster.core.proposers.external.agent_copy import ExternalAgents
    from genesis_cluster.internal.lending_pb2 import Borrowing, PeerNews


class LeaseHolder(Protocol):
    def release(self, lease_id: str) -> None: ...

    def release_all(self) -> None: ...


class Evaluator(LeaseHolder, Protocol):
    def take_baseline(self, lease_id: str, request: BaselineRequest) -> Baseline: ...

    def compare(self, lease_id: str, request: CompareRequest) -> Comparison: ...

    def evaluate(self, lease_id: str, request: EvaluateRequest) -> Verdict: ...

    def run_cases(self, lease_id: str, request: CasesRequest) -> CasesResult: ...

    def hold_tests(self, files: Sequence[FileState]) -> str: ...

    def release_tests(self, handle: str) -> None: ...

    def release_unused_tests(self, in_use: Sequence[str]) -> None: ...


class Worker(LeaseHolder, Protocol):
    def survey(self, lease_id: str, workspace: Workspace, baseline: Baseline) -> TestReport: ...

    def prepare(
        self, lease_id: str, workspace: Workspace, acceptance: Acceptance, survey: TestReport
    ) -> None: ...

    def try_candidates(
        self, lease_id: str, candidates: Sequence[Candidate], cold: bool
    ) -> list[Trial] | None:
        """None if the lease is not prepared, as after a restart. With no candidates, it warms up."""

    def record(self, lease_id: str, request: RecordRequest) -> Recording | None:
        """None if the lease is not prepared."""

    def test(
        self, lease_id: str, workspace: Workspace, candidate: Candidate, options: RunOptions
    ) -> TestReport: ...

    def run(self, lease_id: str, request: RunRequest, candidate: Candidate) -> RunResponse: ...


class Lenders(Protocol):
    def advance(self, borrowing: "Borrowing") -> "PeerNews":
        """Returns within a few seconds. Raises if the peer will not answer."""


OpenModel = Callable[[Sequence[ModelEndpoint], Mapping[str, str]], Model]
"""From endpoints, in order of preference, and API keys by name."""


class Resources(Protocol):
    """The part of `Services` that faculties borrow: sandboxes and models."""

    @property
    def evaluator(self) -> Evaluator: ...

    @property
    def open_model(self) -> OpenModel: ...

    def survey(self, lease_id: str, workspace: Workspace, baseline: Baseline) -> TestReport: ...

    def run(self, lease_id: str, request: RunRequest, candidate: Candidate) -> RunResponse: ...

    def release(self, lease_id: str) -> None: ...


def _no_model(endpoints: Sequence[ModelEndpoint], api_keys: Mapping[str, str]) -> Model:
    raise EnvironmentFault("no_model", "no model can be reached from here\nUse --model none.")


@dataclass(frozen=True)
class Services:
    evaluator: Evaluator
    pool: Pool[Worker]
    """A `verify` goal needs no worker."""
    open_model: OpenModel = _no_model
    memory: Memories = field(default_factory=NoMemory)
    advisor: Advisor = field(default_factory=NoAdvisor)
    tools: Tools = field(default_factory=NoTools)
    agents: "ExternalAgents | None" = None
    """A node has none, so no request can have it run a command outside a test's sandbox."""
    lenders: Lenders | None = None
    """The peers that goals can be sent to."""
    host_on: "Callable[[Worker], Host] | None" = None
    """The part of a worker that runs proposers. Without it, they run in this process."""

    def survey(self, lease_id: str, workspace: Workspace, baseline: Baseline) -> TestReport:
        with self.pool.borrow(lease_id) as worker, metrics.SANDBOX_SECONDS.timing("survey"):
            return worker.survey(lease_id, workspace, baseline)

    def run(self, lease_id: str, request: RunRequest, candidate: Candidate) -> RunResponse:
        with self.pool.borrow(lease_id) as worker:
            return worker.run(lease_id, request, candidate)

    def release(self, lease_id: str) -> None:
        for member in (self.evaluator, *self.pool.release(lease_id)):
            # An actor that has died holds nothing to release.
            with suppress(TransientFault):
                member.release(lease_id)

    def release_all(self) -> None:
        for member in (self.evaluator, *self.pool.workers):
            with suppress(TransientFault):
                member.release_all()
