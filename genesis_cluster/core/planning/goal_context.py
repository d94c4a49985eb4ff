"""What a goal's proposers work with. Once the model has drafted tests, the snapshot includes them."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial

from genesis_cluster.core.planning import schedule
from genesis_cluster.core.planning.masked_project import MaskedProject
from genesis_cluster.core.planning.masking import MaskedModel, MaskedRuns, MaskedTools, masked_proposer
from genesis_cluster.core.planning.proposer_registry import ProposerInputs
from genesis_cluster.core.planning.proposer_runs import PooledRuns
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.search import Searches
from genesis_cluster.core.planning.services import Services, Worker
from genesis_cluster.core.planning.token_budget import BudgetedModel, TokenBudget
from genesis_cluster.core.ports import ExtraTools, Model, Problem, Proposer
from genesis_cluster.core.proposers.agent.drafting import Drafter
from genesis_cluster.core.workspace.edits import changes_from
from genesis_cluster.core.workspace.project_secrets import ProjectSecrets
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.faculties.tools.goal_tools import GoalTools
from genesis_cluster.faculties.tools.sandboxed_runner import SandboxedRunner
from genesis_cluster.internal.search_pb2 import Candidate
from genesis_cluster.internal.testing_pb2 import Baseline, TestReport
from genesis_cluster.stored.agent_pb2 import AgentMemo
from genesis_cluster.stored.goal_pb2 import GoalState, StoredCandidate
from genesis_cluster.v1.workspace_pb2 import Changes, Workspace


def inputs_of(state: GoalState) -> tuple[str, ...]:
    """A context serves for as long as this stays the same."""
    return state.baseline, state.draft.snapshot, state.draft.baseline, state.survey


class GoalContext:
    def __init__(
        self,
        state: GoalState,
        api_keys: Mapping[str, str],
        records: Records,
        services: Services,
        token_budget: TokenBudget,
        lease_id: Callable[[], str],
    ) -> None:
        self.inputs = inputs_of(state)
        self.workspace = Workspace()
        self.workspace.CopyFrom(state.spec.workspace)
        self.workspace.snapshot = state.draft.snapshot or self.workspace.snapshot
        self._state = state
        self._api_keys = api_keys
        self._records = records
        self._services = services
        self._token_budget = token_budget
        self._proposer_runs = PooledRuns(
            services.pool, lease_id, self.workspace, token_budget, self._without_secrets
        )
        self._held = ExitStack()
        self._searches: Searches | None = None

    @cached_property
    def baseline(self) -> Baseline:
        return self._records.load(Baseline, self._state.draft.baseline or self._state.baseline)

    @cached_property
    def tree(self) -> Tree:
        return self._held.enter_context(self._records.trees.checkout(self.workspace.snapshot))

    @cached_property
    def drafter(self) -> Drafter:
        proposer_runs = MaskedRuns(self._proposer_runs, self.masked)
        return Drafter(self.masked.problem(self.problem), self.model_for(schedule.AGENT), proposer_runs)

    @cached_property
    def masked(self) -> MaskedProject:
        # The same after a restart, and never shown to a model.
        goal = self._state.goal
        key = f"{goal.id} {goal.created.ToNanoseconds()} {self._state.spec.workspace.snapshot}"
        return MaskedProject(self.tree.files, self._secrets, key.encode())

    @cached_property
    def _secrets(self) -> ProjectSecrets:
        return ProjectSecrets(self.tree, self.workspace.environment)

    def _without_secrets(self) -> Workspace:
        environment = self._secrets.emptied_environment()
        workspace = Workspace(
            snapshot=self.workspace.snapshot, environment=environment, limits=self.workspace.limits
        )
        if emptied := self._secrets.emptied_files():
            # Not laid over the snapshot as changes, since the sandbox's git repository holds what is beneath.
            workspace.snapshot = self._records.snapshot_with(self.tree.snapshot, emptied)
        return workspace

    @property
    def searches(self) -> Searches:
        if self._searches is None:
            journal = self._records.goals.journal(self._state.goal.id)
            self._searches = Searches(
                self._open_proposer, self._stored_candidate_for, self._fallback_for, self._keep_memo, journal
            )
        return self._searches

    def model_for(self, proposer: str) -> Model:
        endpoints = schedule.endpoints_of(self._state.spec, proposer)
        # A quarantined model goes last, so that a goal with no other still has one.
        endpoints.sort(key=lambda endpoint: f"model:{endpoint.name}" in self._state.policy.quarantined)
        model = BudgetedModel(self._services.open_model(endpoints, self._api_keys), self._token_budget)
        return MaskedModel(model, self.masked)

    def prepare(self, worker: Worker, lease_id: str) -> None:
        worker.prepare(lease_id, self.workspace, self.problem.acceptance, self.problem.survey)

    def changes_of(self, stored_candidate: StoredCandidate) -> Changes:
        """Against this context's snapshot, so without the drafted tests."""
        changes, drafted = self._records.load(Changes, stored_candidate.changes), len(self._drafted.after)
        return Changes(before=changes.before[drafted:], after=changes.after[drafted:])

    def settle(self) -> None:
        if self._searches:
            self._searches.settle()

    def close(self) -> None:
        if self._searches:
            self._searches.close()
        self._held.close()

    @cached_property
    def _drafted(self) -> Changes:
        draft = self._state.draft
        return self._records.load(Changes, draft.changes) if draft.changes else Changes()

    @cached_property
    def problem(self) -> Problem:
        state, spec = self._state, self._state.spec
        survey = self._records.load(TestReport, state.survey) if state.survey else self.baseline.report
        command = spec.workspace.environment.test_command
        files, acceptance = self.tree.files, self.baseline.acceptance
        recalled = state.goal.recalled
        return Problem(
            spec.description, files, acceptance, survey, spec.seed, command, recalled, state.policy
        )

    def _keep_memo(self, memo: bytes) -> str:
        return self._records.keep(AgentMemo.FromString(memo))

    def _open_proposer(self, name: str) -> Proposer:
        memos = [lane.memo for lane in self._state.lanes if lane.proposer == name and lane.memo]
        memo = b"".join(self._records.blobs.read(memos))
        inputs = ProposerInputs(
            self.problem,
            self._proposer_runs,
            memo,
            partial(self.model_for, name),
            partial(self._extra_tools, name),
        )
        if not (role := schedule.role_of(name)).waits:
            return role.open(inputs)
        inputs = replace(
            inputs,
            problem=self.masked.problem(self.problem),
            proposer_runs=MaskedRuns(self._proposer_runs, self.masked),
        )
        return masked_proposer(role.open(inputs), self.masked)

    def _extra_tools(self, proposer: str, model: Model) -> ExtraTools | None:
        spec, toolset = self._state.spec, self._services.toolset
        if not (toolset and spec.faculties.tools):
            return None
        isolation = spec.workspace.limits.isolation
        runner = SandboxedRunner(
            self._services, self._records, self._proposer_runs.lease_id, isolation, lambda: model
        )
        words = " ".join([spec.description, *self.problem.acceptance.targets[:20]])
        extra_tools = GoalTools(toolset, runner, self._state, proposer, words, model.context_tokens)
        return MaskedTools(extra_tools, self._secrets.known, self.masked)

    def _fallback_for(self, candidate: Candidate, proposer: str) -> StoredCandidate | None:
        if not (self._drafted.after and proposer.startswith(schedule.AGENT)):
            return None
        return self._records.stored_candidate(changes_from(candidate, self.tree), proposer, candidate)

    def _stored_candidate_for(self, candidate: Candidate, proposer: str) -> StoredCandidate:
        changes = Changes()
        for part in (self._drafted, changes_from(candidate, self.tree)):
            changes.MergeFrom(part)
        return self._records.stored_candidate(changes, proposer, candidate)
