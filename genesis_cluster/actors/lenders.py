"""The peer actor, as the planner has it. It is not loaded or started until a goal is sent to a peer."""

from functools import cached_property

from genesis_cluster.actors.remote import NodeConfig
from genesis_cluster.base.faculty_registry import require
from genesis_cluster.core.planning.services import Lenders
from genesis_cluster.internal.lending_pb2 import Borrowing, PeerNews


class RemoteLenders:
    def __init__(self, config: NodeConfig) -> None:
        self._config = config

    def advance(self, borrowing: Borrowing) -> PeerNews:
        require("peers", self._config.settings.without)
        return self._lenders.advance(borrowing)

    @cached_property
    def _lenders(self) -> Lenders:
        from genesis_cluster.actors.peers import peers_of

        return peers_of(self._config).part(lambda actor: actor.borrowing).remote
