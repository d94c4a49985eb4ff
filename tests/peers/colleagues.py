"""Teammates that also run goals: a real planner and goal store, with a real evaluator or a scripted one."""

from contextlib import nullcontext
from functools import partial
from threading import Event
from types import SimpleNamespace

from genesis_cluster.base.ids import new_id
from genesis_cluster.client.peer_copy import copy_for_peer
from genesis_cluster.client.upload import freeze
from genesis_cluster.config import Settings
from genesis_cluster.core.evaluation.service import Evaluator
from genesis_cluster.core.models.routing import Breakers, open_model
from genesis_cluster.core.planning.planner import Planner
from genesis_cluster.core.planning.pool import Pool
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Services
from genesis_cluster.core.sandbox.worker import SandboxWorker
from genesis_cluster.core.workspace.change import ChangeRequest
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.errors import Interrupted
from genesis_cluster.internal.evaluation_pb2 import Verdict
from genesis_cluster.peers.goal_access import GoalAccess
from genesis_cluster.v1 import peer_pb2 as pb
from genesis_cluster.v1.goal_pb2 import GoalSpec, State
from tests.instance import PYTEST
from tests.peers.teammates import Teammate, eventually


class ScriptedEvaluator:
    """It verifies anything, once it is let."""

    def __init__(self):
        self.may_answer, self.requests, self.released = Event(), [], set()

    def evaluate(self, lease_id, request):
        self.requests.append(request)
        while not self.may_answer.wait(0.01):
            if lease_id in self.released:
                raise Interrupted
        return Verdict(status="STATUS_VERIFIED", evidence={"fixed": ["the peer's words"]})

    def release(self, lease_id):
        self.released.add(lease_id)

    def release_all(self):
        pass


class Colleague(Teammate):
    def __init__(self, path, scripted=True):
        self.evaluator = ScriptedEvaluator() if scripted else None
        self.is_open = Event()
        self.model_url = ""
        """Where the model that it runs itself answers."""
        super().__init__(path)

    def open(self):
        super().open()
        self.is_open.set()

    def open_goals(self):
        def advance(borrowing):
            self.is_open.wait()
            return self.peers.borrowing.advance(borrowing)

        def engine_for(endpoint, cancel):
            return nullcontext((self.model_url, "the lender's key"))

        self.records = Records(self.home)
        pool = Pool([SandboxWorker(self.records.trees, self.home.scratch)])
        evaluator = self.evaluator or Evaluator(self.records.trees, self.home)
        models = partial(open_model, breakers=Breakers(), engine_for=engine_for)
        services = Services(evaluator, pool, models, self.store, lenders=SimpleNamespace(advance=advance))
        self.planner = Planner(self.records, services, max_running=2)
        return GoalAccess(self.records, self.planner)

    def stop(self):
        if self.peers:
            self.planner.close()
            self.is_open.clear()
            super().stop()
            self.records.close()

    def lend(self, other, stop=False, model=None, **quota):
        return self.peers.lend(pb.LendRequest(peer=other.id, stop=stop, model=model, quota=quota))

    def send(self, lender, repo, patch=None, test=PYTEST, hidden=None, settings=None, **fields):
        """As the client does it, but without asking the lender first."""
        request = ChangeRequest(patch.encode()) if patch else None
        settings = Settings(evidence_seconds=0, **settings or {})
        upload = freeze(self.home, settings, repo, test, hidden, request=request)
        copy, spec = copy_for_peer(upload), GoalSpec(**fields)
        head = upload.change and upload.change.head.snapshot
        for read, snapshots in (
            (upload.reader(), (upload.snapshot, head)),
            (copy.read, (copy.base, copy.head, copy.kit)),
        ):
            for snapshot in (each for each in snapshots if each is not None):
                self.planner.put_blobs(
                    [snapshot.SerializeToString(), *(read(f.digest) for f in snapshot.files)]
                )
        upload.describe_in(spec)
        spec.head = digest(head.SerializeToString()) if head else ""
        spec.on_peer.MergeFrom(copy.on_peer())
        spec.on_peer.id = lender if isinstance(lender, str) else lender.id
        if upload.hidden_tests:
            spec.hidden_tests = self.planner._services.evaluator.hold_tests(upload.hidden_tests)
        return self.planner.submit(new_id(), spec, {}).id

    def result(self, goal_id):
        version, goal = self.planner.wait(goal_id, -1, 0)
        while goal.state != State.STATE_DONE:
            version, goal = self.planner.wait(goal_id, version, 5)
        return goal

    def lent(self):
        return [state for state in self.records.goals.newest_first() if state.borrower]

    def until_judging(self):
        eventually(lambda: self.evaluator.requests)
