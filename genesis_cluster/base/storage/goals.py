"""Goals' checkpoints and their journals."""

from collections.abc import Callable, Iterator

from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.table import Table
from genesis_cluster.stored.goal_pb2 import BaselineTaken, Event, GoalState
from genesis_cluster.v1.goal_pb2 import Goal, State


class GoalStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._states = Table(database, "goals", GoalState)
        self._journal = Table(database, "journal", Event)
        self._by_age = database.table("goals-by-age")
        self._episodes_due = database.table("episodes-due")
        self._uses_due = database.table("uses-due")
        self._forgotten: dict[str, list[Callable[[str], str]]] = {}
        """For each unfinished goal, what to take out of the recalled text that its planner still holds."""

    def add(self, state: GoalState) -> None:
        with self._database.write() as transaction:
            self._states.put(state.goal.id, state, transaction)
            transaction.put(position(state).encode(), state.goal.id.encode(), db=self._by_age)

    def checkpoint(self, event: Event, state: GoalState) -> bool:
        """Store an event and the state it led to, both or neither. False if another process was first."""
        with self._database.write() as transaction:
            if self._journal.has(_journal_key(state.goal.id, state.version), transaction):
                return False
            for without_forgotten in self._forgotten.get(state.goal.id, ()):
                _remove_from(state.goal, without_forgotten)
                _remove_from(event.baseline_taken, without_forgotten)
            self._journal.put(_journal_key(state.goal.id, state.version), event, transaction)
            self._states.put(state.goal.id, state, transaction)
            if state.goal.state == State.STATE_DONE and not state.experiment:
                transaction.put(state.goal.id.encode(), b"", db=self._episodes_due)
        return True

    def has_moved_on(self, state: GoalState) -> bool:
        """Whether there is a later checkpoint than this one."""
        return self._journal.has(_journal_key(state.goal.id, state.version + 1))

    def remove_recalled(self, without_forgotten: Callable[[str], str]) -> None:
        """Pass what each goal recalled from memory through this, in checkpoints and journals."""
        with self._database.write() as transaction:
            earlier, self._forgotten = self._forgotten, {}
            for state in self.newest_first():
                goal_id = state.goal.id
                if state.goal.state != State.STATE_DONE:
                    self._forgotten[goal_id] = [*earlier.get(goal_id, ()), without_forgotten]
                if _remove_from(state.goal, without_forgotten):
                    transaction.erasing = True
                    self._states.put(goal_id, state, transaction)
                    for version in range(state.version + 1):
                        event = self._journal.get(key := _journal_key(goal_id, version), transaction)
                        if event and _remove_from(event.baseline_taken, without_forgotten):
                            self._journal.put(key, event, transaction)

    def ids_due(self) -> set[str]:
        """The goals with an episode or a use that has not been passed on."""
        with self._database.read() as transaction:
            tables = (self._episodes_due, self._uses_due)
            return {key.decode() for table in tables for key, _ in transaction.cursor(table)}

    def note_use(self, goal_id: str, undone: bool) -> None:
        """Keep an `apply` or an `undo` for learning, which runs in the node. The latest stands."""
        with self._database.write() as transaction:
            transaction.put(goal_id.encode(), bytes([undone]), db=self._uses_due)

    def uses_due(self) -> list[tuple[str, bool]]:
        with self._database.read() as transaction:
            return [(key.decode(), any(undone)) for key, undone in transaction.cursor(self._uses_due)]

    def use_reported(self, goal_id: str) -> None:
        with self._database.write() as transaction:
            transaction.delete(goal_id.encode(), db=self._uses_due)

    def set_project(self, ended: GoalState, project: str) -> None:
        ended.spec.project = project
        ended.ClearField("repository")
        self._states.put(ended.goal.id, ended)

    def episodes_due(self) -> list[GoalState]:
        """The finished goals that memory has not been told of."""
        with self._database.read() as transaction:
            keys = [key.decode() for key, _ in transaction.cursor(self._episodes_due)]
            return [state for key in keys if (state := self._states.get(key, transaction))]

    def episode_written(self, goal_id: str) -> None:
        with self._database.write() as transaction:
            transaction.delete(goal_id.encode(), db=self._episodes_due)

    def get(self, goal_id: str) -> GoalState | None:
        return self._states.get(goal_id)

    def find(self, prefix: str) -> GoalState:
        return self._states.find(prefix, "goal", "genesis goals")

    def newest_first(self, before: str = "") -> Iterator[GoalState]:
        """All goals, or those older than a `position`."""
        with self._database.read() as transaction:
            cursor = transaction.cursor(self._by_age)
            found = cursor.prev() if before and cursor.set_range(before[:128].encode()) else cursor.last()
            while found:
                yield self._states.get(cursor.value().decode(), transaction) or GoalState()
                found = cursor.prev()

    def journal(self, goal_id: str) -> list[Event]:
        return self._journal.values(f"{goal_id}/")


def _journal_key(goal_id: str, version: int) -> str:
    return f"{goal_id}/{version:010d}"


def _remove_from(holder: Goal | BaselineTaken, without_forgotten: Callable[[str], str]) -> bool:
    """Says whether anything went."""
    if not holder.recalled or (kept := without_forgotten(holder.recalled)) == holder.recalled:
        return False
    holder.recalled = kept
    return True


def position(state: GoalState) -> str:
    return f"{state.goal.created.ToNanoseconds():020d}-{state.goal.id}"
