"""The worker's side: keeps each goal's proposers, and runs each task on a thread of its own."""

from __future__ import annotations

import importlib
import pkgutil
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from genesis_cluster.core.planning.hosting.messages import Order, Outcome, Reply, Status
from genesis_cluster.core.planning.hosting.relay import Relay
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.workspace.trees import Trees

# It is imported on first use, so that a process that only names this class loads no proposer.
if TYPE_CHECKING:
    from genesis_cluster.core.planning.hosting.tasks import Project, Tasks

# A goal learns this soon that it may give up on a proposer.
REPLY_SECONDS = 0.25


def load_proposers() -> None:
    """Now, and not when a goal first needs them."""
    from genesis_cluster.core import proposers

    for module in pkgutil.walk_packages(proposers.__path__, f"{proposers.__name__}."):
        importlib.import_module(module.name)


@dataclass
class _Proposer:
    relay: Relay
    tasks: Tasks
    orders: int = 0


@dataclass
class _Goal:
    project: Project
    held: ExitStack
    proposers: dict[int, _Proposer] = field(default_factory=dict)


class ProposerHost:
    def __init__(self, trees: Trees) -> None:
        self._snapshots = trees
        self._goals: dict[str, _Goal] = {}

    def suspects(self, snapshot: str, problem: Problem, most: int) -> list[tuple[str, int]]:
        from genesis_cluster.core.planning.hosting.suspects import suspects_of

        with self._snapshots.checkout(snapshot) as tree:
            return suspects_of(replace(problem, files=tree.files))[:most]

    def open_goal(self, handle: str, snapshot: str, problem: Problem) -> None:
        from genesis_cluster.core.planning.hosting.tasks import Project

        self.close_goal(handle)
        held = ExitStack()
        tree = held.enter_context(self._snapshots.checkout(snapshot))
        self._goals[handle] = _Goal(Project(replace(problem, files=tree.files)), held)

    def carry_out(self, handle: str, order: Order) -> Reply:
        from genesis_cluster.core.planning.hosting.tasks import Tasks

        if not (goal := self._goals.get(handle)):
            return Status.UNKNOWN
        if order.opening and order.proposer not in goal.proposers:
            relay = Relay()
            goal.proposers[order.proposer] = _Proposer(relay, Tasks(goal.project, order.opening, relay))
        proposer = goal.proposers.get(order.proposer)
        if not proposer or proposer.orders != order.number:
            return Status.UNKNOWN
        proposer.orders += 1
        relay, content = proposer.relay, order.content
        relay.context_tokens = order.context_tokens
        (relay.cancel.set if order.stop else relay.cancel.clear)()
        if isinstance(content, Outcome):
            relay.answer(content)
        elif content:
            relay.start(lambda: proposer.tasks.perform(content))
        return relay.reply(REPLY_SECONDS)

    def close_goal(self, handle: str) -> None:
        if goal := self._goals.pop(handle, None):
            for proposer in list(goal.proposers.values()):
                proposer.relay.close()
            goal.held.close()

    def close_goals(self) -> None:
        """When their planner is gone."""
        for handle in list(self._goals):
            self.close_goal(handle)
