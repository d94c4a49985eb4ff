"""The client's methods that write a goal's patch to its repository, and take it back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from genesis_cluster.client.applied import (
    check_destination,
    not_applied,
    notice_revert,
    predates_marks,
    record_use,
)
from genesis_cluster.client.parts import Parts
from genesis_cluster.core.planning.patience import answer_or
from genesis_cluster.core.workspace.apply import apply_changes, can_apply, undo_changes
from genesis_cluster.errors import GenesisError, InputError
from genesis_cluster.node.placement import is_elsewhere
from genesis_cluster.v1.goal_pb2 import Goal, Status
from genesis_cluster.v1.workspace_pb2 import Changes

if TYPE_CHECKING:
    from genesis_cluster.client.actions import Actions

# Enough for the gate's actor to start on a busy machine.
GATE_SECONDS = 30


class Applying(Parts, ABC):
    @property
    @abstractmethod
    def actions(self) -> Actions: ...

    def can_apply(self, goal_id: str) -> bool:
        """Whether the files that the goal's patch touches are as they were before it."""
        goal, changes = self._patch_of(goal_id)
        return can_apply(Path(goal.repo), changes)

    def apply(self, goal_id: str) -> Goal:
        """Write the goal's patch to its repository. Raises `Conflict` if a touched file has changed."""
        goal, changes = self._patch_of(goal_id)
        check_destination(self.home, goal)
        apply_changes(Path(goal.repo), changes)
        self._report_use(goal, undone=False)
        # The files have been written, so a trust gate that hangs must not hold the command.
        answer_or(None, "trust", lambda: self._settle_offer(goal), GATE_SECONDS)
        return goal

    def undo(self, goal_id: str) -> Goal:
        """Take back a patch that Genesis wrote. Raises `Conflict` for any other, even if it is there."""
        goal, changes = self._patch_of(goal_id)
        use = notice_revert(self.home, goal, changes)
        if not use and predates_marks(goal) and is_elsewhere(self.home, self._destination):
            from genesis_cluster.client.unmarked_uses import use_at_node

            use = use_at_node(goal, self.learning.schemas(), self.actions.audit())
        if use != "applied":
            raise not_applied(goal, use)
        undo_changes(Path(goal.repo), changes)
        self._report_use(goal, undone=True)
        return goal

    def _settle_offer(self, applied: Goal) -> None:
        from genesis_cluster.faculties.trust.effectors.files import ApplyPatch

        done = ApplyPatch(goal=applied.id)
        with suppress(GenesisError):
            if not self._without_node(""):
                self.actions.settle_offer(done)
            elif self.home.trust.exists():
                from genesis_cluster.client.local.offers import settle_offer

                settle_offer(self.home, done.action())

    def _report_use(self, goal: Goal, undone: bool) -> None:
        record_use(self.home, goal, undone=undone)
        try:
            if schema := self._ask("", lambda goals: goals.report_use(goal, undone)):
                readily = "less" if undone else "more"
                self._notify(f"Genesis will try this kind of fix {readily} readily (schema {schema}).")
        except GenesisError as error:
            # The files have been written, and that must not look like a failure.
            self._notify(f"nothing was learned from this: {error.message}")

    def _patch_of(self, goal_id: str) -> tuple[Goal, Changes]:
        goal = self.show(goal_id)
        if goal.status not in (Status.STATUS_VERIFIED, Status.STATUS_NEEDS_REVIEW):
            raise InputError(
                "no_patch", f"goal {goal.id} has no patch that passed\n`genesis show {goal.id}` says why."
            )
        return goal, self._ask(goal.id, lambda goals: goals.changes(goal.id))
