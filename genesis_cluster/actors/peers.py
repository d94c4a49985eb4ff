"""The peer actor. It starts on first use, and from then on with each node of its home."""

from genesis_cluster.actors.faculties import faculties_of
from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.planner_access import find_planner
from genesis_cluster.actors.remote import Described, NodeConfig, Remote, shared
from genesis_cluster.core.planning.records import Records
from genesis_cluster.peers.goal_access import GoalAccess
from genesis_cluster.peers.peers import Peers

THREADS = 32


class PeerActor(Peers, Described):
    kind = "peer"

    def __init__(self, config: NodeConfig) -> None:
        Described.__init__(self, config)
        library = faculties_of(config).part(lambda actor: actor.experience.library)
        goals = GoalAccess(Records(config.home), find_planner().remote)
        super().__init__(config.home, lazy_memory(config), library.remote, goals)


def peers_of(config: NodeConfig) -> Remote[PeerActor]:
    return shared(PeerActor, "peer", THREADS, config)
