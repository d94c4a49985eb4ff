"""The steps of a `solve` goal, one method for each command."""

import textwrap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from genesis_cluster.base.telemetry import metrics
from genesis_cluster.core.planning import attempts, episodes, relevance
from genesis_cluster.core.planning.commands import (
    Compare,
    CompareAttempts,
    Delegate,
    DraftTests,
    Evaluate,
    Opine,
    Search,
    Survey,
    TakeBaseline,
    Work,
)
from genesis_cluster.core.planning.faults import ProposerFailed, blamed_on
from genesis_cluster.core.planning.goal_context import GoalContext, inputs_of
from genesis_cluster.core.planning.hosted_proposers import HostedProposer
from genesis_cluster.core.planning.hosting.messages import Draft, GiveOpinion
from genesis_cluster.core.planning.lease import Lease
from genesis_cluster.core.planning.patience import answer_or, patience_of
from genesis_cluster.core.planning.progress_text import tests_left_out
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.schedule import AGENT
from genesis_cluster.core.planning.search import Searches
from genesis_cluster.core.planning.services import Services
from genesis_cluster.core.planning.spending import Spending
from genesis_cluster.core.planning.verifying import Verifying, request_for
from genesis_cluster.core.workspace.edits import changes_from
from genesis_cluster.internal.evaluation_pb2 import (
    BaselineRequest,
    CompareRequest,
    EvaluateRequest,
    PassingCandidate,
)
from genesis_cluster.stored import goal_pb2 as stored
from genesis_cluster.stored.goal_pb2 import Event, GoalState
from genesis_cluster.v1.goal_pb2 import Severity, Status, Usage

if TYPE_CHECKING:
    from genesis_cluster.core.planning.delegating import Delegating

# How much of a search's time its baseline may spend on a test that shows no endless loop.
SLOW_TEST_SHARE = 0.4
SUSPECTS_KEPT = 10
OBJECTIONS_TOLD = 5
# Beside an attempt that is verified, one that needs review has little say.
DOUBTED_VOTE = 0.05
# Matching schemas in a large repository takes a while.
ADVICE_SECONDS = 30


class Solving:
    def __init__(
        self,
        state: GoalState,
        api_keys: Mapping[str, str],
        records: Records,
        services: Services,
        lease: Lease,
    ) -> None:
        self._spec = state.spec
        self._api_keys = api_keys
        self._records = records
        self._services = services
        self._lease = lease
        self._spending = Spending(state)
        self._verifying = Verifying(records, services.evaluator, lease)
        self._open(state)
        episodes.wake(services.memory)

    def perform(self, work: Work, state: GoalState) -> Event:
        if inputs_of(state) != self._context.inputs:
            self.close()
            self._open(state)
        match work:
            case TakeBaseline():
                return self._take_baseline(state)
            case DraftTests():
                return self._draft_tests()
            case Survey():
                return self._survey(state)
            case Search():
                return self._search(work)
            case Compare():
                return self._compare(self._rivals(state))
            case Delegate():
                return self._delegate(state)
            case CompareAttempts():
                return self._compare(self._attempts(state), independent=True)
            case Evaluate():
                return self._evaluate(work, state)
            case Opine():
                return self._opine(state)

    def account(self, event: Event, state: GoalState) -> None:
        if not event.HasField("batch_tried"):
            self._searches.settle()
        self._spending.charge(event, state)

    def close(self) -> None:
        if self._delegating:
            self._delegating.close()
        self._searches.close()
        self._context.close()

    def _open(self, state: GoalState) -> None:
        self._context = GoalContext(
            state, self._api_keys, self._records, self._services, self._lease, self._spending
        )
        self._searches = Searches(self._context, {lane.proposer: lane.memo for lane in state.lanes})
        self._drafter: HostedProposer | None = None
        self._delegating: Delegating | None = None

    def _take_baseline(self, state: GoalState) -> Event:
        spec = self._spec
        # A goal in words may begin with no tests at all.
        in_words = bool(spec.description.strip() and (spec.models.endpoints or spec.agents))
        request = BaselineRequest(
            workspace=self._context.workspace,
            protect=spec.protect,
            has_hidden_tests=in_words or bool(spec.hidden_tests),
            intent=spec.description,
            targets=spec.targets,
            allow=spec.allow,
        )
        limits = request.workspace.limits
        affordable = SLOW_TEST_SHARE * spec.budget.max_seconds
        limits.slow_test_seconds = min(limits.slow_test_seconds or affordable, affordable)
        with metrics.SANDBOX_SECONDS.timing("baseline"):
            baseline = self._services.evaluator.take_baseline(self._lease.id, request)
        acceptance = baseline.acceptance
        taken = stored.BaselineTaken(
            baseline=self._records.keep(baseline),
            targets=len(acceptance.targets),
            protected=len(acceptance.protected),
            flaky=acceptance.flaky,
            failing=acceptance.targets[:10],
            timed_out=[name for name in acceptance.unfinished if name in acceptance.targets][:10],
            cannot_run=sorted(acceptance.cannot_run),
            left_out=tests_left_out(acceptance),
        )
        if spec.description and not spec.targets:
            files = self._context.tree.files
            taken.beside_the_goal = relevance.asks_for_something_else(spec.description, baseline, files)
        # Only a model can make use of what is recalled.
        if spec.models.endpoints and not state.baseline and not state.experiment:
            taken.recalled = episodes.recall(self._services.memory, spec, baseline, self._lease.cancel)
        return Event(baseline_taken=taken, spent=Usage(sandbox_runs=baseline.sandbox_runs))

    def _draft_tests(self) -> Event:
        self._context.place_proposers()
        with blamed_on(AGENT):
            if not self._drafter or self._drafter.lost:
                self._drafter = self._context.open_proposer(AGENT)
            candidate = self._drafter.perform(Draft())
        if candidate is None:
            return Event(drafted=stored.Drafted())
        changes = changes_from(candidate, self._context.tree)
        snapshot = self._records.snapshot_with(self._context.tree.snapshot, changes.after)
        draft = stored.Draft(changes=self._records.keep(changes), snapshot=snapshot)
        return Event(drafted=stored.Drafted(draft=draft))

    def _survey(self, state: GoalState) -> Event:
        survey = self._services.survey(self._lease.id, self._context.workspace, self._context.baseline)
        problem = replace(self._context.problem, survey=survey)
        policy = answer_or(
            None,
            "learning",
            lambda: self._services.advisor.advise(state, problem),
            patience_of(self._spec, ADVICE_SECONDS),
            self._lease.cancel,
        )
        surveyed = stored.Surveyed(survey=self._records.keep(survey), policy=policy)
        for path, line in self._context.hosts.suspects(problem, SUSPECTS_KEPT):
            surveyed.suspects.add(path=path, line=line)
        return Event(surveyed=surveyed, spent=Usage(sandbox_runs=survey.runs))

    def _search(self, search: Search) -> Event:
        batch = self._searches.advance(search)
        metrics.CANDIDATES.note(tried := len(batch.tried), batch.proposer)
        return Event(batch_tried=batch, spent=Usage(sandbox_runs=tried, candidates=tried))

    def _delegate(self, state: GoalState) -> Event:
        # Here, so that a node's planner loads nothing from `proposers`, which a self-made version replaces.
        from genesis_cluster.core.planning.delegating import Delegating

        self._delegating = self._delegating or Delegating(self._context)
        return self._delegating.next_round(state)

    def _rivals(self, state: GoalState) -> list[PassingCandidate]:
        return [
            PassingCandidate(
                changes=self._context.changes_of(each),
                blind=each.blind,
                likelihood=each.likelihood,
                summary=each.summary,
            )
            for each in ([*state.passing, state.best] if state.HasField("best") else state.passing)
        ]

    def _attempts(self, state: GoalState) -> list[PassingCandidate]:
        rivals = [state.attempts[number] for number in attempts.rivals(state)]
        return [
            PassingCandidate(
                changes=self._context.changes_of(each.best),
                likelihood=1 if each.best_verdict.status == rivals[0].best_verdict.status else DOUBTED_VOTE,
                summary=each.best.summary,
                fixed=each.best_verdict.evidence.fixed,
            )
            for each in rivals
        ]

    def _compare(self, rivals: list[PassingCandidate], *, independent: bool = False) -> Event:
        context = self._context
        request = CompareRequest(
            workspace=context.workspace,
            protect=self._spec.protect,
            baseline=context.baseline,
            survey=context.problem.survey,
            rivals=rivals,
            independent=independent,
        )
        with metrics.SANDBOX_SECONDS.timing("comparison"):
            comparison = self._services.evaluator.compare(self._lease.id, request)
        return Event(
            compared=stored.Compared(comparison=comparison), spent=Usage(sandbox_runs=comparison.sandbox_runs)
        )

    def _evaluate(self, work: Evaluate, state: GoalState) -> Event:
        if work.final:
            request = self._verifying.final_request(state)
        elif self._context.revises_draft(work.candidate):
            # The drafted tests are the model's own, so it may correct them.
            request = self._verifying.own_request(state, work.candidate)
        else:
            # With the tests that the model drafted, and without the hidden ones.
            request = request_for(self._spec, work.candidate)
            request.workspace.CopyFrom(self._context.workspace)
            request.baseline.CopyFrom(self._context.baseline)
            request.changes.CopyFrom(self._context.changes_of(work.candidate))
        request.must_mend = attempts.must_mend(state)
        if self._is_beside_the_goal(request, state):
            request.unmet_request = f'"{textwrap.shorten(self._spec.description, 120, placeholder="…")}"'
        event = self._verifying.evaluate(request)
        # What the hidden tests said must never reach a proposer.
        if (verdict := event.judged.verdict).status == Status.STATUS_REJECTED and not work.final:
            objections = [f.message for f in verdict.findings if f.severity == Severity.SEVERITY_REJECT]
            self._searches.refused(work.candidate, objections[:OBJECTIONS_TOLD])
        return event

    def _is_beside_the_goal(self, request: EvaluateRequest, state: GoalState) -> bool:
        # Whoever names the tests to mend has said what the goal is about.
        if self._spec.targets or not self._spec.description.strip():
            return False
        patched = [file.path for file in request.changes.after]
        return state.beside_the_goal or relevance.names_other_code(
            self._spec.description, request.baseline, self._context.tree.files, patched
        )

    def _opine(self, state: GoalState) -> Event:
        text, task = "", GiveOpinion(state.final.patch, list(state.best_verdict.reasons))
        # The result stands without an opinion.
        with suppress(ProposerFailed), blamed_on(AGENT):
            text = self._context.open_proposer(AGENT).perform(task)
        return Event(opined=stored.Opined(opinion=text))
