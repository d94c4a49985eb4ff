"""Drives one goal: store each event with the state that it leads to, then carry out the next command.

This needs no queue, no thread and no node:

    state = run_goal(admit(goal_id, spec, records), records, Services(evaluator, Pool()))
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from threading import RLock

from genesis_cluster.core.planning.commands import Command
from genesis_cluster.core.planning.executor import Executor
from genesis_cluster.core.planning.machine import step
from genesis_cluster.core.planning.records import Records, shield
from genesis_cluster.core.planning.services import Services
from genesis_cluster.errors import GenesisError
from genesis_cluster.stored.goal_pb2 import Cancelled, Event, GoalState, Started
from genesis_cluster.v1.goal_pb2 import State

OnCheckpoint = Callable[[GoalState], None]


class GoalRun:
    """A stored goal that has not ended. One thread calls `proceed`; any may call the other methods."""

    def __init__(
        self,
        state: GoalState,
        records: Records,
        services: Services,
        on_checkpoint: OnCheckpoint = lambda state: None,
        lock: AbstractContextManager[object] | None = None,
    ) -> None:
        """`lock` is held from an event until `on_checkpoint` has heard of it."""
        self.state = state
        self.api_keys: dict[str, str] = {}
        """Never stored."""
        self._records = records
        self._services = services
        self._on_checkpoint = on_checkpoint
        self._lock = lock or RLock()
        self._executor: Executor | None = None
        self._stopped = False

    @property
    def ended(self) -> bool:
        return self.state.goal.state == State.STATE_DONE

    def proceed(self) -> None:
        """Until the goal ends, waits for the user, or is stopped. Raises if a checkpoint cannot be stored."""
        self._executor = executor = Executor(self.state, self.api_keys, self._records, self._services)
        try:
            command = self.record(Event(started=Started()))
            while command:
                command = self.record(executor.execute(command, self.state))
        finally:
            executor.close()
        if self.ended:
            self._release_hidden_tests()

    def record(self, event: Event) -> Command | None:
        """Checkpoint the event, and say what is to be done next."""
        with self._lock:
            if self._stopped or self.ended:
                return None
            event.time.GetCurrentTime()
            shield(event)
            state, command = step(self.state, event)
            if not self._records.goals.checkpoint(event, state):
                # One process may cancel a goal that another is running.
                self.state = self._records.goals.find(state.goal.id)
                self._on_checkpoint(self.state)
                return self.record(event)
            self.state = state
            self._on_checkpoint(state)
            return command

    def cancel(self) -> None:
        self.record(Event(cancelled=Cancelled()))
        self.stop()
        if self.ended:
            self._release_hidden_tests()

    def stop(self) -> None:
        """Interrupt the work, and leave the goal at its checkpoint."""
        with self._lock:
            self._stopped = True
        if self._executor:
            self._executor.abort()

    def _release_hidden_tests(self) -> None:
        if handle := self.state.spec.hidden_tests:
            # If this fails, the planner's `tidy` releases them later.
            with suppress(GenesisError):
                self._services.evaluator.release_tests(handle)


def run_goal(
    state: GoalState,
    records: Records,
    services: Services,
    on_checkpoint: OnCheckpoint = lambda state: None,
    api_keys: Mapping[str, str] = {},
) -> GoalState:
    """Store a goal that has just been admitted, and drive it in this thread. Ctrl-C cancels it."""
    records.goals.add(state)
    run = GoalRun(state, records, services, on_checkpoint)
    run.api_keys.update(api_keys)
    try:
        run.proceed()
    except KeyboardInterrupt:
        run.cancel()
        raise
    return run.state
