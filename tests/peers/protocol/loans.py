"""A lender and a borrower with no sockets, disks or sandboxes, and a clock that the test moves."""

from genesis_cluster.config import Settings
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.internal.lending_pb2 import Borrowing, Order, WorkReply, WorkRequest
from genesis_cluster.peers.protocol.borrower import Borrower, Parties
from genesis_cluster.peers.protocol.identity import Identity
from genesis_cluster.peers.protocol.lender import Lender
from genesis_cluster.peers.protocol.orders import ROOTS
from genesis_cluster.stored.goal_pb2 import GoalState
from genesis_cluster.stored.peers_pb2 import Account
from genesis_cluster.v1.goal_pb2 import Goal, State
from genesis_cluster.v1.peer_pb2 import Lending
from genesis_cluster.v1.workspace_pb2 import FileMode, Snapshot

LENDER, BORROWER = Identity.generate(), Identity.generate()
PARTIES = Parties(BORROWER.id, LENDER.id, "desk")
FILES = {"a.py": b"old", "empty": b""}


class Link(bytes):
    """A file's content that is a symlink's target."""


class Files:
    def __init__(self):
        self.whole, self.parts = {}, {}

    def size(self, name):
        return len(self.whole[name]) if name in self.whole else None

    def received(self, name):
        return len(self.parts.get(name, b""))

    def append(self, name, content, size):
        self.parts[name] = self.parts.get(name, b"") + content
        if len(self.parts[name]) >= size and digest(whole := self.parts.pop(name)) == name:
            self.whole[name] = whole

    def read(self, name):
        if digest(self.whole[name]) != name:
            del self.whole[name]
        return self.whole[name]

    def shrink(self, most_bytes, keep):
        pass

    def clear(self):
        self.whole.clear()


class Goals:
    def __init__(self):
        self.states, self.starts, self.blobs = {}, 0, {}

    def get(self, goal_id):
        return self.states.get(goal_id)

    def start(self, goal_id, borrower, spec, digests, read):
        self.blobs |= {name: read(name) for name in digests}
        self.starts += 1
        self.states[goal_id] = GoalState(goal={"id": goal_id, "state": "STATE_RUNNING"}, spec=spec)

    def cancel(self, goal_id):
        self.end(goal_id, status="STATUS_CANCELLED")

    def end(self, only=None, status="STATUS_VERIFIED", **fields):
        for goal_id, state in self.states.items():
            if only in (None, goal_id) and state.goal.state != State.STATE_DONE:
                state.goal.MergeFrom(Goal(state="STATE_DONE", status=status, **fields))

    @property
    def last(self):
        return list(self.states.values())[-1]


class Loans:
    def __init__(self, **quota):
        self.now, self.sent = 1e9, 0
        self.blobs, self.files, self.goals, self.stored = {}, Files(), Goals(), b""
        self.restart_lender()
        quota = {"goals": 2, "seconds": 1000, "bytes": 1 << 24} | quota
        self.lender.lend(Lending(quota=quota, limits=Settings.model_construct().limits()))

    def restart_lender(self):
        def save(account):
            self.stored = account.SerializeToString()

        self.lender = Lender(BORROWER.id, Account.FromString(self.stored), save, self.files, self.goals)

    def snapshot(self, files):
        snapshot = Snapshot()
        for path, content in files.items():
            mode = FileMode.FILE_MODE_SYMLINK if isinstance(content, Link) else FileMode.FILE_MODE_REGULAR
            snapshot.files.add(path=path, digest=self.keep(bytes(content)), size=len(content), mode=mode)
        return self.keep(snapshot.SerializeToString())

    def keep(self, content):
        self.blobs[digest(content)] = content
        return digest(content)

    def order(self, files=FILES, kit=None, verify=True):
        environment = {
            "root": f"{ROOTS}shop",
            "test_command": "pytest",
            "kit": {"snapshot": self.snapshot(kit or {})},
        }
        head = self.snapshot(files | {"a.py": b"new"}) if verify else ""
        return Order(workspace={"snapshot": self.snapshot(files), "environment": environment}, head=head)

    def borrower(self, order=None, goal="g1", accepted=False):
        borrowing = Borrowing(goal=goal, order=order or self.order(), accepted=accepted)
        return Borrower(borrowing, PARTIES, lambda names: [self.blobs[name] for name in names], self.now)

    def respond(self, request):
        self.sent += sum(len(piece.content) for piece in WorkRequest.FromString(request).pieces)
        return self.lender.respond(request, LENDER, self.now)

    def ask(self, **request):
        return WorkReply.FromString(self.respond(WorkRequest(**request).SerializeToString()))

    def turn(self, borrower):
        return borrower.replied(self.respond(borrower.request()), LENDER.keys[-1], self.now)

    def begin(self, order=None, goal="g1"):
        """Until the goal runs."""
        borrower, before = self.borrower(order, goal), self.goals.starts
        for _ in range(100):
            self.turn(borrower)
            if self.goals.starts > before:
                return borrower
        raise AssertionError("it never began")

    def wait(self, seconds, step=10):
        for _ in range(seconds // step):
            self.now += step
            self.lender.tick(self.now)
