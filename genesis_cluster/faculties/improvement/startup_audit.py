"""Audit entries for what happens to versions while a node starts, when there is no gate to ask."""

from contextlib import closing

from genesis_cluster.base.home import Home
from genesis_cluster.base.ids import new_id
from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.base.storage.database import Database
from genesis_cluster.faculties.trust.audit import Audit
from genesis_cluster.v1.trust_pb2 import Action, Phase, Realm


def record_withdrawal(home: Home, version_id: str, summary: str) -> None:
    """Going back to code that was approved earlier needs no approval."""
    action = Action(id=new_id(), name="withdraw_version", summary=redact(summary))
    action.realm, action.source, action.goal = Realm.REALM_SELF, "launcher", version_id
    changed = [(action, Phase.PHASE_SUCCEEDED, "")]
    with closing(Database(home.trust)) as database:
        audit = Audit(database)
        if (install := audit.get(version_id)) and install.phase == Phase.PHASE_SUCCEEDED:
            changed.append((install, Phase.PHASE_UNDONE, action.summary))
        with database.write() as transaction:
            for each, phase, note in changed:
                each.phase = phase
                each.history.add(phase=phase, note=note).time.GetCurrentTime()
                audit.put(each, transaction)
