"""Which changes Genesis wrote to a working tree itself, so that `undo` never takes back a user's own work."""

from genesis_cluster.base.home import Home
from genesis_cluster.core.workspace.change import UNAPPLIED_PATCH
from genesis_cluster.v1.goal_pb2 import Goal


def record_use(home: Home, goal: Goal, *, undone: bool) -> None:
    if undone:
        (home.applied / goal.id).unlink(missing_ok=True)
    else:
        home.create()
        home.applied.mkdir(mode=0o700, exist_ok=True)
        (home.applied / goal.id).touch()


def was_applied(home: Home, goal: Goal) -> bool:
    return (home.applied / goal.id).exists()


def may_undo(home: Home, goal: Goal) -> bool:
    """A patch that was not yet in the tree when it was judged may be undone, whoever applied it."""
    return goal.change in ("", UNAPPLIED_PATCH) or was_applied(home, goal)
