"""The dream actor, started on first use."""

from genesis_cluster.actors.blobs import PLANNER
from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.remote import Described, NodeConfig, find, spawn
from genesis_cluster.faculties.learning.dream.dreamer import Dreamer, DreamServices

THREADS = 32


class DreamActor(Dreamer, Described):
    kind = "dream"

    def __init__(self, node_config: NodeConfig) -> None:
        Described.__init__(self, node_config)
        planner = find(PLANNER)
        around = DreamServices(
            lazy_memory(node_config), planner.experience, planner.experience.library, planner.busy
        )
        super().__init__(node_config.home.dreams, around)
        self.resume()


def dreamer_of(node_config: NodeConfig) -> Dreamer:
    return spawn(DreamActor, "dream", THREADS, node_config, shared=True)
