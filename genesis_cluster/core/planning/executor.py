"""Carries out one goal's commands within its time, and turns whatever happens into an event."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from threading import TIMEOUT_MAX, Timer
from typing import Protocol

from genesis_cluster.base.telemetry import traces
from genesis_cluster.core.planning.commands import (
    AnyWork,
    AskPeer,
    Command,
    Compare,
    CompareAttempts,
    Delegate,
    Evaluate,
    Retry,
    Work,
)
from genesis_cluster.core.planning.faults import INTERRUPTED_ELSEWHERE, ProposerFailed, as_genesis_errors
from genesis_cluster.core.planning.kinds import GoalKind, kind_of
from genesis_cluster.core.planning.lease import Lease
from genesis_cluster.core.planning.no_faculties import NoAdvisor, NoMemory, NoTools
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Services
from genesis_cluster.core.planning.token_budget import TokensSpent
from genesis_cluster.core.planning.verifying import Verifying
from genesis_cluster.errors import GenesisError, Interrupted
from genesis_cluster.stored import goal_pb2 as stored
from genesis_cluster.stored.goal_pb2 import Event, GoalState


class Steps(Protocol):
    """The work of one kind of goal."""

    def perform(self, work: Work, state: GoalState) -> Event: ...

    def account(self, event: Event, state: GoalState) -> None:
        """Add to the event what has been spent since the last one, whether or not the work succeeded."""

    def close(self) -> None: ...


class Executor:
    def __init__(
        self, state: GoalState, api_keys: Mapping[str, str], records: Records, services: Services
    ) -> None:
        self._on_peer = state.spec.HasField("on_peer")
        # A peer's goal must reach none of the faculties, and a goal that a peer searches for needs none.
        if state.borrower or self._on_peer:
            services = replace(services, memory=NoMemory(), advisor=NoAdvisor(), tools=NoTools())
        self._records, self._lenders = records, services.lenders
        self._lease = Lease(services)
        self._steps: Steps
        if kind_of(state) is GoalKind.VERIFY:
            self._steps = Verifying(records, services.evaluator, self._lease)
        else:
            # Here, so that `verify` loads no proposer and no model code.
            from genesis_cluster.core.planning.solving import Solving

            self._steps = Solving(state, api_keys, records, services, self._lease)
        self._clock = time.monotonic()
        self._aborted = False

    def execute(self, command: Command, state: GoalState) -> Event:
        work, delay = (command.work, command.delay) if isinstance(command, Retry) else (command, 0)
        if isinstance(command, Retry):
            self._lease.release()
        if self._lease.cancel.is_set():
            self._lease.renew()
        # A patch that was found in time gets its verdict; the sandbox's own limits bound that.
        # External agents are ended on time by `delegating.py`, which keeps what they had written.
        # A peer keeps the time of its own search.
        unhurried = self._on_peer or isinstance(work, Compare | CompareAttempts | Delegate | Evaluate)
        left = math.inf if unhurried else state.spec.budget.max_seconds - state.goal.usage.seconds
        if left <= 0 or self._aborted:
            event = Event(out_of_time=stored.OutOfTime())
        else:
            with self._interrupted_after(left):
                event = self._attempt(work, state, delay)
        self._steps.account(event, state)
        now = time.monotonic()
        event.spent.seconds, self._clock = now - self._clock, now
        return event

    def abort(self) -> None:
        """End the running command and refuse further ones. Safe from any thread."""
        self._aborted = True
        self._lease.release()

    def close(self) -> None:
        self.abort()
        self._steps.close()

    @contextmanager
    def _interrupted_after(self, seconds: float) -> Iterator[None]:
        alarm = Timer(seconds, self._lease.release)
        if seconds < TIMEOUT_MAX:
            alarm.start()
        try:
            yield
        finally:
            alarm.cancel()

    def _attempt(self, work: AnyWork, state: GoalState, delay: float) -> Event:
        try:
            with traces.span(type(work).__name__), as_genesis_errors():
                if self._lease.cancel.wait(delay):
                    raise Interrupted
                if isinstance(work, AskPeer):
                    from genesis_cluster.core.planning.borrowing import ask_peer

                    return ask_peer(state, self._lenders, self._records, self._lease)
                return self._steps.perform(work, state)
        except ProposerFailed as failure:
            return self._failure(failure.error, failure.proposer)
        except GenesisError as error:
            return self._failure(error)
        except Interrupted:
            return self._failure(INTERRUPTED_ELSEWHERE)

    def _failure(self, error: GenesisError | TokensSpent, proposer: str = "") -> Event:
        if self._lease.cancel.is_set():
            return Event(out_of_time=stored.OutOfTime())
        if isinstance(error, TokensSpent):
            return Event(out_of_tokens=stored.OutOfTokens(proposer=proposer))
        return Event(faulted=stored.Faulted(fault=error.to_fault(), proposer=proposer))
