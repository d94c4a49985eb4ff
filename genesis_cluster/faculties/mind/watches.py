"""The watched repositories, and how each stands."""

from genesis_cluster.base.secrets.privacy import find_secrets, redact
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.table import Table
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.errors import InputError
from genesis_cluster.stored.mind_pb2 import Undertaking, Watch
from genesis_cluster.v1.mind_pb2 import Condition, ReportCommitRequest, WatchedRepo, WatchRepoRequest

MOST_WATCHES = 32
NOTE_LENGTH = 300
SETTLED_KEPT = 20
REPORTED = (
    Condition.CONDITION_CHECKING,
    Condition.CONDITION_UNCHECKED,
    Condition.CONDITION_PASSING,
    Condition.CONDITION_FAILING,
)


class Watches:
    def __init__(self, database: Database) -> None:
        self._table = Table(database, "watches", Watch)

    def all(self) -> dict[str, Watch]:
        return dict(sorted((watch.shown.repo, watch) for watch in self._table.values()))

    def get(self, repo: str) -> Watch | None:
        return self._table.get(_key(repo))

    def find(self, repo: str) -> Watch:
        if (watch := self.get(repo)) is None:
            raise InputError("unknown_watch", f"{repo:.300} is not watched\n`genesis watch-repo` lists them.")
        return watch

    def add(self, request: WatchRepoRequest) -> WatchedRepo:
        if not request.repo.startswith("/"):
            raise InputError("bad_request", "a watch needs a repository\nGive its absolute path.")
        if find_secrets(request.test, by_entropy=False):
            raise InputError("secret_refused", "the test command holds a secret\nTake it out.")
        if len(self.all().keys() - {request.repo}) >= MOST_WATCHES:
            raise InputError(
                "too_many_watches",
                f"{MOST_WATCHES} repositories are watched already\n"
                "End one with `genesis watch-repo DIR --stop`.",
            )
        watch = Watch(shown=WatchedRepo(repo=request.repo, test=request.test, model=request.model))
        self._put(watch, Condition.CONDITION_CHECKING, "")
        return watch.shown

    def remove(self, repo: str) -> None:
        self._table.delete(_key(repo))

    def report(self, request: ReportCommitRequest) -> bool:
        """Says whether it was news: not if it was delivered twice, or its commit is superseded."""
        failing = request.condition == Condition.CONDITION_FAILING
        for_another = failing and request.repair.workspace.environment.root != request.repo
        if request.condition not in REPORTED or not request.commit or for_another:
            raise InputError(
                "bad_request", "a report needs a commit, a condition and, if tests fail, a repair\nGive them."
            )
        watch = self.find(request.repo)
        shown = watch.shown
        if request.condition == Condition.CONDITION_CHECKING:
            if shown.commit == request.commit:
                return False
            if self._returns(watch, request.commit):
                self._put(watch, shown.condition, shown.note)
                return True
            shown.commit, shown.goal, shown.action = request.commit, "", ""
        elif (shown.commit, shown.condition) != (request.commit, Condition.CONDITION_CHECKING):
            return False
        watch.repair.CopyFrom(request.repair)
        self._put(watch, request.condition, request.note)
        return True

    def mark(self, work: Undertaking, condition: Condition.ValueType, note: str) -> None:
        """Show how work has gone, if it is for a watched commit."""
        if work.commit and (watch := self.get(work.repo)) and watch.shown.commit == work.commit:
            watch.shown.goal, watch.shown.action = work.id * work.started, work.action.id
            watch.ClearField("repair")
            self._put(watch, condition, note)

    def _returns(self, watch: Watch, commit: str) -> bool:
        """Leave the present commit, and say whether the next is one whose repair has ended already.

        A look at the repair's branch and back must not make a second one, or offer what was denied.
        """
        if watch.shown.condition in (Condition.CONDITION_REPAIRED, Condition.CONDITION_UNREPAIRED):
            watch.settled.insert(0, watch.shown)
            del watch.settled[SETTLED_KEPT:]
        for place, earlier in enumerate(watch.settled):
            if earlier.commit == commit:
                watch.shown.CopyFrom(watch.settled.pop(place))
                return True
        return False

    def _put(self, watch: Watch, condition: Condition.ValueType, note: str) -> None:
        watch.shown.condition = condition
        watch.shown.note = redact(" ".join(note[: 10 * NOTE_LENGTH].split()))[:NOTE_LENGTH]
        self._table.put(_key(watch.shown.repo), watch)


def _key(repo: str) -> str:
    # A path may be longer than LMDB's keys.
    return digest(repo.encode())
