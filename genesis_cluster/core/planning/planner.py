"""Keeps the queue of goals, and gives each a thread when its turn comes."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from threading import Condition

from genesis_cluster.base.enums import enum_name
from genesis_cluster.base.telemetry import metrics, traces
from genesis_cluster.core.models.choice import key_names
from genesis_cluster.core.planning import history, patience
from genesis_cluster.core.planning.admission import admit, check_id, check_workspace, queue_full
from genesis_cluster.core.planning.episodes import Episodes
from genesis_cluster.core.planning.faults import as_genesis_errors
from genesis_cluster.core.planning.goal_queue import GoalQueue
from genesis_cluster.core.planning.goal_run import GoalRun
from genesis_cluster.core.planning.kinds import GoalKind, kind_of
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Services
from genesis_cluster.errors import GenesisError, InputError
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
from genesis_cluster.v1.workspace_pb2 import Changes

log = logging.getLogger(__name__)

# A blob is stored a little before the goal or the checkpoint that refers to it.
UPLOAD_GRACE_SECONDS = 3600
CLIENT_POLL_SECONDS = 0.1
MOST_AT_PEERS = 8


class Planner:
    def __init__(
        self,
        records: Records,
        services: Services,
        max_running: int,
        max_queue: int = 1000,
        verdict_places: Callable[[], int] | None = None,
    ) -> None:
        """Without `verdict_places`, as many verdicts run at once as searches."""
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
        self._judging = GoalQueue("verify", verdict_places or places)
        # Two instances that lend to each other would otherwise fill their places with goals that only wait.
        self._borrowing = GoalQueue("borrow", lambda: MOST_AT_PEERS)
        self._closed = False
        self._stalled: dict[str, GenesisError] = {}
        """Why a goal's state could not be stored. It goes on once a watcher has been told."""
        self._heard_of: set[str] = set()
        """The goals that were due to memory or learning at the last look."""
        # A client's goal is read again after its claim is found gone, since it may have ended in between.
        ids = [
            state.goal.id for state in records.goals.newest_first() if state.goal.state != State.STATE_DONE
        ]
        unclaimed = [records.goals.find(goal_id) for goal_id in ids if goal_id not in records.claims]
        states = [state for state in unclaimed if state.goal.state != State.STATE_DONE]
        self._unfinished = {state.goal.id: self._new_run(state) for state in reversed(states)}
        # A planner that was killed may have left work running.
        services.release_all()
        for run in list(self._unfinished.values()):
            if run.state.goal.state != State.STATE_WAITING:
                self._enqueue(run)
        self.follow_clients()
        patience.in_background(None, "tools", self.resume_decided)

    def missing_blobs(self, digests: Sequence[str]) -> list[str]:
        return self.records.blobs.missing(digests)

    def put_blobs(self, contents: Sequence[bytes]) -> None:
        self.records.blobs.put(contents)

    def revise_snapshot(self, request: ReviseSnapshotRequest) -> str:
        return self.records.revise(request)

    def submit(self, goal_id: str, spec: GoalSpec, api_keys: Mapping[str, str]) -> Goal:
        check_id(goal_id)
        if spec.agents:
            raise InputError("bad_request", "a node starts no external agent\nUse `genesis solve --agent`.")
        return self.take_on(admit(goal_id, spec, self.records), api_keys)

    def take_on(self, state: GoalState, api_keys: Mapping[str, str]) -> Goal:
        """Queue a goal that has been admitted."""
        with self._changed:
            if earlier := self.records.goals.get(state.goal.id):
                return earlier.goal
            if len(self._unfinished) >= self._max_queue:
                metrics.REFUSED.note()
                raise queue_full(self._max_queue)
            if kind_of(state) is GoalKind.SOLVE and not self._services.pool.workers:
                state.goal.activity = "queued, for want of a sandbox worker; see `ray status` and node.log"
            self.records.goals.add(state)
            run = self._unfinished[state.goal.id] = self._new_run(state)
            run.api_keys.update(api_keys)
            self._enqueue(run)
        return state.goal

    def wait(self, goal_id: str, seen: int, seconds: float) -> tuple[int, Goal]:
        """The goal and its version, as soon as that is past `seen`, or after `seconds`."""
        with self._changed:
            state, run = self._find(goal_id)
            if run is not None:
                goal_id = state.goal.id
                self._changed.wait_for(lambda: run.state.version > seen or goal_id in self._stalled, seconds)
                if error := self._stalled.pop(goal_id, None):
                    self._enqueue(run)
                    raise error
                state = run.state
            elif state.goal.state != State.STATE_DONE and state.version <= seen:
                # A client is running it.
                self._changed.wait(min(seconds, CLIENT_POLL_SECONDS))
        if state.goal.state == State.STATE_DONE and kind_of(state) is GoalKind.SOLVE and not state.experiment:
            # The next command should find what was learned. A verdict is reported at once.
            self._episodes.settle()
        return state.version, state.goal

    def cancel(self, goal_id: str) -> Goal:
        with self._changed:
            state, run = self._find(goal_id)
        if state.goal.state == State.STATE_DONE:
            return state.goal
        # A client that is running it finds the event in the store, and stops.
        run = run or GoalRun(state, self.records, self._services)
        run.cancel()
        self._withdraw_calls(run.state)
        return run.state.goal

    def supply_keys(self, goal_id: str, api_keys: Mapping[str, str]) -> Goal:
        with self._changed:
            state, run = self._find(goal_id)
            if run is None or not state.goal.missing_keys:
                return state.goal
            if lacking := [name for name in state.goal.missing_keys if not api_keys.get(name)]:
                raise InputError(
                    "missing_key", f"the goal also needs {', '.join(lacking)}\nSupply them together."
                )
            run.api_keys.update(api_keys)
            run.record(Event(keys_supplied=stored.KeysSupplied()))
            self._enqueue(run)
            return run.state.goal

    def follow_clients(self) -> None:
        """Take over the goals of clients that have died, and pass on what others have finished."""
        with self._changed:
            # Nobody here watches a peer's goal, so one that has stalled is not left to wait for that.
            for goal_id, run in list(self._unfinished.items()):
                if run.state.borrower and goal_id in self._stalled:
                    del self._stalled[goal_id]
                    self._enqueue(run)
        for claim in filter(None, map(self.records.claims.take, self.records.claims.names())):
            with self._changed:
                claim.remove()
                if (state := self.records.goals.get(claim.name)) and state.goal.state != State.STATE_DONE:
                    run = self._unfinished[claim.name] = self._new_run(state)
                    self._enqueue(run)
        due = self.records.goals.ids_due()
        news, self._heard_of = due - self._heard_of, due
        for state in map(self.records.goals.find, news):
            if state.HasField("repository"):
                _report_end(state)
        if news:
            self._episodes.write_due()

    def resume_decided(self) -> None:
        """Take up the goals whose call of a tool the user has approved or denied."""
        with self._changed:
            runs = self._unfinished.values()
            awaiting = {run.state.awaited.action: run for run in runs if run.state.HasField("awaited")}
        if not awaiting:
            return
        actions, tools = list(awaiting), self._services.tools
        waiting = patience.answer_or(
            actions, "tools", lambda: tools.still_waiting(actions), patience.PATIENCE_SECONDS
        )
        with self._changed:
            for action, run in awaiting.items():
                if action not in waiting and run.state.awaited.action == action:
                    run.record(Event(decided=stored.Decided()))
                    self._enqueue(run)

    def run_command(self, lease_id: str, request: RunRequest) -> RunResponse:
        check_workspace(request.workspace, self.records)
        return self._services.run(lease_id, request, Candidate())

    def release(self, lease_id: str) -> None:
        self._services.release(lease_id)

    def depths(self) -> dict[str, int]:
        """Unfinished goals, by state."""
        with self._changed:
            counts = Counter(enum_name(State, run.state.goal.state) for run in self._unfinished.values())
        return {name: counts[name] for name in metrics.QUEUE.values}

    def demand(self) -> int:
        """How many goals have a use for workers."""
        with self._changed:
            states = (run.state for run in self._unfinished.values())
            return sum(
                state.goal.state != State.STATE_WAITING and not state.HasField("final") for state in states
            )

    def demand_for_evaluators(self) -> int:
        with self._changed:
            states = (run.state for run in self._unfinished.values())
            return sum(
                state.goal.state != State.STATE_WAITING and not state.spec.HasField("on_peer")
                for state in states
            )

    def fill_places(self) -> None:
        """After the pool has grown."""
        for queue in (self._searching, self._judging):
            queue.fill()

    def get(self, goal_id: str) -> Goal:
        return self.records.goals.find(goal_id).goal

    def spec_of(self, goal_id: str) -> GoalSpec:
        return self.records.goals.find(goal_id).spec

    def page(self, request: ListGoalsRequest) -> ListGoalsResponse:
        return history.list_goals(self.records, request)

    def changes(self, goal_id: str) -> Changes:
        return history.changes_of(self.records, goal_id)

    def note_use(self, goal_id: str, undone: bool) -> str:
        self.follow_clients()
        self._episodes.settle()
        state, advisor = self.records.goals.find(goal_id), self._services.advisor
        return patience.answer_or(
            "", "learning", lambda: advisor.note_use(state, undone), patience.PATIENCE_SECONDS
        )

    def journal(self, goal_id: str) -> GetJournalResponse:
        return history.journal_of(self.records, goal_id)

    def busy(self) -> bool:
        with self._changed:
            return any(run.state.goal.state != State.STATE_WAITING for run in self._unfinished.values())

    def tidy(self) -> None:
        """Collect what no goal needs."""
        self.records.collect_garbage(spare_seconds=UPLOAD_GRACE_SECONDS)
        self._services.evaluator.release_unused_tests(self.records.hidden_tests_in_use())
        self._episodes.write_due()
        self.resume_decided()

    def close(self) -> None:
        """Stop, leaving unfinished goals at their checkpoints."""
        with self._changed:
            self._closed = True
            runs = list(self._unfinished.values())
        for run in runs:
            run.stop()
        for queue in (self._searching, self._judging, self._borrowing):
            queue.close()
        self._episodes.settle()

    def _new_run(self, state: GoalState) -> GoalRun:
        return GoalRun(state, self.records, self._services, self._note_checkpoint, self._changed)

    def _enqueue(self, run: GoalRun) -> None:
        if not self._closed:
            queue = self._judging if run.state.HasField("final") else self._searching
            queue = self._borrowing if run.state.spec.HasField("on_peer") else queue
            queue.add(run.state.spec.project, lambda: self._drive(run))

    def _find(self, goal_id: str) -> tuple[GoalState, GoalRun | None]:
        state = self.records.goals.find(goal_id)
        return state, self._unfinished.get(state.goal.id)

    def _note_checkpoint(self, state: GoalState) -> None:
        if state.goal.state == State.STATE_DONE:
            del self._unfinished[state.goal.id]
            self._heard_of.add(state.goal.id)
            _report_end(state)
            self._episodes.write_due()
        self._changed.notify_all()

    def _drive(self, run: GoalRun) -> None:
        goal_id = run.state.goal.id
        try:
            with traces.span("goal", run.state.traceparent, goal=goal_id), as_genesis_errors():
                self._proceed(run)
        except GenesisError as error:
            log.error("goal %s is stalled: %s", goal_id, error)
            with self._changed:
                self._stalled[goal_id] = error
                self._changed.notify_all()

    def _proceed(self, run: GoalRun) -> None:
        if missing := [name for name in key_names(run.state.spec.models) if not run.api_keys.get(name)]:
            run.record(Event(keys_missing=stored.KeysMissing(names=missing)))
            return
        run.proceed()
        if run.ended:
            self._withdraw_calls(run.state)
        elif run.state.HasField("awaited"):
            # The user may have decided before the goal came to wait.
            self.resume_decided()

    def _withdraw_calls(self, ended: GoalState) -> None:
        if ended.spec.models.endpoints and ended.spec.faculties.tools:
            patience.answer_or(None, "tools", self._services.tools.withdraw_calls, patience.PATIENCE_SECONDS)


def _report_end(state: GoalState) -> None:
    goal, status = state.goal, enum_name(Status, state.goal.status)
    metrics.GOALS.note(label=status)
    metrics.GOAL_SECONDS.note(goal.usage.seconds)
    with traces.within(state.traceparent):
        log.info("goal %s ended: %s", goal.id, status)
