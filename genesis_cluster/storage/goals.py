"""Goals' checkpoints and their journals."""

from collections.abc import Iterator
from itertools import islice

from genesis_cluster.errors import InputError
from genesis_cluster.storage.database import Database, scan
from genesis_cluster.stored.goal_pb2 import Event, GoalState
from genesis_cluster.v1.goal_pb2 import State


class GoalStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._states = database.table("goals")
        self._by_age = database.table("goals-by-age")
        self._journal = database.table("journal")
        self._episodes_due = database.table("episodes-due")

    def add(self, state: GoalState) -> None:
        key = state.goal.id.encode()
        with self._database.write() as transaction:
            transaction.put(key, state.SerializeToString(), db=self._states)
            transaction.put(position(state).encode(), key, db=self._by_age)

    def checkpoint(self, event: Event, state: GoalState) -> None:
        """Store an event and the state it led to, both or neither."""
        entry = f"{state.goal.id}/{state.version:010d}".encode()
        with self._database.write() as transaction:
            transaction.put(entry, event.SerializeToString(), db=self._journal)
            transaction.put(state.goal.id.encode(), state.SerializeToString(), db=self._states)
            if state.goal.state == State.STATE_DONE:
                transaction.put(state.goal.id.encode(), b"", db=self._episodes_due)

    def episodes_due(self) -> list[GoalState]:
        """The finished goals that memory has not been told of."""
        with self._database.read() as transaction:
            keys = [key for key, _ in transaction.cursor(self._episodes_due)]
            return [GoalState.FromString(transaction.get(key, b"", db=self._states)) for key in keys]

    def episode_written(self, goal_id: str) -> None:
        with self._database.write() as transaction:
            transaction.delete(goal_id.encode(), db=self._episodes_due)

    def get(self, goal_id: str) -> GoalState | None:
        with self._database.read() as transaction:
            stored = transaction.get(goal_id.encode(), db=self._states)
        return GoalState.FromString(stored) if stored else None

    def find(self, prefix: str) -> GoalState:
        """The goal with this id, or the only one whose id starts so."""
        key = prefix.strip().lower().encode()
        with self._database.read() as transaction:
            matches = list(islice(scan(transaction, self._states, key), 2)) if 0 < len(key) <= 64 else []
        if not matches:
            raise InputError("unknown_goal", f"there is no goal {prefix[:64]!r}\n`genesis goals` lists them.")
        if len(matches) > 1 and matches[0][0] != key:
            raise InputError("ambiguous_goal", f"several goals start with {prefix!r}\nGive more of the id.")
        return GoalState.FromString(matches[0][1])

    def newest_first(self, before: str = "") -> Iterator[GoalState]:
        """All goals, or those older than a `position`."""
        with self._database.read() as transaction:
            cursor = transaction.cursor(self._by_age)
            found = cursor.prev() if before and cursor.set_range(before[:128].encode()) else cursor.last()
            while found:
                yield GoalState.FromString(transaction.get(cursor.value(), b"", db=self._states))
                found = cursor.prev()

    def journal(self, goal_id: str) -> list[Event]:
        with self._database.read() as transaction:
            entries = scan(transaction, self._journal, f"{goal_id}/".encode())
            return [Event.FromString(stored) for _, stored in entries]


def position(state: GoalState) -> str:
    return f"{state.goal.created.ToNanoseconds():020d}-{state.goal.id}"
