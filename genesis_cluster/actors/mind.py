"""The mind actor, started at the first tick or on first use."""

from genesis_cluster.actors.blobs import PLANNER
from genesis_cluster.actors.dream import dreamer_of
from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.remote import Described, NodeConfig, find, spawn
from genesis_cluster.faculties.mind.mind import Mind
from genesis_cluster.faculties.mind.services import MindServices
from genesis_cluster.faculties.mind.tick_thread import TickThread

THREADS = 8


class MindActor(Mind, Described):
    kind = "mind"

    def __init__(self, node_config: NodeConfig) -> None:
        Described.__init__(self, node_config)
        planner, memory = find(PLANNER), lazy_memory(node_config)
        around = MindServices(
            planner,
            planner.gate,
            planner.steering,
            planner.experience.library,
            lambda: memory if node_config.home.memory.exists() else None,
            lambda: dreamer_of(node_config).start(False),
        )
        super().__init__(node_config.home.mind, node_config.settings, around)
        self.tick_thread = TickThread(self)


def mind_of(node_config: NodeConfig) -> MindActor:
    return spawn(MindActor, "mind", THREADS, node_config, shared=True)
