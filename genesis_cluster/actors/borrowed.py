"""The planner's sandboxes and models, as the faculties actor has them."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

from genesis_cluster.actors.planner_access import EVALUATOR, find_planner, models_on_borrowed_engines
from genesis_cluster.actors.remote import Remote, find
from genesis_cluster.core.planning.services import Evaluator
from genesis_cluster.internal.model_pb2 import Completion, Prompt
from genesis_cluster.internal.search_pb2 import Candidate
from genesis_cluster.internal.testing_pb2 import Baseline, TestReport
from genesis_cluster.v1.sandbox_pb2 import RunRequest, RunResponse
from genesis_cluster.v1.workspace_pb2 import Workspace


class BorrowedResources:
    """Work for a worker goes through the planner, whose pool lends them in turn."""

    def __init__(self) -> None:
        evaluator: Remote[Evaluator] = find(EVALUATOR)
        self.evaluator = evaluator.remote
        self.open_model = models_on_borrowed_engines()
        self._services = find_planner().part(lambda planner: planner.services)

    def survey(self, lease_id: str, workspace: Workspace, baseline: Baseline) -> TestReport:
        return self._services.remote.survey(lease_id, workspace, baseline)

    def run(self, lease_id: str, request: RunRequest, candidate: Candidate) -> RunResponse:
        return self._services.remote.run(lease_id, request, candidate)

    def release(self, lease_id: str) -> None:
        self._services.remote.release(lease_id)


@dataclass(frozen=True)
class BorrowedModel:
    """A goal's model, for one call of a tool. Its keys, its masking and its budget stay in the planner."""

    call: str
    context_tokens: int

    def complete(
        self, prompt: Prompt, cancel: Event, on_text: Callable[[str], None] | None = None
    ) -> Completion:
        return find_planner().remote.complete_for(self.call, prompt)
