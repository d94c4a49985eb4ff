"""Which changes Genesis wrote to a working tree itself, so that `undo` never takes back a user's own work."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from genesis_cluster.base.callers import OWNER
from genesis_cluster.base.home import Home
from genesis_cluster.core.workspace.apply import can_apply
from genesis_cluster.core.workspace.snapshot import find_root
from genesis_cluster.errors import Conflict, InputError
from genesis_cluster.v1.goal_pb2 import Goal
from genesis_cluster.v1.workspace_pb2 import Changes

if TYPE_CHECKING:
    from genesis_cluster.client.unmarked_uses import Use

# Unlike a missing mark, each of these overrules whatever release 0.1.0 recorded of the goal.
SUFFIXES: dict[Use, str] = {"applied": "", "undone": ".undone", "reverted": ".reverted"}
WHY_NOT = {"undone": "has undone this patch already", "reverted": "saw this patch taken out after writing it"}


def check_destination(home: Home, goal: Goal) -> None:
    """A named token chose the goal's path. It must not have another user write wherever it likes."""
    if goal.asked_by in ("", OWNER):
        return
    from genesis_cluster.client.sending import was_sent

    if not was_sent(home, goal.repo) and find_root(None) != Path(goal.repo):
        raise InputError(
            "other_repository",
            f"{goal.asked_by} asked for goal {goal.id} in {goal.repo}, so no file was touched\n"
            "To apply it there, run this in that folder.",
        )


def record_use(home: Home, goal: Goal, *, undone: bool) -> None:
    _mark(home, goal, "undone" if undone else "applied")


def notice_revert(home: Home, goal: Goal, changes: Changes) -> Use | None:
    """The last use. Once a patch has been seen to be gone, whoever puts it back owns it."""
    use = last_use(home, goal)
    if use == "applied" and can_apply(Path(goal.repo), changes):
        _mark(home, goal, use := "reverted")
    return use


def _mark(home: Home, goal: Goal, use: Use) -> None:
    for suffix in SUFFIXES.values():
        (home.applied / (goal.id + suffix)).unlink(missing_ok=True)
    home.create()
    home.applied.mkdir(mode=0o700, exist_ok=True)
    (home.applied / (goal.id + SUFFIXES[use])).touch()


def last_use(home: Home, goal: Goal) -> Use | None:
    """What Genesis last did with the goal's patch, as far as this home knows."""
    for use, suffix in SUFFIXES.items():
        if (home.applied / (goal.id + suffix)).exists():
            return use
    if not predates_marks(goal):
        return None
    from genesis_cluster.client.unmarked_uses import use_in_home

    return use_in_home(home, goal)


def predates_marks(goal: Goal) -> bool:
    """Whether it can be a goal of release 0.1.0, which had neither field."""
    return not (goal.change or goal.evidence.log)


def not_applied(goal: Goal, use: Use | None) -> Conflict:
    why = WHY_NOT.get(use or "", "has no record of writing this patch")
    return Conflict(
        "not_applied",
        f"Genesis {why}, so no file was touched\n"
        f"To revert it by hand, give `git apply -R` the `patch` from `genesis show {goal.id} --json`.",
    )
