"""The dream actor, started on first use."""

from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.planner import PLANNER, PlannerActor
from genesis_cluster.actors.remote import Described, find, part_of, spawn
from genesis_cluster.home import Home
from genesis_cluster.learning.dream.dreamer import Dreamer, Surroundings

THREADS = 32


class DreamActor(Dreamer, Described):
    kind = "dream"

    def __init__(self, home: Home) -> None:
        planner: PlannerActor = find(PLANNER)
        around = Surroundings(
            lazy_memory(home),
            part_of(planner, "experience"),
            part_of(planner, "experience.library"),
            planner.busy,
        )
        super().__init__(home.dreams, around)
        self.resume()


def dreamer_of(home: Home) -> Dreamer:
    return spawn(DreamActor, "dream", THREADS, home, shared=True)
