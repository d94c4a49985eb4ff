"""The dream actor, started on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING

from genesis_cluster.actors.faculties import faculties_of
from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.parts import on_first_use
from genesis_cluster.actors.planner_access import find_planner
from genesis_cluster.actors.remote import Described, NodeConfig, Remote, shared
from genesis_cluster.core.planning.patience import in_background

if TYPE_CHECKING:
    from genesis_cluster.faculties.learning.dream.dreamer import Dreamer

THREADS = 32


class DreamActor(Described):
    kind = "dream"

    def __init__(self, config: NodeConfig) -> None:
        super().__init__(config)
        # After a crash, the dream goes on unasked.
        in_background(None, "dreams", lambda: self.dreamer.resume())

    @on_first_use
    def dreamer(self) -> Dreamer:
        from genesis_cluster.faculties.learning.dream.dreamer import Dreamer, DreamServices

        experience = faculties_of(self.config).part(lambda actor: actor.experience)
        library = experience.part(lambda experience: experience.library)
        services = DreamServices(
            lazy_memory(self.config), experience.remote, library.remote, find_planner().remote.busy
        )
        return Dreamer(self.config.home.dreams, services)


def dreamer_of(config: NodeConfig) -> Remote[Dreamer]:
    return shared(DreamActor, "dream", THREADS, config).part(lambda actor: actor.dreamer)
