"""Carries out one goal's commands, and turns whatever happens into an event."""

import math
import textwrap
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from threading import TIMEOUT_MAX, Timer
from threading import Event as Flag

from genesis_cluster.base.telemetry import metrics, traces
from genesis_cluster.core.planning import relevance
from genesis_cluster.core.planning.commands import (
    Command,
    Compare,
    DraftTests,
    Evaluate,
    Opine,
    Retry,
    Search,
    Survey,
    TakeBaseline,
)
from genesis_cluster.core.planning.episodes import Episodes
from genesis_cluster.core.planning.faults import ProposerFailed, as_genesis_errors, blamed_on
from genesis_cluster.core.planning.goal_context import GoalContext, inputs_of
from genesis_cluster.core.planning.progress_text import tests_left_out
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.schedule import AGENT, SUBMITTED
from genesis_cluster.core.planning.services import Services
from genesis_cluster.core.planning.token_budget import TokenBudget, TokensSpent, provider_and_name
from genesis_cluster.core.planning.trials import Trials
from genesis_cluster.core.proposers.agent.opinion import opinion
from genesis_cluster.core.proposers.locate import locate
from genesis_cluster.core.workspace.edits import changes_from
from genesis_cluster.errors import GenesisError, Interrupted, TransientFault
from genesis_cluster.internal.evaluation_pb2 import (
    BaselineRequest,
    CompareRequest,
    EvaluateRequest,
    PassingCandidate,
)
from genesis_cluster.internal.testing_pb2 import Baseline
from genesis_cluster.stored import goal_pb2 as stored
from genesis_cluster.stored.goal_pb2 import Event, GoalState
from genesis_cluster.v1.goal_pb2 import Status, Usage
from genesis_cluster.v1.workspace_pb2 import Changes

INTERRUPTED_ELSEWHERE = TransientFault("interrupted", "a sandbox was stopped from outside\nSee node.log.")
# How much of a search's time its baseline may spend on a test that shows no endless loop.
SLOW_TEST_SHARE = 0.4
SUSPECTS_KEPT = 10


class Executor:
    def __init__(
        self,
        state: GoalState,
        api_keys: Mapping[str, str],
        records: Records,
        services: Services,
        episodes: Episodes,
    ) -> None:
        self._state = state
        self._spec = state.spec
        self._records = records
        self._services = services
        self._episodes = episodes
        budget = self._spec.budget
        limit = budget.max_tokens if budget.HasField("max_tokens") else None
        self._token_budget = TokenBudget(limit, spent=state.goal.usage.model_tokens)
        self._proposer_runs_counted = 0
        self._api_keys = api_keys
        self._goal_context = self._new_goal_context()
        self._clock = time.monotonic()
        self._aborted = False
        self._take_lease_id()

    def execute(self, command: Command, state: GoalState) -> Event:
        self._state = state
        if inputs_of(state) != self._goal_context.inputs:
            self._goal_context.close()
            self._goal_context = self._new_goal_context()
        if isinstance(command, Retry):
            self._interrupt()
        if self._cancel.is_set():
            self._take_lease_id()
        # A patch that was found in time gets its verdict; the sandbox's own limits bound that.
        unhurried = isinstance(command.work if isinstance(command, Retry) else command, Compare | Evaluate)
        left = math.inf if unhurried else self._spec.budget.max_seconds - state.goal.usage.seconds
        alarm = Timer(min(left, TIMEOUT_MAX), self._interrupt)
        alarm.start()
        try:
            event = (
                Event(out_of_time=stored.OutOfTime())
                if left <= 0 or self._aborted
                else self._attempt(command)
            )
        finally:
            alarm.cancel()
        if not event.HasField("batch_tried"):
            self._goal_context.settle()
        self._account(event.spent)
        while self._token_budget.askings:
            event.askings.append(self._token_budget.askings.pop(0))
        return event

    def abort(self) -> None:
        """End the running command and refuse further ones. Safe from any thread."""
        self._aborted = True
        self._interrupt()

    def close(self) -> None:
        self.abort()
        self._goal_context.close()

    def _account(self, spent: Usage) -> None:
        now, proposer_runs = time.monotonic(), self._token_budget.proposer_runs
        spent.seconds, self._clock = now - self._clock, now
        spent.model_tokens = self._token_budget.spent - self._state.goal.usage.model_tokens
        while self._token_budget.bills:
            name, read, written = self._token_budget.bills.pop()
            model = provider_and_name(self._spec.models, name)
            spent.input_tokens[model] += read
            spent.output_tokens[model] += written
        spent.sandbox_runs += proposer_runs - self._proposer_runs_counted
        self._proposer_runs_counted = proposer_runs

    def _new_goal_context(self) -> GoalContext:
        return GoalContext(
            self._state,
            self._api_keys,
            self._records,
            self._services,
            self._token_budget,
            lambda: self._lease_id,
        )

    def _take_lease_id(self) -> None:
        self._lease_id = uuid.uuid4().hex
        self._cancel = Flag()
        self._trials = Trials(
            self._services.pool, self._lease_id, lambda *claim: self._goal_context.prepare(*claim)
        )

    def _interrupt(self) -> None:
        lease_id = self._lease_id
        self._cancel.set()
        self._services.release(lease_id)

    def _attempt(self, command: Command) -> Event:
        try:
            with traces.span(type(command).__name__), as_genesis_errors():
                return self._perform(command)
        except ProposerFailed as failure:
            return self._failure(failure.error, failure.proposer)
        except GenesisError as error:
            return self._failure(error)
        except Interrupted:
            return self._failure(INTERRUPTED_ELSEWHERE)

    def _failure(self, error: GenesisError | TokensSpent, proposer: str = "") -> Event:
        if self._cancel.is_set():
            return Event(out_of_time=stored.OutOfTime())
        if isinstance(error, TokensSpent):
            return Event(out_of_tokens=stored.OutOfTokens(proposer=proposer))
        return Event(faulted=stored.Faulted(fault=error.to_fault(), proposer=proposer))

    def _perform(self, command: Command) -> Event:
        match command:
            case Retry(work=work, delay=delay):
                if self._cancel.wait(delay):
                    raise Interrupted
                return self._perform(work)
            case TakeBaseline():
                return self._take_baseline()
            case DraftTests():
                return self._draft_tests()
            case Survey():
                return self._survey()
            case Search():
                batch = self._goal_context.searches.advance(command, self._trials, self._cancel)
                metrics.CANDIDATES.note(tried := len(batch.tried), batch.proposer)
                return Event(batch_tried=batch, spent=Usage(sandbox_runs=tried, candidates=tried))
            case Compare():
                return self._compare()
            case Evaluate():
                return self._evaluate(command)
            case Opine():
                return self._opine()

    def _take_baseline(self) -> Event:
        # A goal in words may begin with no tests at all.
        in_words = bool(self._spec.description.strip() and self._spec.models.endpoints)
        request = BaselineRequest(
            workspace=self._goal_context.workspace,
            protect=self._spec.protect,
            has_hidden_tests=in_words or bool(self._spec.hidden_tests),
            intent=self._spec.description,
            targets=self._spec.targets,
            allow=self._spec.allow,
        )
        limits = request.workspace.limits
        affordable = SLOW_TEST_SHARE * self._spec.budget.max_seconds
        limits.slow_test_seconds = min(limits.slow_test_seconds or affordable, affordable)
        with metrics.SANDBOX_SECONDS.timing("baseline"):
            baseline = self._services.evaluator.take_baseline(self._lease_id, request)
        taken = stored.BaselineTaken(
            baseline=self._records.keep(baseline),
            targets=len(baseline.acceptance.targets),
            protected=len(baseline.acceptance.protected),
            flaky=baseline.acceptance.flaky,
            failing=baseline.acceptance.targets[:10],
            timed_out=[
                name for name in baseline.acceptance.unfinished if name in baseline.acceptance.targets
            ][:10],
            cannot_run=sorted(baseline.acceptance.cannot_run),
            left_out=tests_left_out(baseline.acceptance),
        )
        if (description := self._spec.description) and not self._spec.targets:
            taken.beside_the_goal = relevance.asks_for_something_else(
                description, baseline, self._goal_context.tree.files
            )
        # Only a model can make use of what is recalled.
        if self._spec.models.endpoints and not self._state.baseline and not self._state.experiment:
            taken.recalled = self._episodes.recall(self._state, baseline, self._cancel)
        return Event(baseline_taken=taken, spent=Usage(sandbox_runs=baseline.sandbox_runs))

    def _draft_tests(self) -> Event:
        with blamed_on(AGENT):
            candidate = self._goal_context.drafter.attempt(self._cancel)
        if candidate is None:
            return Event(drafted=stored.Drafted())
        changes = changes_from(candidate, self._goal_context.tree)
        snapshot = self._records.snapshot_with(self._goal_context.tree.snapshot, changes.after)
        draft = stored.Draft(changes=self._records.keep(changes), snapshot=snapshot)
        return Event(drafted=stored.Drafted(draft=draft))

    def _survey(self) -> Event:
        with self._services.pool.borrow(self._lease_id) as worker, metrics.SANDBOX_SECONDS.timing("survey"):
            survey = worker.survey(self._lease_id, self._goal_context.workspace, self._goal_context.baseline)
        problem = replace(self._goal_context.problem, survey=survey)
        policy = self._services.advisor.advise(self._state, problem)
        surveyed = stored.Surveyed(survey=self._records.keep(survey), policy=policy)
        # Code that is nested too deeply to be ranked can still be repaired by a model.
        with suppress(RecursionError):
            for suspect in locate(problem)[:SUSPECTS_KEPT]:
                surveyed.suspects.add(path=suspect.path, line=suspect.line)
        return Event(surveyed=surveyed, spent=Usage(sandbox_runs=survey.runs))

    def _compare(self) -> Event:
        goal_context, state = self._goal_context, self._state
        request = CompareRequest(
            workspace=goal_context.workspace, protect=self._spec.protect, baseline=goal_context.baseline
        )
        request.rivals.extend(
            PassingCandidate(
                changes=goal_context.changes_of(each),
                blind=each.blind,
                likelihood=each.likelihood,
                summary=each.summary,
            )
            for each in (*state.passing, *[state.best] * state.HasField("best"))
        )
        with metrics.SANDBOX_SECONDS.timing("comparison"):
            comparison = self._services.evaluator.compare(self._lease_id, request)
        return Event(
            compared=stored.Compared(comparison=comparison), spent=Usage(sandbox_runs=comparison.sandbox_runs)
        )

    def _evaluate(self, evaluate: Evaluate) -> Event:
        stored_candidate = evaluate.stored_candidate
        request = EvaluateRequest(
            protect=self._spec.protect,
            targets=self._spec.targets,
            allow=self._spec.allow,
            proposed=stored_candidate.proposer != SUBMITTED,
            blind=stored_candidate.blind,
            doubts=stored_candidate.doubts,
        )
        if evaluate.final:
            # Against the user's own snapshot and tests, whatever the model drafted.
            request.workspace.CopyFrom(self._spec.workspace)
            if self._state.baseline:
                request.baseline.CopyFrom(self._records.load(Baseline, self._state.baseline))
            request.changes.CopyFrom(self._records.load(Changes, stored_candidate.changes))
            request.hidden_tests = self._spec.hidden_tests
        else:
            request.workspace.CopyFrom(self._goal_context.workspace)
            request.baseline.CopyFrom(self._goal_context.baseline)
            request.changes.CopyFrom(self._goal_context.changes_of(stored_candidate))
        if request.proposed and self._is_beside_the_goal(request):
            request.unmet_request = f'"{textwrap.shorten(self._spec.description, 120, placeholder="…")}"'
        with metrics.SANDBOX_SECONDS.timing("verdict"):
            verdict = self._services.evaluator.evaluate(self._lease_id, request)
        # What the hidden tests said must never reach a proposer.
        if verdict.status == Status.STATUS_REJECTED and not evaluate.final:
            self._goal_context.searches.refused(stored_candidate, verdict.reasons)
        baseline = self._records.keep(verdict.baseline) if verdict.HasField("baseline") else ""
        verdict.ClearField("baseline")
        judged = stored.Judged(verdict=verdict, baseline=baseline)
        return Event(judged=judged, spent=Usage(sandbox_runs=verdict.sandbox_runs))

    def _is_beside_the_goal(self, request: EvaluateRequest) -> bool:
        # Whoever names the tests to mend has said what the goal is about.
        if self._spec.targets or not self._spec.description.strip():
            return False
        patched = [state.path for state in request.changes.after]
        return self._state.beside_the_goal or relevance.names_other_code(
            self._spec.description, request.baseline, self._goal_context.tree.files, patched
        )

    def _opine(self) -> Event:
        state, text = self._state, ""
        # The result stands without an opinion.
        with suppress(ProposerFailed), blamed_on(AGENT):
            model = self._goal_context.model_for(AGENT)
            patch = self._goal_context.masked.mask_output(state.final.patch)
            text = opinion(model, self._spec.description, patch, state.best_verdict.reasons, self._cancel)
        return Event(opined=stored.Opined(opinion=text))
