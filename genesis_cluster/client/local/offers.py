"""Settles Genesis's offer of what the user has done by hand, in a home where no node runs."""

from contextlib import closing

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import Database
from genesis_cluster.faculties.trust.audit import Audit
from genesis_cluster.faculties.trust.gate import Gate
from genesis_cluster.v1 import trust_pb2 as pb


def settle_offer(home: Home, done: pb.Action) -> None:
    """The same steps as `Actions.settle_offer` takes through a node."""
    with closing(Database(home.trust)) as database:
        gate = Gate(database)
        for action in Audit(database).unfinished():
            if (action.name, action.goal, action.phase) == (done.name, done.goal, pb.PHASE_WAITING):
                gate.decide(pb.DecideActionRequest(id=action.id, approve=True, note="done by hand"))
                gate.claim(pb.ClaimActionRequest(id=action.id))
                gate.finish(pb.FinishActionRequest(id=action.id, phase=pb.PHASE_SUCCEEDED))
