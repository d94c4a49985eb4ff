"""What a goal's proposers work with. Once the model has drafted tests, the snapshot includes them."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial

from genesis_cluster.internal.search_pb2 import Candidate
from genesis_cluster.internal.testing_pb2 import Baseline, TestReport
from genesis_cluster.planning import schedule
from genesis_cluster.planning.anvil import CrewAnvil
from genesis_cluster.planning.crew import Crew, Worker
from genesis_cluster.planning.lab import PooledLab
from genesis_cluster.planning.lineup import Means
from genesis_cluster.planning.masked_project import MaskedProject
from genesis_cluster.planning.masking import MaskedLab, MaskedModel, MaskedOutreach, masked_proposer
from genesis_cluster.planning.meter import Meter, MeteredModel
from genesis_cluster.planning.outreach import GoalOutreach
from genesis_cluster.planning.records import Records
from genesis_cluster.planning.search import Searches
from genesis_cluster.ports import Model, Outreach, Problem, Proposer
from genesis_cluster.proposers.agent.drafting import Drafter
from genesis_cluster.stored.agent_pb2 import AgentMemo
from genesis_cluster.stored.goal_pb2 import Contender, GoalState
from genesis_cluster.v1.workspace_pb2 import Changes, Workspace
from genesis_cluster.workspace.edits import changes_from
from genesis_cluster.workspace.project_secrets import ProjectSecrets
from genesis_cluster.workspace.trees import Tree


def footing_of(state: GoalState) -> tuple[str, ...]:
    """A workshop serves for as long as this stays the same."""
    return state.baseline, state.draft.snapshot, state.draft.baseline, state.survey


class Workshop:
    def __init__(
        self,
        state: GoalState,
        api_keys: Mapping[str, str],
        records: Records,
        crew: Crew,
        meter: Meter,
        ticket: Callable[[], str],
    ) -> None:
        self.footing = footing_of(state)
        self.workspace = Workspace()
        self.workspace.CopyFrom(state.spec.workspace)
        self.workspace.snapshot = state.draft.snapshot or self.workspace.snapshot
        self._state = state
        self._api_keys = api_keys
        self._records = records
        self._crew = crew
        self._meter = meter
        self._lab = PooledLab(crew.pool, ticket, self.workspace, meter, self._without_secrets)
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
        lab = MaskedLab(self._lab, self.masked)
        return Drafter(self.masked.problem(self.problem), self.model_for(schedule.AGENT), lab)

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
                self._open_proposer, self._contender_for, self._fallback_for, self._keep_memo, journal
            )
        return self._searches

    def model_for(self, proposer: str) -> Model:
        endpoints = schedule.endpoints_of(self._state.spec, proposer)
        # A quarantined model goes last, so that a goal with no other still has one.
        endpoints.sort(key=lambda endpoint: f"model:{endpoint.name}" in self._state.policy.quarantined)
        model = MeteredModel(self._crew.open_model(endpoints, self._api_keys), self._meter)
        return MaskedModel(model, self.masked)

    def prepare(self, worker: Worker, ticket: str) -> None:
        worker.prepare(ticket, self.workspace, self.problem.acceptance, self.problem.survey)

    def changes_of(self, contender: Contender) -> Changes:
        """Against this workshop's snapshot, so without the drafted tests."""
        changes, drafted = self._records.load(Changes, contender.changes), len(self._drafted.after)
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
        means = Means(
            self.problem, self._lab, memo, partial(self.model_for, name), partial(self._outreach, name)
        )
        if not (role := schedule.role_of(name)).waits:
            return role.open(means)
        means = replace(
            means, problem=self.masked.problem(self.problem), lab=MaskedLab(self._lab, self.masked)
        )
        return masked_proposer(role.open(means), self.masked)

    def _outreach(self, proposer: str, model: Model) -> Outreach | None:
        spec, shed = self._state.spec, self._crew.toolshed
        if not (shed and spec.faculties.tools):
            return None
        isolation = spec.workspace.limits.isolation
        anvil = CrewAnvil(self._crew, self._records, self._lab.ticket, isolation, lambda: model)
        words = " ".join([spec.description, *self.problem.acceptance.targets[:20]])
        outreach = GoalOutreach(shed, anvil, self._state, proposer, words, model.context_tokens)
        return MaskedOutreach(outreach, self._secrets.known, self.masked)

    def _fallback_for(self, candidate: Candidate, proposer: str) -> Contender | None:
        if not (self._drafted.after and proposer.startswith(schedule.AGENT)):
            return None
        return self._records.contender(changes_from(candidate, self.tree), proposer, candidate)

    def _contender_for(self, candidate: Candidate, proposer: str) -> Contender:
        changes = Changes()
        for part in (self._drafted, changes_from(candidate, self.tree)):
            changes.MergeFrom(part)
        return self._records.contender(changes, proposer, candidate)
