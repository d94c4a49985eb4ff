"""The peer actor. It starts on first use, and from then on with each node of its home."""

from genesis_cluster.actors.blobs import PLANNER
from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.remote import Described, NodeConfig, find, spawn
from genesis_cluster.peers.peers import Peers

THREADS = 32


class PeerActor(Peers, Described):
    kind = "peer"

    def __init__(self, node_config: NodeConfig) -> None:
        Described.__init__(self, node_config)
        super().__init__(node_config.home, lazy_memory(node_config), find(PLANNER).experience.library)


def peers_of(node_config: NodeConfig) -> Peers:
    return spawn(PeerActor, "peer", THREADS, node_config, shared=True)
