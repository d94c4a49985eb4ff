"""Keeps the queue of goals, and drives each running one: checkpoint, then act."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Condition

from genesis_cluster.base.enums import enum_name
from genesis_cluster.base.telemetry import metrics, traces
from genesis_cluster.core.models.choice import key_names
from genesis_cluster.core.planning import history
from genesis_cluster.core.planning.admission import admit, check_id, check_workspace
from genesis_cluster.core.planning.commands import Command
from genesis_cluster.core.planning.episodes import Episodes
from genesis_cluster.core.planning.executor import Executor
from genesis_cluster.core.planning.faults import as_genesis_errors
from genesis_cluster.core.planning.goal_queue import GoalQueue
from genesis_cluster.core.planning.machine import step
from genesis_cluster.core.planning.records import Records, shield
from genesis_cluster.core.planning.services import Services
from genesis_cluster.errors import EnvironmentFault, GenesisError, InputError
from genesis_cluster.internal.search_pb2 import Candidate
from genesis_cluster.stored import goal_pb2 as stored
from genesis_cluster.stored.goal_pb2 import Event, GoalState
from genesis_cluster.v1.goal_pb2 import Goal, GoalSpec, State, Status
from genesis_cluster.v1.planner_pb2 import (
    GetJournalResponse,
    ListGoalsRequest,
    ListGoalsResponse,
    ReviseSnapshotRequest,
)
from genesis_cluster.v1.sandbox_pb2 import RunRequest, RunResponse
from genesis_cluster.v1.trust_pb2 import Action
from genesis_cluster.v1.workspace_pb2 import Changes

log = logging.getLogger(__name__)

# A blob is stored a little before the goal or the checkpoint that refers to it.
UPLOAD_GRACE_SECONDS = 3600
UNUSED_SERVER_SECONDS = 600


@dataclass
class _Unfinished:
    state: GoalState
    api_keys: dict[str, str] = field(default_factory=dict)
    executor: Executor | None = None
    stalled: GenesisError | None = None
    """Why its state could not be stored. It goes on once a watcher has been told."""


class Planner:
    def __init__(self, records: Records, services: Services, max_running: int, max_queue: int = 1000) -> None:
        self.records = records
        self._services = services
        self._episodes = Episodes(records, services.memory, services.advisor)
        self._changed = Condition()
        self._max_queue = max_queue

        def places() -> int:
            return min(max_running, max(2, len(services.pool.workers)))

        # Without a worker a search would only use up its time. A verdict needs none, and takes seconds, so it
        # does not wait behind searches.
        self._searching = GoalQueue("solve", lambda: places() if services.pool.workers else 0)
        self._judging = GoalQueue("verify", places)
        self._closed = False
        states = [state for state in records.goals.newest_first() if state.goal.state != State.STATE_DONE]
        self._unfinished = {state.goal.id: _Unfinished(state) for state in reversed(states)}
        # A planner that was killed may have left work running.
        services.release_all()
        self._episodes.write_due()
        for entry in list(self._unfinished.values()):
            if entry.state.goal.state != State.STATE_WAITING:
                self._enqueue(entry)
        if services.toolset:
            services.toolset.gate.on_decision.append(self._follow_gate)
            self._follow_gate()

    def missing_blobs(self, digests: Sequence[str]) -> list[str]:
        return self.records.blobs.missing(digests)

    def put_blobs(self, contents: Sequence[bytes]) -> None:
        self.records.blobs.put(contents)

    def revise_snapshot(self, request: ReviseSnapshotRequest) -> str:
        return self.records.revise(request)

    def submit(self, goal_id: str, spec: GoalSpec, api_keys: Mapping[str, str]) -> Goal:
        check_id(goal_id)
        return self.take_on(admit(goal_id, spec, self.records), api_keys)

    def take_on(self, state: GoalState, api_keys: Mapping[str, str]) -> Goal:
        """Queue a goal that has been admitted."""
        with self._changed:
            if earlier := self.records.goals.get(state.goal.id):
                return earlier.goal
            if len(self._unfinished) >= self._max_queue:
                metrics.REFUSED.note()
                raise EnvironmentFault(
                    "queue_full",
                    f"{self._max_queue:,} goals have not ended yet\nTry again later, or raise max_queue.",
                )
            if not (self._services.pool.workers or state.HasField("final")):
                state.goal.activity = "queued, for want of a sandbox worker; see `ray status` and node.log"
            self.records.goals.add(state)
            entry = self._unfinished[state.goal.id] = _Unfinished(state, dict(api_keys))
            self._enqueue(entry)
        return state.goal

    def wait(self, goal_id: str, seen: int, seconds: float) -> tuple[int, Goal]:
        """The goal and its version, as soon as that is past `seen`, or after `seconds`."""
        with self._changed:
            state, entry = self._find(goal_id)
            if entry is not None:
                self._changed.wait_for(lambda: entry.state.version > seen or entry.stalled, seconds)
                if error := entry.stalled:
                    entry.stalled = None
                    self._enqueue(entry)
                    raise error
                state = entry.state
        if state.goal.state == State.STATE_DONE:
            # Whoever hears of the end can find the episode.
            self._episodes.settle()
        return state.version, state.goal

    def cancel(self, goal_id: str) -> Goal:
        with self._changed:
            state, entry = self._find(goal_id)
            if entry is None:
                return state.goal
            self._advance(entry, Event(cancelled=stored.Cancelled()))
        self._clear_up(entry)
        return entry.state.goal

    def supply_keys(self, goal_id: str, api_keys: Mapping[str, str]) -> Goal:
        with self._changed:
            state, entry = self._find(goal_id)
            if entry is None or not state.goal.missing_keys:
                return state.goal
            if lacking := [name for name in state.goal.missing_keys if not api_keys.get(name)]:
                raise InputError(
                    "missing_key", f"the goal also needs {', '.join(lacking)}\nSupply them together."
                )
            entry.api_keys.update(api_keys)
            self._advance(entry, Event(keys_supplied=stored.KeysSupplied()))
            self._enqueue(entry)
            return entry.state.goal

    def run_command(self, lease_id: str, request: RunRequest) -> RunResponse:
        check_workspace(request.workspace, self.records)
        with self._services.pool.borrow(lease_id) as worker:
            return worker.run(lease_id, request, Candidate())

    def release(self, lease_id: str) -> None:
        self._services.release(lease_id)

    def depths(self) -> dict[str, int]:
        """Unfinished goals, by state."""
        with self._changed:
            counts = Counter(enum_name(State, entry.state.goal.state) for entry in self._unfinished.values())
        return {name: counts[name] for name in metrics.QUEUE.values}

    def demand(self) -> int:
        """How many goals have a use for workers."""
        with self._changed:
            states = (entry.state for entry in self._unfinished.values())
            return sum(
                state.goal.state != State.STATE_WAITING and not state.HasField("final") for state in states
            )

    def fill_places(self) -> None:
        """After the pool has grown."""
        for turns in (self._searching, self._judging):
            turns.fill()

    def get(self, goal_id: str) -> Goal:
        return self.records.goals.find(goal_id).goal

    def page(self, request: ListGoalsRequest) -> ListGoalsResponse:
        return history.list_goals(self.records, request)

    def changes(self, goal_id: str) -> Changes:
        return history.changes_of(self.records, goal_id)

    def note_use(self, goal_id: str, undone: bool) -> str:
        self._episodes.settle()
        return self._services.advisor.note_use(self.records.goals.find(goal_id), undone)

    def journal(self, goal_id: str) -> GetJournalResponse:
        return history.journal_of(self.records, goal_id)

    def busy(self) -> bool:
        with self._changed:
            return any(entry.state.goal.state != State.STATE_WAITING for entry in self._unfinished.values())

    def tidy(self) -> None:
        """Collect what no goal needs."""
        self.records.collect_garbage(spare_seconds=UPLOAD_GRACE_SECONDS)
        with self._changed:
            in_use = [entry.state.spec.hidden_tests for entry in self._unfinished.values()]
        self._services.evaluator.release_unused_tests(in_use)
        if self._services.toolset:
            self._follow_gate()
            self._services.toolset.server_tools.close(unused_for=UNUSED_SERVER_SECONDS)

    def close(self) -> None:
        """Stop, leaving unfinished goals at their checkpoints."""
        with self._changed:
            self._closed = True
            executors = [entry.executor for entry in self._unfinished.values() if entry.executor]
        for executor in executors:
            executor.abort()
        for turns in (self._searching, self._judging):
            turns.close()
        self._episodes.close()
        if self._services.toolset:
            self._services.toolset.server_tools.close()

    def _follow_gate(self, decided: Action | None = None) -> None:
        """Take up the goals whose call waits no longer, and withdraw the calls of those that have ended."""
        if not (toolset := self._services.toolset):
            return
        with self._changed:
            if self._closed:
                return
            for entry in list(self._unfinished.values()):
                if (action := entry.state.awaited.action) and not toolset.gated_calls.is_waiting(action):
                    self._advance(entry, Event(decided=stored.Decided()))
                    self._enqueue(entry)
            toolset.withdraw(lambda goal_id: goal_id not in self._unfinished)

    def _enqueue(self, entry: _Unfinished) -> None:
        turns = self._judging if entry.state.HasField("final") else self._searching
        turns.add(entry.state.spec.project, lambda: self._drive(entry))

    def _find(self, goal_id: str) -> tuple[GoalState, _Unfinished | None]:
        state = self.records.goals.find(goal_id)
        return state, self._unfinished.get(state.goal.id)

    def _advance(self, entry: _Unfinished, event: Event) -> list[Command]:
        with self._changed:
            if self._closed or entry.state.goal.state == State.STATE_DONE:
                return []
            event.time.GetCurrentTime()
            shield(event)
            state, commands = step(entry.state, event)
            self.records.goals.checkpoint(event, state)
            entry.state = state
            if state.goal.state == State.STATE_DONE:
                del self._unfinished[state.goal.id]
                _report_end(state)
                self._episodes.write_due()
            self._changed.notify_all()
            return commands

    def _drive(self, entry: _Unfinished) -> None:
        try:
            with traces.span("goal", entry.state.traceparent, goal=entry.state.goal.id), as_genesis_errors():
                self._run(entry)
        except GenesisError as error:
            log.error("goal %s is stalled: %s", entry.state.goal.id, error)
            with self._changed:
                entry.stalled = error
                self._changed.notify_all()

    def _run(self, entry: _Unfinished) -> None:
        if missing := [name for name in key_names(entry.state.spec.models) if not entry.api_keys.get(name)]:
            self._advance(entry, Event(keys_missing=stored.KeysMissing(names=missing)))
            return
        self._episodes.wake()
        executor = Executor(entry.state, entry.api_keys, self.records, self._services, self._episodes)
        entry.executor = executor
        try:
            commands = self._advance(entry, Event(started=stored.Started()))
            while commands:
                commands += self._advance(entry, executor.execute(commands.pop(0), entry.state))
        finally:
            executor.close()
        if entry.state.goal.state == State.STATE_DONE:
            self._clear_up(entry)
        elif entry.state.HasField("awaited"):
            # The user may have decided before the goal came to wait.
            self._follow_gate()

    def _clear_up(self, entry: _Unfinished) -> None:
        if entry.executor:
            entry.executor.abort()
        if entry.state.spec.models.endpoints:
            self._follow_gate()
        if handle := entry.state.spec.hidden_tests:
            # If this fails, `tidy` releases them later.
            with suppress(GenesisError):
                self._services.evaluator.release_tests(handle)


def _report_end(state: GoalState) -> None:
    goal, status = state.goal, enum_name(Status, state.goal.status)
    metrics.GOALS.note(label=status)
    metrics.GOAL_SECONDS.note(goal.usage.seconds)
    with traces.within(state.traceparent):
        log.info("goal %s ended: %s", goal.id, status)
