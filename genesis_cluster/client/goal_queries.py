"""The client's methods for goals that have begun. The node answers, or else the home's store."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, TypeVar

from genesis_cluster.client.local import NeedsNode
from genesis_cluster.client.session import Session
from genesis_cluster.node.placement import is_elsewhere
from genesis_cluster.node.record import is_held
from genesis_cluster.v1 import planner_pb2 as pb
from genesis_cluster.v1.goal_pb2 import Goal

if TYPE_CHECKING:
    from genesis_cluster.base.logs.store import Run
    from genesis_cluster.client.local.goals import LocalGoals
    from genesis_cluster.client.node_goals import NodeGoals

T = TypeVar("T")


class GoalQueries(Session):
    def watch(self, goal_id: str) -> Iterator[Goal]:
        """The goal now and after each change, until it is done. It is given any API key that it waits for."""
        if local := self._without_node(goal_id):
            with suppress(NeedsNode):
                yield from local.watch(goal_id)
                return
        yield from self._node_goals.watch(goal_id)

    def wait(self, goal_id: str) -> Goal:
        *_, goal = self.watch(goal_id)
        return goal

    def show(self, goal_id: str) -> Goal:
        return self._ask(goal_id, lambda goals: goals.get(goal_id))

    def journal(self, goal_id: str) -> list[pb.JournalLine]:
        return self._ask(goal_id, lambda goals: goals.journal(goal_id))

    def find_log(self, prefix: str) -> Run:
        """In the home's spool. The log of a verdict on a remote node is copied there first."""
        from genesis_cluster.base.logs.store import KEEP_SECONDS, Spool

        spool, wanted = Spool(self.home), prefix.strip().lower()
        if wanted.isalnum() and not spool.runs(wanted) and self.settings.node:
            since = time.time() - KEEP_SECONDS
            for goal in takewhile(lambda goal: goal.created.seconds > since, self.goals()):
                # The id becomes a file's name.
                if (log := goal.evidence.log).startswith(wanted) and log.isalnum():
                    kept = self.connection.ask(lambda node: node.planner.GetLog, pb.GetLogRequest(id=goal.id))
                    spool.keep(log, goal.evidence.test_command, kept.output)
                    spool.prune(sparing=log)
                    break
        return spool.find(prefix)

    def goals(self, *, first_page: int = 0) -> Iterator[Goal]:
        """Newest first. A small `first_page` makes a look at the newest few cheap."""
        request = pb.ListGoalsRequest(page_size=first_page)
        while True:
            page = self._ask("", lambda goals: goals.page(request))
            yield from page.goals
            if not page.next_page_token:
                return
            request.page_token, request.page_size = page.next_page_token, 0

    def cancel(self, goal_id: str) -> Goal:
        return self._ask(goal_id, lambda goals: goals.cancel(goal_id))

    @cached_property
    def _node_goals(self) -> NodeGoals:
        from genesis_cluster.client.node_goals import NodeGoals

        return NodeGoals(self.connection)

    def _without_node(self, goal_id: str) -> LocalGoals | None:
        """The home's store is read directly while no node runs, and for a goal that this client runs."""
        if (local := self._local.made) and goal_id in local.started:
            return local
        return None if is_elsewhere(self.home, self._destination) or is_held(self.home) else self._local.get()

    def _ask(self, goal_id: str, question: Callable[[LocalGoals | NodeGoals], T]) -> T:
        if local := self._without_node(goal_id):
            with suppress(NeedsNode):
                return question(local)
        return question(self._node_goals)
