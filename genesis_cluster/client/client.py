"""The client. Its methods are in its base classes, by job. Here are the parts that need several of those."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING, Self

from genesis_cluster.client.applying import Applying
from genesis_cluster.client.node_control import NodeControl
from genesis_cluster.client.submitting import Submitting
from genesis_cluster.v1.goal_pb2 import Goal

if TYPE_CHECKING:
    from genesis_cluster.client.actions import Actions
    from genesis_cluster.client.chat import Chats
    from genesis_cluster.client.improvements import Improvements


class Client(Submitting, Applying, NodeControl):
    """A home's node is started on the first call that needs it. Failures raise a `GenesisError`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def actions(self) -> Actions:
        from genesis_cluster.client.actions import Actions
        from genesis_cluster.faculties.trust.effectors.effector import Place

        place = Place(self.home, os.environ, self._patch_of, self._report_use, self._solve_in)
        return Actions(self.connection, place)

    @cached_property
    def chats(self) -> Chats:
        from genesis_cluster.client.chat import Chats

        return Chats(self, self.projects, self._solve_in)

    @cached_property
    def improvements(self) -> Improvements:
        from genesis_cluster.client.improvements import Improvements

        return Improvements(self, self.actions, self.wait)

    def _solve_in(self, description: str, repo: str, test: str | None) -> Goal:
        return self.solve(description, repo=repo, test=test)
