import time
from contextlib import closing

from genesis_cluster.base.home import Home
from genesis_cluster.core.planning.records import SNAPSHOT_SECONDS, Records
from genesis_cluster.stored.goal_pb2 import GoalState
from genesis_cluster.v1.workspace_pb2 import Snapshot


def test_collecting_goes_on_after_a_clock_that_was_ahead_is_put_right(tmp_path, monkeypatch):
    now = int(time.time())
    with closing(Records(Home(tmp_path))) as records:
        snapshot = records.keep(Snapshot(files=[{"path": "a"}]))
        goal = {"id": "ended", "state": "STATE_DONE", "created": {"seconds": now}}
        records.goals.add(GoalState(goal=goal, spec={"workspace": {"snapshot": snapshot}}))
        with monkeypatch.context() as ahead:
            ahead.setattr(time, "time", lambda: now + SNAPSHOT_SECONDS + 1)
            assert records.collect_garbage() == 1
        records.blobs.put([b"left over"])
        assert records.collect_garbage() == 1
