"""All that the mind can see and do. In a node, the planner, memory and dreams are other actors'."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from genesis_cluster.core.planning.planner import Planner
from genesis_cluster.faculties.learning.schemas.library import Library
from genesis_cluster.faculties.memory.store import MemoryStore
from genesis_cluster.faculties.trust.gate import Gate
from genesis_cluster.v1.temperament_pb2 import Temperament


class Gauges(Protocol):
    def temperament(self) -> Temperament: ...

    def note_decision(self, gauge: str, text: str) -> None: ...


@dataclass(frozen=True)
class MindServices:
    planner: Planner
    gate: Gate
    gauges: Gauges
    library: Library
    memory: Callable[[], MemoryStore | None]
    """None while nothing was ever stored, so that looking does not start its actor."""
    dream: Callable[[], object]
    clock: Callable[[], float] = time.time
