"""What a goal's proposers work with. Once the model has drafted tests, the snapshot includes them."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

from genesis_cluster.core.planning import schedule
from genesis_cluster.core.planning.agent_tools import AgentTools
from genesis_cluster.core.planning.hosted_proposers import HostedProposer, Hosts, Placement
from genesis_cluster.core.planning.hosting.messages import Opening
from genesis_cluster.core.planning.hosting.port import Port
from genesis_cluster.core.planning.lease import Lease
from genesis_cluster.core.planning.masking import MaskedModel, MaskedTools, Masking
from genesis_cluster.core.planning.patience import patience_of
from genesis_cluster.core.planning.pooled_runs import PooledRuns
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Services
from genesis_cluster.core.planning.spending import Spending
from genesis_cluster.core.planning.token_budget import BudgetedModel
from genesis_cluster.core.ports import ExtraTools, Model, Problem, ToolUser
from genesis_cluster.core.workspace.edits import changes_from, combined
from genesis_cluster.core.workspace.project_secrets import ProjectSecrets
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.internal.search_pb2 import Candidate
from genesis_cluster.internal.testing_pb2 import Baseline, TestReport
from genesis_cluster.stored.goal_pb2 import GoalState, StoredCandidate
from genesis_cluster.v1.workspace_pb2 import Changes, History, Workspace

# An MCP server may have to be downloaded before it lists its tools.
TOOLS_SECONDS = 120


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
        lease: Lease,
        spending: Spending,
    ) -> None:
        self.goal_id = state.goal.id
        self.inputs = inputs_of(state)
        self.workspace = Workspace()
        self.workspace.CopyFrom(state.spec.workspace)
        self.workspace.snapshot = state.draft.snapshot or self.workspace.snapshot
        self.records = records
        self.services = services
        self.lease = lease
        self.hosts = Hosts(services, lease, records.trees, self.workspace.snapshot)
        self._state = state
        self._api_keys = api_keys
        self._spending = spending
        self._held = ExitStack()

    @cached_property
    def baseline(self) -> Baseline:
        return self.records.load(Baseline, self._state.draft.baseline or self._state.baseline)

    @cached_property
    def tree(self) -> Tree:
        return self._held.enter_context(self.records.trees.checkout(self.workspace.snapshot))

    @cached_property
    def problem(self) -> Problem:
        state, spec = self._state, self._state.spec
        links = (path for path in self.tree.modes if path not in self.tree.files)
        return Problem(
            description=spec.description,
            files=self.tree.files,
            acceptance=self.baseline.acceptance,
            survey=self.records.load(TestReport, state.survey) if state.survey else self.baseline.report,
            seed=spec.seed,
            test_command=spec.workspace.environment.test_command,
            recalled=state.goal.recalled,
            policy=state.policy,
            protect=tuple(spec.protect),
            links={path: os.fsdecode(self.tree.state(path).content) for path in links},
            history=self.records.load(History, spec.history) if spec.history else History(),
        )

    def place_proposers(self) -> Placement:
        return self.hosts.place(self.problem)

    def open_proposer(self, name: str, memo: str = "") -> HostedProposer:
        """`memo` is a blob."""
        opening = Opening(
            name.removesuffix(schedule.LARGER), self.records.blobs.read([memo])[0] if memo else b""
        )
        port = Port(self._runs)
        if schedule.role_of(name).waits:
            model = self._model_for(name)
            port = Port(self._runs, model, self._extra_tools(name, model))
            opening = replace(opening, masking=self._masking, has_tools=bool(port.extra_tools))
        return HostedProposer(self.place_proposers(), opening, port, self.lease)

    def keep(self, candidate: Candidate, proposer: str) -> StoredCandidate:
        """Together with the drafted tests."""
        changes = combined(self._drafted, changes_from(candidate, self.tree))
        return self.records.keep_candidate(changes, proposer, candidate)

    def keep_as_fallback(self, candidate: Candidate, proposer: str) -> StoredCandidate | None:
        """The agent's patch without the drafted tests, which may be what is wrong."""
        if not (self._drafted.after and proposer.startswith(schedule.AGENT)):
            return None
        drafted = {state.path for state in self._drafted.after}
        rest = Candidate(edits=[edit for edit in candidate.edits if edit.path not in drafted])
        changes = changes_from(rest, self.tree)
        return self.records.keep_candidate(changes, proposer, candidate) if changes.after else None

    def changes_of(self, candidate: StoredCandidate) -> Changes:
        """Against this context's snapshot, so without the drafted tests."""
        undrafting = Changes(before=self._drafted.after, after=self._drafted.before)
        return combined(undrafting, self.records.load(Changes, candidate.changes))

    def revises_draft(self, candidate: StoredCandidate) -> bool:
        drafted = {state.path for state in self._drafted.after}
        return any(state.path in drafted for state in self.changes_of(candidate).after)

    def close(self) -> None:
        self.hosts.close()
        self._held.close()

    @cached_property
    def secrets(self) -> ProjectSecrets:
        return ProjectSecrets(self.tree, self.workspace.environment)

    @cached_property
    def _masking(self) -> Masking:
        # The same after a restart, and never shown to a model.
        goal = self._state.goal
        key = f"{goal.id} {goal.created.ToNanoseconds()} {self._state.spec.workspace.snapshot}"
        return Masking(self.secrets.files, self.secrets.known, key.encode())

    @cached_property
    def _runs(self) -> PooledRuns:
        return PooledRuns(
            self.workspace,
            self.problem,
            self.secrets,
            self.records,
            self.services,
            self.lease,
            self._spending,
        )

    @cached_property
    def _drafted(self) -> Changes:
        draft = self._state.draft
        return self.records.load(Changes, draft.changes) if draft.changes else Changes()

    def _model_for(self, proposer: str) -> Model:
        endpoints = schedule.endpoints_of(self._state.spec, proposer)
        # A quarantined model goes last, so that a goal with no other still has one.
        endpoints.sort(key=lambda endpoint: f"model:{endpoint.name}" in self._state.policy.quarantined)
        model = BudgetedModel(self.services.open_model(endpoints, self._api_keys), self._spending.tokens)
        return MaskedModel(model, self._masking)

    def _extra_tools(self, proposer: str, model: Model) -> ExtraTools | None:
        spec = self._state.spec
        if not spec.faculties.tools:
            return None
        user = ToolUser(
            goal=self.goal_id,
            proposer=proposer,
            words=" ".join([spec.description, *self.problem.acceptance.targets[:20]]),
            context_tokens=model.context_tokens,
            quarantined=frozenset(self._state.policy.quarantined),
            isolation=spec.workspace.limits.isolation,
        )
        tools = AgentTools(self.services.tools, user, model, self.lease, patience_of(spec, TOOLS_SECONDS))
        return MaskedTools(tools, self._masking)
