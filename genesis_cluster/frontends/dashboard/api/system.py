"""The node, and all that is connected to it."""

from collections import Counter
from collections.abc import Sequence

from genesis_cluster.base.home import Home
from genesis_cluster.frontends.dashboard.calls import Area, Document, changes
from genesis_cluster.frontends.dashboard.history import Brief
from genesis_cluster.frontends.dashboard.paging import PAGE
from genesis_cluster.frontends.gateway.prices import cost_of
from genesis_cluster.frontends.gateway.receipts import totals
from genesis_cluster.frontends.setup.editors import connected_editors
from genesis_cluster.v1.node_pb2 import NodeStatus
from genesis_cluster.v1.peer_pb2 import Peer
from genesis_cluster.v1.tool_pb2 import ListToolsResponse

GOALS_FOLLOWED = 10


class System(Area):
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
        return {"goals": spending_of(self.context.history.all(), home), "gateway": totals(home)}

    @changes
    def trust_peer(self, id: str, trusted: bool) -> None:
        self.client.peers.trust(id, trusted)


def spending_of(goals: Sequence[Brief], home: Home) -> Document:
    """`cost` leaves out the `unpriced` tokens, and is None if nothing else was paid for."""
    read, written = Counter[str](), Counter[str]()
    for goal in goals:
        for model, input_tokens, output_tokens in goal.spending:
            read[model] += input_tokens
            written[model] += output_tokens
    spent = read + written
    costs = {model: cost_of(home, model, read[model], written[model]) for model in spent}
    tokens, cost = sum(goal.tokens for goal in goals), sum(filter(None, costs.values()))
    unpriced = tokens > sum(spent[model] for model in spent if costs[model] is not None)
    return {
        "count": len(goals),
        "tokens": tokens,
        "cost": None if unpriced and not cost else cost,
        "unpriced": unpriced,
        "models": [{"name": name, "tokens": used, "cost": costs[name]} for name, used in spent.most_common()],
    }
