"""The actors that every node runs."""

import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Self

from genesis_cluster.actors import sandbox
from genesis_cluster.actors.blobs import PLANNER
from genesis_cluster.actors.chat import conversations_of
from genesis_cluster.actors.dream import dreamer_of
from genesis_cluster.actors.evaluator import EvaluatorActor
from genesis_cluster.actors.forgetting import Forgetting
from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.merging import Merging
from genesis_cluster.actors.mind import MindActor, mind_of
from genesis_cluster.actors.peers import peers_of
from genesis_cluster.actors.planner import PlannerActor, most_running
from genesis_cluster.actors.remote import NodeConfig, Poll, given_up, spawn
from genesis_cluster.base.telemetry import metrics
from genesis_cluster.faculties.learning.dream.dreamer import Dreamer
from genesis_cluster.faculties.memory.store import MemoryStore
from genesis_cluster.peers.peers import Peers
from genesis_cluster.v1.mind_pb2 import WatchedRepo
from genesis_cluster.v1.node_pb2 import Actor

ANSWER_SECONDS = 2


@dataclass(frozen=True)
class NodeActors:
    node_config: NodeConfig
    planner: PlannerActor
    evaluator: EvaluatorActor
    workers: list[sandbox.SandboxActor]
    """Those that stay. On a cluster there are none, since the planner hires them all."""
    memory: MemoryStore
    dreamer: Callable[[], Dreamer]
    peers: Callable[[], Peers]
    mind: Callable[[], MindActor]
    """These three start their actors, the first time."""
    _descriptions: Poll = field(default_factory=lambda: Poll("describe", ANSWER_SECONDS))
    _reports: Poll = field(default_factory=lambda: Poll("report", ANSWER_SECONDS))

    @classmethod
    def start(cls, node_config: NodeConfig, callers: int) -> Self:
        """`callers` is how many calls from outside may wait on the planner at once."""
        settings = node_config.settings
        # Searches and verdicts each have that many places; spare threads take their `release`.
        threads = 2 * min(most_running(), max(2, settings.max_workers)) + 16
        names = _sandbox_names(0 if settings.address else settings.workers)
        evaluator = spawn(EvaluatorActor, "evaluator", threads, node_config)
        pool = [spawn(sandbox.SandboxActor, name, sandbox.THREADS, node_config) for name in names]
        planner = spawn(
            PlannerActor, PLANNER, callers + threads + settings.max_workers, node_config, "evaluator", names
        )
        for actor in (planner, evaluator, *pool):
            actor.describe()
        dreamer, peers = cache(lambda: dreamer_of(node_config)), cache(lambda: peers_of(node_config))
        if node_config.home.identity.exists():
            peers()
        mind = cache(lambda: mind_of(node_config))
        return cls(node_config, planner, evaluator, pool, lazy_memory(node_config), dreamer, peers, mind)

    def forgetting(self) -> Forgetting:
        conversations = cache(lambda: conversations_of(self.node_config))
        return Forgetting(
            self.node_config.home, self.memory, self.planner.records, conversations, self.peers, self.mind
        )

    def merging(self) -> Merging:
        return Merging(self.node_config.home, self.memory, lambda: conversations_of(self.node_config))

    def lost(self) -> list[str]:
        """The actors that a node cannot do without, and that Ray has given up."""
        return given_up([PLANNER, "evaluator", *_sandbox_names(len(self.workers))])

    def is_expected(self) -> bool:
        """Whether something outside counts on the node's being up."""
        paired = self.node_config.home.identity.exists() and self.peers().is_expected()
        return paired or bool(self.watches())

    def watches(self) -> list[WatchedRepo]:
        """A mind that has never run has none, and is not started to say so."""
        return (
            self.mind().watches()
            if self.node_config.settings.mind and self.node_config.home.mind.exists()
            else []
        )

    def describe(self) -> list[Actor]:
        return sorted(self._descriptions.answers(), key=lambda actor: actor.name)

    def readings(self, with_gauges: bool) -> list[metrics.Reading]:
        reports = self._reports.answers(with_gauges)
        kinds = Counter(kind for kind, _ in reports)
        return [
            *metrics.take_readings(),
            *(reading for _, readings in reports for reading in readings),
            *(metrics.ACTORS.reading(kinds[kind], kind) for kind in metrics.ACTORS.values),
            metrics.DISK.reading(shutil.disk_usage(self.node_config.home.path).free),
        ]


def _sandbox_names(count: int) -> list[str]:
    return [f"sandbox-{number}" for number in range(count)]
