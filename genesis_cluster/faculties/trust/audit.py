"""Every action that was ever asked for, in order. Nothing here is deleted."""

from collections.abc import Sequence
from itertools import islice

from genesis_cluster.base.storage.database import Database, Transaction
from genesis_cluster.base.storage.table import Table
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.memory.reminders import remove_events
from genesis_cluster.v1.memory_pb2 import Memory
from genesis_cluster.v1.trust_pb2 import Action, ListActionsRequest, ListActionsResponse, Phase

OPEN = (Phase.PHASE_WAITING, Phase.PHASE_APPROVED, Phase.PHASE_RUNNING)
PAGE_SIZE, LARGEST_PAGE = 100, 1000
PAGE_BYTES = 3 << 20


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._actions = Table(database, "actions", Action)
        self._all = database.table("order")
        self._open = database.table("open")
        """Both lead from a position to an id."""

    def get(self, action_id: str) -> Action | None:
        return self._actions.get(action_id)

    def find(self, prefix: str) -> Action:
        return self._actions.find(prefix, "action", "genesis audit")

    def put(self, action: Action, transaction: Transaction) -> None:
        self._actions.put(action.id, action, transaction)
        position = _position(action).encode()
        transaction.put(position, action.id.encode(), db=self._all)
        if action.phase in OPEN:
            transaction.put(position, action.id.encode(), db=self._open)
        else:
            transaction.delete(position, db=self._open)

    def remove_reminders(self, forgotten: Sequence[Memory]) -> None:
        """The notification of a forgotten event stays in the trail, without the event's words."""
        with self._database.write() as transaction:
            for action in self._actions.values():
                if remove_events(action, forgotten):
                    self._actions.put(action.id, action, transaction)
                    transaction.erasing = True

    def count_open(self) -> int:
        with self._database.read() as transaction:
            return transaction.stat(self._open)["entries"]

    def unfinished(self) -> list[Action]:
        with self._database.read() as transaction:
            return [self._load(each, transaction) for _, each in transaction.cursor(self._open)]

    def page(self, request: ListActionsRequest) -> ListActionsResponse:
        if len(token := request.page_token.encode()) > 100:
            raise InputError("bad_request", "that is not a page token\nPass on `next_page_token`.")
        page, size = ListActionsResponse(), min(request.page_size or PAGE_SIZE, LARGEST_PAGE)
        with self._database.read() as transaction:
            cursor = transaction.cursor(self._open if request.open else self._all)
            cursor.set_range(token or b"~") or cursor.last()
            older = (each for position, each in cursor.iterprev() if not token or position < token)
            filled = 0
            for action_id in islice(older, size + 1):
                if len(page.actions) == size or filled > PAGE_BYTES:
                    page.next_page_token = _position(page.actions[-1])
                    break
                page.actions.append(self._load(action_id, transaction))
                filled += page.actions[-1].ByteSize()
        return page

    def _load(self, action_id: bytes, transaction: Transaction) -> Action:
        action = self._actions.get(action_id.decode(), transaction)
        assert action
        return action


def _position(action: Action) -> str:
    return f"{action.history[0].time.ToNanoseconds():020}-{action.id}"
