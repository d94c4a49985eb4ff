"""Carries out one goal's commands, and turns whatever happens into an event."""

import math
import time
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from threading import TIMEOUT_MAX, Timer
from threading import Event as Flag

from genesis_cluster.errors import GenesisError, Interrupted, TransientFault
from genesis_cluster.internal.evaluation_pb2 import BaselineRequest, EvaluateRequest
from genesis_cluster.internal.search_pb2 import Candidate
from genesis_cluster.internal.testing_pb2 import Baseline, TestReport
from genesis_cluster.planning import schedule
from genesis_cluster.planning.commands import Command, Evaluate, Retry, Search, Survey, TakeBaseline
from genesis_cluster.planning.crew import Crew, Worker
from genesis_cluster.planning.faults import as_genesis_errors
from genesis_cluster.planning.meter import Meter, MeteredModel, TokensSpent
from genesis_cluster.planning.records import Records
from genesis_cluster.planning.search import ProposerFailed, Searches
from genesis_cluster.planning.trials import Trials
from genesis_cluster.ports import Problem, Proposer
from genesis_cluster.proposers.rewrite.proposer import Rewriter
from genesis_cluster.proposers.search.proposer import EditSearch
from genesis_cluster.stored import goal_pb2 as stored
from genesis_cluster.stored.goal_pb2 import Contender, Event, GoalState
from genesis_cluster.v1.goal_pb2 import Usage
from genesis_cluster.v1.workspace_pb2 import Changes
from genesis_cluster.workspace.edits import changes_from
from genesis_cluster.workspace.trees import Tree

INTERRUPTED_ELSEWHERE = TransientFault("interrupted", "a sandbox was stopped from outside\nSee node.log.")


class Executor:
    def __init__(self, state: GoalState, api_keys: Mapping[str, str], records: Records, crew: Crew) -> None:
        self._state = state
        self._spec = state.spec
        self._api_keys = api_keys
        self._records = records
        self._crew = crew
        budget = self._spec.budget
        limit = budget.max_tokens if budget.HasField("max_tokens") else None
        self._meter = Meter(limit, spent=state.goal.usage.model_tokens)
        self._clock = time.monotonic()
        self._held = ExitStack()
        self._aborted = False
        self._take_ticket()

    def execute(self, command: Command, state: GoalState) -> Event:
        self._state = state
        if isinstance(command, Retry):
            self._interrupt()
        if self._cancel.is_set():
            self._take_ticket()
        # The last judgment of a patch always finishes; the sandbox's own limits bound it.
        left = (
            math.inf if state.HasField("final") else self._spec.budget.max_seconds - state.goal.usage.seconds
        )
        if left <= 0 or self._aborted:
            return Event(out_of_time=stored.OutOfTime())
        alarm = Timer(min(left, TIMEOUT_MAX), self._interrupt)
        alarm.start()
        try:
            event = self._attempt(command)
        finally:
            alarm.cancel()
        now = time.monotonic()
        event.spent.seconds, self._clock = now - self._clock, now
        event.spent.model_tokens = self._meter.spent - state.goal.usage.model_tokens
        return event

    def abort(self) -> None:
        """End the running command and refuse further ones. Safe from any thread."""
        self._aborted = True
        self._interrupt()

    def close(self) -> None:
        self.abort()
        self._held.close()

    def _take_ticket(self) -> None:
        self._ticket = uuid.uuid4().hex
        self._cancel = Flag()
        self._trials = Trials(self._crew.pool, self._ticket, self._prepare)

    def _interrupt(self) -> None:
        ticket = self._ticket
        self._cancel.set()
        self._crew.release(ticket)

    def _attempt(self, command: Command) -> Event:
        try:
            with as_genesis_errors():
                return self._perform(command)
        except (GenesisError, Interrupted) as error:
            if self._cancel.is_set():
                return Event(out_of_time=stored.OutOfTime())
            return _faulted(error if isinstance(error, GenesisError) else INTERRUPTED_ELSEWHERE)

    def _perform(self, command: Command) -> Event:
        match command:
            case Retry(work=work, delay=delay):
                if self._cancel.wait(delay):
                    raise Interrupted
                return self._perform(work)
            case TakeBaseline():
                return self._take_baseline()
            case Survey():
                return self._take_survey()
            case Search():
                return self._search(command)
            case Evaluate():
                return self._evaluate(command)

    def _take_baseline(self) -> Event:
        spec = self._spec
        request = BaselineRequest(
            workspace=spec.workspace, protect=spec.protect, has_hidden_tests=bool(spec.hidden_tests)
        )
        baseline = self._crew.judge.take_baseline(self._ticket, request)
        taken = stored.BaselineTaken(
            baseline=self._records.keep(baseline),
            targets=len(baseline.acceptance.targets),
            protected=len(baseline.acceptance.protected),
            flaky=baseline.acceptance.flaky,
        )
        return Event(baseline_taken=taken, spent=Usage(sandbox_runs=baseline.sandbox_runs))

    def _take_survey(self) -> Event:
        with self._crew.pool.borrow() as worker:
            survey = worker.survey(self._ticket, self._spec.workspace, self._baseline)
        surveyed = stored.Surveyed(survey=self._records.keep(survey))
        return Event(surveyed=surveyed, spent=Usage(sandbox_runs=survey.runs))

    def _search(self, search: Search) -> Event:
        try:
            batch = self._searches.advance(search.proposer, self._trials, search.cold, self._cancel)
        except TokensSpent:
            return Event(out_of_tokens=stored.OutOfTokens(proposer=search.proposer))
        except ProposerFailed as failure:
            return _faulted(failure.error, search.proposer)
        return Event(
            batch_tried=batch, spent=Usage(sandbox_runs=len(batch.tried), candidates=len(batch.tried))
        )

    def _evaluate(self, evaluate: Evaluate) -> Event:
        request = EvaluateRequest(
            workspace=self._spec.workspace,
            protect=self._spec.protect,
            baseline=self._baseline,
            changes=self._records.load(Changes, evaluate.contender.changes),
            blind=evaluate.contender.blind,
            hidden_tests=self._spec.hidden_tests if evaluate.final else "",
        )
        verdict = self._crew.judge.evaluate(self._ticket, request)
        return Event(judged=stored.Judged(verdict=verdict), spent=Usage(sandbox_runs=verdict.sandbox_runs))

    def _prepare(self, worker: Worker, ticket: str) -> None:
        worker.prepare(ticket, self._spec.workspace, self._problem.acceptance, self._problem.survey)

    def _open_proposer(self, name: str) -> Proposer:
        if name == schedule.SEARCH:
            return EditSearch(self._problem)
        models = self._spec.models
        endpoints = [models.larger] if name == schedule.ESCALATED else list(models.endpoints)
        return Rewriter(
            self._problem, MeteredModel(self._crew.open_model(endpoints, self._api_keys), self._meter)
        )

    def _contender_for(self, candidate: Candidate, proposer: str) -> Contender:
        changes = changes_from(candidate, self._tree)
        return self._records.contender(changes, proposer, candidate.summary, blind=candidate.blind)

    @cached_property
    def _baseline(self) -> Baseline:
        return self._records.load(Baseline, self._state.baseline)

    @cached_property
    def _tree(self) -> Tree:
        return self._held.enter_context(self._records.trees.checkout(self._spec.workspace.snapshot))

    @cached_property
    def _problem(self) -> Problem:
        survey = self._records.load(TestReport, self._state.survey)
        spec = self._spec
        return Problem(spec.description, self._tree.files, self._baseline.acceptance, survey, spec.seed)

    @cached_property
    def _searches(self) -> Searches:
        journal = self._records.goals.journal(self._state.goal.id)
        return Searches(self._open_proposer, self._contender_for, journal)


def _faulted(error: GenesisError, proposer: str = "") -> Event:
    return Event(faulted=stored.Faulted(fault=error.to_fault(), proposer=proposer))
