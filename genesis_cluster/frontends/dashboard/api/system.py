"""The node, and all that is connected to it."""

from collections.abc import Iterator

from genesis_cluster.frontends.dashboard.calls import Area, Document, changes
from genesis_cluster.frontends.dashboard.context import Context
from genesis_cluster.frontends.dashboard.paging import PAGE
from genesis_cluster.frontends.dashboard.spending import Spending, priced
from genesis_cluster.frontends.gateway.receipts import totals
from genesis_cluster.frontends.setup.editors import connected_editors
from genesis_cluster.v1.node_pb2 import NodeStatus
from genesis_cluster.v1.peer_pb2 import Peer
from genesis_cluster.v1.tool_pb2 import ListToolsResponse

GOALS_FOLLOWED = 10


class System(Area):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._finished: dict[str, Spending] = {}
        """By experiment."""

    def status(self) -> NodeStatus:
        return self.client.status()

    def events(self) -> list[Document]:
        """The newest lines of the latest goals' journals."""
        lines = [
            (line, goal.id)
            for goal in self.context.history.page(GOALS_FOLLOWED)[0]
            for line in self.client.journal(goal.id)[-PAGE:]
        ]
        lines.sort(key=lambda each: -each[0].time.ToNanoseconds())
        return [{"goal": goal_id, "line": line} for line, goal_id in lines[:PAGE]]

    def peers(self) -> list[Peer]:
        # Asking would start the peer actor, which an instance that was never paired has no use for.
        if not self.client.connection.remote and not self.client.home.peers.exists():
            return []
        return list(self.client.peers.overview().peers)

    def tools(self) -> ListToolsResponse:
        return self.client.tools.list()

    def editors(self) -> object:
        return connected_editors(self.client.home)

    def usage(self) -> Document:
        home = self.client.home
        return {
            "goals": priced([goal.spending for goal in self.context.history.all()], home),
            "experiments": priced(list(self._experiments()), home),
            "gateway": totals(home),
        }

    @changes
    def trust_peer(self, id: str, trusted: bool) -> None:
        self.client.peers.trust(id, trusted)

    def _experiments(self) -> Iterator[Spending]:
        """Their trials are in no list of goals."""
        for experiment in self.client.experiments.all():
            if not (spending := self._finished.get(experiment.id)):
                spending = Spending.of(
                    *(each.usage for each in self.client.experiments.get(experiment.id).trials)
                )
            if experiment.status:
                self._finished[experiment.id] = spending
            yield spending
