"""The lender's side of the work for one borrower. Its stores and the time are passed in.

The borrower repeats one request, with its order, until the reply has the answer. Whether a goal has begun is
never noted here: it has if `Goals` knows its id, which follows from the borrower's. So it runs once, whatever
is lost or repeated.
"""

import hashlib
from collections.abc import Callable, Iterable, Set
from itertools import islice
from typing import Protocol

from google.protobuf.message import DecodeError

from genesis_cluster.core.workspace.snapshot import MAX_FILE_BYTES
from genesis_cluster.core.workspace.trees import check_snapshot
from genesis_cluster.errors import EnvironmentFault, GenesisError
from genesis_cluster.internal.lending_pb2 import Order, Piece, Wanted, WorkReply, WorkRequest
from genesis_cluster.peers.protocol import answers, orders
from genesis_cluster.peers.protocol.identity import Identity
from genesis_cluster.peers.protocol.orders import bad_order
from genesis_cluster.stored.goal_pb2 import GoalState
from genesis_cluster.stored.peers_pb2 import Account, Loan
from genesis_cluster.v1.goal_pb2 import GoalSpec, State
from genesis_cluster.v1.peer_pb2 import Lending, WorkAmount
from genesis_cluster.v1.workspace_pb2 import FileMode, Snapshot

HOUR = 3600
MEGABYTE = 1 << 20
# Each goal costs at least this, so that a quota also bounds their number.
LEAST_SECONDS = 5
# Of the day's seconds that are left. The rest is for the verdict on what a search finds.
SEARCH_SHARE = 0.8
# A longer gap between two ticks is a jump of the clock, or a sleeping machine.
LONGEST_TICK = 60
# A goal whose files have stopped coming gives up its place after this long. It may be offered again.
LAPSE_SECONDS = 600
KEEP_ANSWER_SECONDS = 7 * 24 * HOUR
MOST_WANTED = 512
# What a file takes on a disk, beyond its content.
FILE_OVERHEAD = 4096


class Files(Protocol):
    """What this borrower has sent, by digest. No other blob of the lender's can be seen through it."""

    def size(self, digest: str) -> int | None:
        """None unless it is whole."""

    def received(self, digest: str) -> int:
        """How much has come of one that is not."""

    def append(self, digest: str, content: bytes, size: int) -> None:
        """Once `size` bytes have come it is whole; or it is dropped, if they do not have that digest."""

    def read(self, digest: str) -> bytes:
        """Raises KeyError if it is missing or damaged, and then no longer has it."""

    def shrink(self, most_bytes: int, keep: Set[str]) -> None: ...

    def clear(self) -> None: ...


class Goals(Protocol):
    def get(self, goal_id: str) -> GoalState | None: ...

    def start(
        self,
        goal_id: str,
        borrower: str,
        spec: GoalSpec,
        digests: Iterable[str],
        read: Callable[[str], bytes],
    ) -> None: ...

    def cancel(self, goal_id: str) -> None: ...


class Lender:
    """One thread at a time."""

    def __init__(
        self, borrower: str, account: Account, save: Callable[[Account], None], files: Files, goals: Goals
    ) -> None:
        self._borrower = borrower
        self._account = account
        self._saved = Account.FromString(account.SerializeToString())
        self._write = save
        self._files = files
        self._goals = goals
        self._lacking: dict[str, dict[str, int]] = {}
        """For each goal whose listings have come, the sizes of the blobs that have not."""
        self._ticked: float | None = None

    def lend(self, lending: Lending) -> None:
        self._account.lending.CopyFrom(lending)
        self._save()

    def stop(self) -> None:
        """What the borrower has spent stays on its account."""
        self._account.ClearField("lending")
        self._save()
        self.drop_goals()
        self._files.clear()

    def drop_goals(self) -> None:
        for goal in list(self._account.loans):
            self._drop(goal)
        self._save()

    def respond(self, request: bytes, identity: Identity, now: float) -> bytes:
        """`identity` is the one that the borrower knows from the link."""
        try:
            reply = self._respond(WorkRequest.FromString(request), identity, now)
        except DecodeError:
            reply = WorkReply(refusal=bad_order("it is malformed").to_fault())
        except GenesisError as error:
            reply = WorkReply(refusal=error.to_fault())
        self._save()
        return reply.SerializeToString()

    def tick(self, now: float) -> None:
        """Charge for the goals that run, and end them once the day's seconds are used up."""
        passed = min(max(0, now - (now if self._ticked is None else self._ticked)), LONGEST_TICK)
        self._ticked, account = now, self._account
        for goal, loan in list(account.loans.items()):
            state = None if loan.ended else self._goals.get(self._id_of(goal))
            if state:
                self._charge(loan, state, passed, now)
            patience = KEEP_ANSWER_SECONDS if loan.ended else LAPSE_SECONDS
            if not account.HasField("lending") or (not state and abs(now - loan.changed) > patience):
                self._drop(goal)
            elif state and not loan.ended and self._seconds_left(now) <= 0:
                loan.over_quota = True
                self._goals.cancel(state.goal.id)
        for hour in [hour for hour in account.spent if not _is_recent(hour, now)]:
            del account.spent[hour]
        self._save()

    def _respond(self, request: WorkRequest, identity: Identity, now: float) -> WorkReply:
        goal, order = request.goal, request.order
        if goal and not request.HasField("order"):
            self.tick(now)
            self._drop(goal)
            return WorkReply()
        if not self._account.HasField("lending"):
            raise EnvironmentFault("peer_not_lending", "it has not agreed to it, or has stopped")
        if goal not in self._account.loans:
            self._require_room(now)
            if not goal:
                return WorkReply()
            if len(goal) > 64 or self._goals.get(self._id_of(goal)):
                raise bad_order("one of that id has come and gone")
            self._spec(order, now)
            self._account.loans[goal].MergeFrom(Loan(terms=_terms(order), changed=now))
            self._save()
        loan = self._account.loans[goal]
        if loan.terms != _terms(order):
            raise bad_order("another has that id")
        if not (state := self._goals.get(self._id_of(goal))):
            loan.changed = now
            try:
                return self._receive(request, now)
            except GenesisError:
                # A goal that began after all, though the call failed, must stay on the account.
                if not self._goals.get(self._id_of(goal)):
                    self._drop(goal)
                raise
        if state.goal.state != State.STATE_DONE:
            return WorkReply(activity=state.goal.activity or "queued")
        if loan.over_quota and state.goal.status not in answers.VERDICTS:
            raise self._out_of_seconds()
        return self._answer(request, state, identity)

    def _answer(self, request: WorkRequest, ended: GoalState, identity: Identity) -> WorkReply:
        answer, status = answers.answer_of(ended), ended.goal.status
        if len(answer) > answers.MOST_ANSWER_BYTES:
            raise EnvironmentFault(
                "answer_too_large", f"the result is over {answers.MOST_ANSWER_BYTES >> 20} MB"
            )
        if not (request.order.head and status in answers.VERDICTS):
            return WorkReply(answer=answer)
        said = answers.statement_of(identity.id, self._borrower, request.goal, request.order, status, answer)
        return WorkReply(answer=answer, signature=identity.sign("verdict", said))

    def _receive(self, request: WorkRequest, now: float) -> WorkReply:
        """Store the pieces, and ask for more or start the goal."""
        goal, order, files = request.goal, request.order, self._files
        listings = orders.listings_of(order)
        for piece in request.pieces:
            if piece.digest in listings or self._lacking.get(goal, {}).get(piece.digest) == piece.size:
                self._store(piece, now)
        try:
            if absent := [name for name in listings if files.size(name) is None]:
                return WorkReply(wanted=map(self._wanted, absent))
            if goal not in self._lacking:
                self._lacking[goal] = self._plan(listings, now)
            lacking = self._lacking[goal]
            while arrived := [name for name in islice(lacking, MOST_WANTED) if files.size(name) is not None]:
                for name in arrived:
                    del lacking[name]
            if lacking:
                wanted = map(self._wanted, islice(lacking, MOST_WANTED))
                return WorkReply(wanted=wanted, wanted_bytes=sum(lacking.values()))
            self._start(goal, order, now)
        except KeyError:
            # A file was lost or damaged. The next reply asks for it.
            self._lacking.pop(goal, None)
        return WorkReply(activity="queued")

    def _store(self, piece: Piece, now: float) -> None:
        if not piece.offset + len(piece.content) <= piece.size <= MAX_FILE_BYTES:
            raise bad_order(f"a file is over {MAX_FILE_BYTES >> 20} MB, or longer than it says")
        if self._files.size(piece.digest) is None and piece.offset == self._files.received(piece.digest):
            cost = len(piece.content) + (0 if piece.offset else FILE_OVERHEAD)
            self._require_bytes(cost, now)
            self._account.spent[int(now // HOUR)].bytes += cost
            self._files.append(piece.digest, piece.content, piece.size)

    def _plan(self, listings: list[str], now: float) -> dict[str, int]:
        quota, snapshots = self._account.lending.quota.bytes, self._snapshots(listings)
        # By path, since one blob may be laid out any number of times. A head repeats most of its base.
        laid_out = {(file.path, file.digest): file.size for each in snapshots for file in each.files}
        if (total := _on_disk(laid_out.values())) > quota:
            raise _over_quota(f"the goal's files take {_megabytes(total)}, and it allows {_megabytes(quota)}")
        sizes = {digest: size for (_, digest), size in laid_out.items()}
        lacking = {digest: size for digest, size in sizes.items() if self._files.size(digest) is None}
        self._require_bytes(coming := _on_disk(lacking.values()), now)
        self._files.shrink(quota - coming, {*listings, *sizes})
        return lacking

    def _start(self, goal: str, order: Order, now: float) -> None:
        listings = orders.listings_of(order)
        listed = [file for snapshot in self._snapshots(listings) for file in snapshot.files]
        for file in listed:
            # Reading it tells a file that a crash has torn from one that was listed wrongly.
            if self._files.size(file.digest) != file.size != len(self._files.read(file.digest)):
                raise bad_order("a file is not of the size that is listed")
            is_link = file.mode == FileMode.FILE_MODE_SYMLINK
            # The lender's own code reads and mounts these paths, outside any sandbox.
            if is_link and orders.leaves_tree(file.path, self._files.read(file.digest)):
                raise bad_order(f"{file.path[:200]!r} is a symlink that may lead out of its snapshot")
        if self._seconds_left(now) < LEAST_SECONDS:
            raise self._out_of_seconds()
        digests = dict.fromkeys([*(file.digest for file in listed), *listings])
        self._goals.start(
            self._id_of(goal), self._borrower, self._spec(order, now), digests, self._files.read
        )
        del self._lacking[goal]

    def _snapshots(self, listings: list[str]) -> list[Snapshot]:
        try:
            snapshots = [Snapshot.FromString(self._files.read(name)) for name in listings]
        except DecodeError:
            raise bad_order("a snapshot is malformed") from None
        for snapshot in snapshots:
            check_snapshot(snapshot)
            if not all(
                orders.DIGEST.fullmatch(f.digest) and f.mode in FileMode.values() for f in snapshot.files
            ):
                raise bad_order("a snapshot is malformed")
        return snapshots

    def _wanted(self, digest: str) -> Wanted:
        return Wanted(digest=digest, offset=self._files.received(digest))

    def _spec(self, order: Order, now: float) -> GoalSpec:
        seconds = SEARCH_SHARE * self._seconds_left(now)
        return orders.spec_for(order, self._borrower, self._account.lending, seconds)

    def _charge(self, loan: Loan, state: GoalState, passed: float, now: float) -> None:
        # A goal's own count moves only with its checkpoints, and a verdict has none until it ends.
        running = passed if state.goal.state == State.STATE_RUNNING else 0
        seconds = max(loan.seconds + running, state.goal.usage.seconds)
        if state.goal.state == State.STATE_DONE:
            loan.ended, loan.changed, seconds = True, now, max(seconds, LEAST_SECONDS)
        self._account.spent[int(now // HOUR)].seconds += seconds - loan.seconds
        loan.seconds = seconds

    def _drop(self, goal: str) -> None:
        if loan := self._account.loans.get(goal):
            if not loan.ended and self._goals.get(self._id_of(goal)):
                self._goals.cancel(self._id_of(goal))
                if self._ticked is not None and (state := self._goals.get(self._id_of(goal))):
                    self._charge(loan, state, 0, self._ticked)
            del self._account.loans[goal]
        self._lacking.pop(goal, None)

    def _require_room(self, now: float) -> None:
        self.tick(now)
        most = self._account.lending.quota.goals
        if used_of(self._account, now).goals >= most:
            raise _over_quota(f"it takes {most} at once, and has that many")
        if self._seconds_left(now) < 2 * LEAST_SECONDS:
            raise self._out_of_seconds()

    def _require_bytes(self, more: int, now: float) -> None:
        used, most = used_of(self._account, now).bytes, self._account.lending.quota.bytes
        if more and used + more > most:
            allowed = f"it takes {_megabytes(most)} in 24 hours"
            raise _over_quota(f"{allowed}, has had {_megabytes(used)}, and lacks {_megabytes(more)} more")

    def _seconds_left(self, now: float) -> float:
        return self._account.lending.quota.seconds - used_of(self._account, now).seconds

    def _out_of_seconds(self) -> GenesisError:
        return _over_quota(
            f"the {self._account.lending.quota.seconds:,g} s that it lends in 24 hours are used up"
        )

    def _id_of(self, goal: str) -> str:
        return lent_id(self._borrower, goal)

    def _save(self) -> None:
        if self._account != self._saved:
            self._write(self._account)
            self._saved.CopyFrom(self._account)


def lent_id(borrower: str, goal: str) -> str:
    """Longer than the lender's own ids, so a borrower can name none of those."""
    return hashlib.sha256(f"lent {borrower} {goal}".encode()).hexdigest()[:32]


def used_of(account: Account, now: float) -> WorkAmount:
    recent = [spent for hour, spent in account.spent.items() if _is_recent(hour, now)]
    return WorkAmount(
        goals=sum(not loan.ended for loan in account.loans.values()),
        seconds=sum(spent.seconds for spent in recent),
        bytes=sum(spent.bytes for spent in recent),
    )


def _is_recent(hour: int, now: float) -> bool:
    """A clock that is set back frees nothing."""
    return abs(now // HOUR - hour) < 24


def _terms(order: Order) -> str:
    return answers.fingerprint(answers.terms_of(order))


def _on_disk(sizes: Iterable[int]) -> int:
    return sum(size + FILE_OVERHEAD for size in sizes)


def _megabytes(size: int) -> str:
    return f"{size / MEGABYTE:,.1f} MB"


def _over_quota(cause: str) -> GenesisError:
    return EnvironmentFault("peer_over_quota", cause)
