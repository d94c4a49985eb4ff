"""The dream actor, started on first use."""

from genesis_cluster.actors.blobs import PLANNER
from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.remote import Described, Outfit, find, spawn
from genesis_cluster.learning.dream.dreamer import Dreamer, Surroundings

THREADS = 32


class DreamActor(Dreamer, Described):
    kind = "dream"

    def __init__(self, outfit: Outfit) -> None:
        Described.__init__(self, outfit)
        planner = find(PLANNER)
        around = Surroundings(
            lazy_memory(outfit), planner.experience, planner.experience.library, planner.busy
        )
        super().__init__(outfit.home.dreams, around)
        self.resume()


def dreamer_of(outfit: Outfit) -> Dreamer:
    return spawn(DreamActor, "dream", THREADS, outfit, shared=True)
