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

from genesis_cluster.errors import GenesisError, Interrupted, TransientFault
from genesis_cluster.internal.evaluation_pb2 import BaselineRequest, CompareRequest, EvaluateRequest, Rival
from genesis_cluster.internal.testing_pb2 import Baseline
from genesis_cluster.planning import relevance
from genesis_cluster.planning.commands import (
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
from genesis_cluster.planning.crew import Crew
from genesis_cluster.planning.episodes import Episodes
from genesis_cluster.planning.faults import ProposerFailed, as_genesis_errors, blamed_on
from genesis_cluster.planning.meter import Meter, TokensSpent, provider_and_name
from genesis_cluster.planning.narration import tests_left_out
from genesis_cluster.planning.records import Records
from genesis_cluster.planning.schedule import AGENT, SUBMITTED
from genesis_cluster.planning.trials import Trials
from genesis_cluster.planning.workshop import Workshop, footing_of
from genesis_cluster.proposers.agent.opinion import opinion
from genesis_cluster.proposers.locate import locate
from genesis_cluster.stored import goal_pb2 as stored
from genesis_cluster.stored.goal_pb2 import Event, GoalState
from genesis_cluster.telemetry import metrics, traces
from genesis_cluster.v1.goal_pb2 import Status, Usage
from genesis_cluster.v1.workspace_pb2 import Changes
from genesis_cluster.workspace.edits import changes_from

INTERRUPTED_ELSEWHERE = TransientFault("interrupted", "a sandbox was stopped from outside\nSee node.log.")
# How much of a search's time its baseline may spend on a test that shows no endless loop.
SLOW_TEST_SHARE = 0.4
SUSPECTS_KEPT = 10


class Executor:
    def __init__(
        self, state: GoalState, api_keys: Mapping[str, str], records: Records, crew: Crew, episodes: Episodes
    ) -> None:
        self._state = state
        self._spec = state.spec
        self._records = records
        self._crew = crew
        self._episodes = episodes
        budget = self._spec.budget
        limit = budget.max_tokens if budget.HasField("max_tokens") else None
        self._meter = Meter(limit, spent=state.goal.usage.model_tokens)
        self._lab_runs_counted = 0
        self._api_keys = api_keys
        self._workshop = self._new_workshop()
        self._clock = time.monotonic()
        self._aborted = False
        self._take_ticket()

    def execute(self, command: Command, state: GoalState) -> Event:
        self._state = state
        if footing_of(state) != self._workshop.footing:
            self._workshop.close()
            self._workshop = self._new_workshop()
        if isinstance(command, Retry):
            self._interrupt()
        if self._cancel.is_set():
            self._take_ticket()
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
            self._workshop.settle()
        self._account(event.spent)
        while self._meter.askings:
            event.askings.append(self._meter.askings.pop(0))
        return event

    def abort(self) -> None:
        """End the running command and refuse further ones. Safe from any thread."""
        self._aborted = True
        self._interrupt()

    def close(self) -> None:
        self.abort()
        self._workshop.close()

    def _account(self, spent: Usage) -> None:
        now, lab_runs = time.monotonic(), self._meter.lab_runs
        spent.seconds, self._clock = now - self._clock, now
        spent.model_tokens = self._meter.spent - self._state.goal.usage.model_tokens
        while self._meter.bills:
            name, read, written = self._meter.bills.pop()
            model = provider_and_name(self._spec.models, name)
            spent.input_tokens[model] += read
            spent.output_tokens[model] += written
        spent.sandbox_runs += lab_runs - self._lab_runs_counted
        self._lab_runs_counted = lab_runs

    def _new_workshop(self) -> Workshop:
        return Workshop(
            self._state, self._api_keys, self._records, self._crew, self._meter, lambda: self._ticket
        )

    def _take_ticket(self) -> None:
        self._ticket = uuid.uuid4().hex
        self._cancel = Flag()
        self._trials = Trials(self._crew.pool, self._ticket, lambda *claim: self._workshop.prepare(*claim))

    def _interrupt(self) -> None:
        ticket = self._ticket
        self._cancel.set()
        self._crew.release(ticket)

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
                batch = self._workshop.searches.advance(command, self._trials, self._cancel)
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
            workspace=self._workshop.workspace,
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
            baseline = self._crew.judge.take_baseline(self._ticket, request)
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
                description, baseline, self._workshop.tree.files
            )
        # Only a model can make use of what is recalled.
        if self._spec.models.endpoints and not self._state.baseline and not self._state.experiment:
            taken.recalled = self._episodes.recall(self._state, baseline, self._cancel)
        return Event(baseline_taken=taken, spent=Usage(sandbox_runs=baseline.sandbox_runs))

    def _draft_tests(self) -> Event:
        with blamed_on(AGENT):
            candidate = self._workshop.drafter.attempt(self._cancel)
        if candidate is None:
            return Event(drafted=stored.Drafted())
        changes = changes_from(candidate, self._workshop.tree)
        snapshot = self._records.snapshot_with(self._workshop.tree.snapshot, changes.after)
        draft = stored.Draft(changes=self._records.keep(changes), snapshot=snapshot)
        return Event(drafted=stored.Drafted(draft=draft))

    def _survey(self) -> Event:
        with self._crew.pool.borrow(self._ticket) as worker, metrics.SANDBOX_SECONDS.timing("survey"):
            survey = worker.survey(self._ticket, self._workshop.workspace, self._workshop.baseline)
        problem = replace(self._workshop.problem, survey=survey)
        policy = self._crew.advisor.advise(self._state, problem)
        surveyed = stored.Surveyed(survey=self._records.keep(survey), policy=policy)
        # Code that is nested too deeply to be ranked can still be repaired by a model.
        with suppress(RecursionError):
            for suspect in locate(problem)[:SUSPECTS_KEPT]:
                surveyed.suspects.add(path=suspect.path, line=suspect.line)
        return Event(surveyed=surveyed, spent=Usage(sandbox_runs=survey.runs))

    def _compare(self) -> Event:
        workshop, state = self._workshop, self._state
        request = CompareRequest(
            workspace=workshop.workspace, protect=self._spec.protect, baseline=workshop.baseline
        )
        request.rivals.extend(
            Rival(
                changes=workshop.changes_of(each),
                blind=each.blind,
                likelihood=each.likelihood,
                summary=each.summary,
            )
            for each in (*state.contenders, *[state.best] * state.HasField("best"))
        )
        with metrics.SANDBOX_SECONDS.timing("comparison"):
            comparison = self._crew.judge.compare(self._ticket, request)
        return Event(
            compared=stored.Compared(comparison=comparison), spent=Usage(sandbox_runs=comparison.sandbox_runs)
        )

    def _evaluate(self, evaluate: Evaluate) -> Event:
        contender = evaluate.contender
        request = EvaluateRequest(
            protect=self._spec.protect,
            targets=self._spec.targets,
            allow=self._spec.allow,
            proposed=contender.proposer != SUBMITTED,
            blind=contender.blind,
            doubts=contender.doubts,
        )
        if evaluate.final:
            # Against the user's own snapshot and tests, whatever the model drafted.
            request.workspace.CopyFrom(self._spec.workspace)
            if self._state.baseline:
                request.baseline.CopyFrom(self._records.load(Baseline, self._state.baseline))
            request.changes.CopyFrom(self._records.load(Changes, contender.changes))
            request.hidden_tests = self._spec.hidden_tests
        else:
            request.workspace.CopyFrom(self._workshop.workspace)
            request.baseline.CopyFrom(self._workshop.baseline)
            request.changes.CopyFrom(self._workshop.changes_of(contender))
        if request.proposed and self._is_beside_the_goal(request):
            request.unmet_request = f'"{textwrap.shorten(self._spec.description, 120, placeholder="…")}"'
        with metrics.SANDBOX_SECONDS.timing("verdict"):
            verdict = self._crew.judge.evaluate(self._ticket, request)
        # What the hidden tests said must never reach a proposer.
        if verdict.status == Status.STATUS_REJECTED and not evaluate.final:
            self._workshop.searches.refused(contender, verdict.reasons)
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
            self._spec.description, request.baseline, self._workshop.tree.files, patched
        )

    def _opine(self) -> Event:
        state, text = self._state, ""
        # The result stands without an opinion.
        with suppress(ProposerFailed), blamed_on(AGENT):
            model = self._workshop.model_for(AGENT)
            patch = self._workshop.masked.mask_output(state.final.patch)
            text = opinion(model, self._spec.description, patch, state.best_verdict.reasons, self._cancel)
        return Event(opined=stored.Opined(opinion=text))
