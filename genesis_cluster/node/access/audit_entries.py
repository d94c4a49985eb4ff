"""Enters a change to who may use the node in the audit trail."""

import logging
from contextlib import closing

from genesis_cluster.base.home import Home
from genesis_cluster.base.ids import new_id
from genesis_cluster.base.storage.database import Database
from genesis_cluster.errors import GenesisError
from genesis_cluster.v1.trust_pb2 import Action, Phase

log = logging.getLogger(__name__)


def enter_in_audit(home: Home, name: str, summary: str, asked_by: str) -> None:
    """Not through the gate, which needs a node. A damaged trail must not prevent a revocation."""
    from genesis_cluster.faculties.trust.audit import Audit

    action = Action(id=new_id(), name=name, summary=summary, source="user", typed=True, asked_by=asked_by)
    action.phase = Phase.PHASE_SUCCEEDED
    action.history.add(phase=action.phase, by_user=True, user=asked_by).time.GetCurrentTime()
    try:
        with closing(Database(home.trust)) as database:
            audit = Audit(database)
            with database.write() as transaction:
                audit.put(action, transaction)
    except (GenesisError, OSError) as error:
        log.warning("the audit trail lacks `%s`: %s", summary, error)
