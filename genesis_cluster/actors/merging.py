"""Merges two projects' memories together with the chats that made and cite them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from genesis_cluster.base.home import Home
from genesis_cluster.v1.memory_pb2 import MergeProjectsRequest, MergeProjectsResponse

if TYPE_CHECKING:
    from genesis_cluster.faculties.chat.conversations import Conversations
    from genesis_cluster.faculties.memory.store import MemoryStore


@dataclass(frozen=True)
class Merging:
    home: Home
    memory: MemoryStore
    conversations: Callable[[], Conversations]
    """This starts its actor, so it is called only if the home has chats."""

    def merge(self, request: MergeProjectsRequest) -> MergeProjectsResponse:
        response = self.memory.merge_projects(request)
        if self.home.chats.exists() and not request.ids:
            self.conversations().move(request.source, request.target)
        return response
