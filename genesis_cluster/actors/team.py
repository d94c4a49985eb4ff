"""The actors that every node runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

from genesis_cluster.actors.dream import dreamer_of
from genesis_cluster.actors.evaluator import EvaluatorActor
from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.planner import PLANNER, PlannerActor
from genesis_cluster.actors.remote import describe_all, spawn
from genesis_cluster.actors.sandbox import SandboxActor
from genesis_cluster.home import Home
from genesis_cluster.learning.dream.dreamer import Dreamer
from genesis_cluster.memory.store import MemoryStore
from genesis_cluster.v1.node_pb2 import Actor


@dataclass(frozen=True)
class Team:
    planner: PlannerActor
    evaluator: EvaluatorActor
    workers: list[SandboxActor]
    memory: MemoryStore
    dreamer: Callable[[], Dreamer]
    """Starts it, the first time."""

    @classmethod
    def start(cls, home: Home, workers: int, callers: int) -> Self:
        """`callers` is how many calls from outside may wait on the planner at once."""
        # A running goal makes one call at a time on each of these; spare threads take its `release`.
        threads = 2 * workers + 16
        names = [f"sandbox-{number}" for number in range(workers)]
        evaluator = spawn(EvaluatorActor, "evaluator", threads, home)
        pool = [spawn(SandboxActor, name, threads, home) for name in names]
        planner = spawn(PlannerActor, PLANNER, callers + threads, home, "evaluator", names)
        for actor in (planner, evaluator, *pool):
            actor.describe()
        return cls(planner, evaluator, pool, lazy_memory(home), cache(lambda: dreamer_of(home)))

    def describe(self) -> list[Actor]:
        return describe_all(seconds=2)
