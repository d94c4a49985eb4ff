"""Goals' checkpoints and their journals."""

from collections.abc import Iterator

from genesis_cluster.storage.database import Database
from genesis_cluster.storage.shelf import Shelf
from genesis_cluster.stored.goal_pb2 import Event, GoalState
from genesis_cluster.v1.goal_pb2 import State


class GoalStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._states = Shelf(database, "goals", GoalState)
        self._journal = Shelf(database, "journal", Event)
        self._by_age = database.table("goals-by-age")
        self._episodes_due = database.table("episodes-due")

    def add(self, state: GoalState) -> None:
        with self._database.write() as transaction:
            self._states.put(state.goal.id, state, transaction)
            transaction.put(position(state).encode(), state.goal.id.encode(), db=self._by_age)

    def checkpoint(self, event: Event, state: GoalState) -> None:
        """Store an event and the state it led to, both or neither."""
        with self._database.write() as transaction:
            self._journal.put(f"{state.goal.id}/{state.version:010d}", event, transaction)
            self._states.put(state.goal.id, state, transaction)
            if state.goal.state == State.STATE_DONE and not state.experiment:
                transaction.put(state.goal.id.encode(), b"", db=self._episodes_due)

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


def position(state: GoalState) -> str:
    return f"{state.goal.created.ToNanoseconds():020d}-{state.goal.id}"
