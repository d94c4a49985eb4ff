"""What a rule is given: who calls, and the parts of the node that it may consult."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.actors.parts import on_first_use
from genesis_cluster.base.faculty_registry import require
from genesis_cluster.core.planning.records import Records
from genesis_cluster.node.access.uploads import Uploads
from genesis_cluster.v1.node_pb2 import NamedToken

if TYPE_CHECKING:
    from genesis_cluster.faculties.chat.conversations import Conversations
    from genesis_cluster.faculties.memory.store import MemoryStore


class NodeParts:
    """Each is opened when a rule first needs it, so a node without named tokens opens none."""

    def __init__(self, actors: NodeActors) -> None:
        self._config = actors.config
        self.settings = actors.config.settings

    @on_first_use
    def records(self) -> Records:
        return Records(self._config.home)

    @on_first_use
    def uploads(self) -> Uploads:
        return Uploads(self._config.home)

    @on_first_use
    def memory(self) -> MemoryStore:
        return lazy_memory(self._config)

    @on_first_use
    def conversations(self) -> Conversations:
        from genesis_cluster.actors.chat import conversations_of

        require("chat", self.settings.without)
        return conversations_of(self._config).remote


@dataclass(frozen=True)
class Caller:
    token: NamedToken
    token_hash: str
    """It tells the token from an earlier one of the same name."""
    is_local: bool
    """The call came over loopback."""
    node: NodeParts


Proceed = Callable[[Any], Any]
"""Answers a request, as the service would."""
Rule = Callable[[Caller, Any, Proceed], Any]
"""Stands around one method. It may refuse the request or change it, and leave things out of the answer."""
