"""Which changes Genesis wrote to a working tree itself, so that `undo` never takes back a user's own work."""

from genesis_cluster.home import Home
from genesis_cluster.v1.goal_pb2 import Goal
from genesis_cluster.workspace.change import UNAPPLIED_PATCH


def record_use(home: Home, goal: Goal, *, undone: bool) -> None:
    if not _may_be_users_work(goal):
        return
    if undone:
        (home.applied / goal.id).unlink(missing_ok=True)
    else:
        home.create()
        home.applied.mkdir(mode=0o700, exist_ok=True)
        (home.applied / goal.id).touch()


def may_undo(home: Home, goal: Goal) -> bool:
    return not _may_be_users_work(goal) or (home.applied / goal.id).exists()


def _may_be_users_work(goal: Goal) -> bool:
    return goal.change not in ("", UNAPPLIED_PATCH)
