"""A node's actors. Those of the core start with it, and the others when they are first called."""

from __future__ import annotations

import shutil
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from threading import Event
from typing import TYPE_CHECKING, Self

from genesis_cluster.actors import sandbox
from genesis_cluster.actors.dispatcher import DispatcherActor, dispatcher_threads
from genesis_cluster.actors.dream import dreamer_of
from genesis_cluster.actors.evaluator import EvaluatorActor
from genesis_cluster.actors.faculties import FACULTIES_ACTOR, FacultiesActor, faculties_of
from genesis_cluster.actors.planner import PlannerActor, most_running
from genesis_cluster.actors.planner_access import EVALUATOR, PLANNER
from genesis_cluster.actors.remote import NodeConfig, Poll, Remote, not_running, spawn
from genesis_cluster.base.telemetry import metrics
from genesis_cluster.core.planning.patience import PATIENCE_SECONDS, answer_or, in_background
from genesis_cluster.v1.mind_pb2 import WatchedRepo
from genesis_cluster.v1.node_pb2 import Actor

if TYPE_CHECKING:
    from genesis_cluster.actors.peers import PeerActor
    from genesis_cluster.faculties.learning.dream.dreamer import Dreamer

ANSWER_SECONDS = 2
# Enough for an actor to start on a busy machine.
START_SECONDS = 60


@dataclass(frozen=True)
class NodeActors:
    config: NodeConfig
    planner: Remote[PlannerActor]
    evaluator: Remote[EvaluatorActor | DispatcherActor]
    workers: list[Remote[sandbox.SandboxActor]]
    """Those that stay. On a cluster there are none, since the planner starts them all."""
    faculties: Remote[FacultiesActor]
    dreamer: Remote[Dreamer]
    stopping: Event
    _descriptions: Poll = field(default_factory=lambda: Poll("describe", ANSWER_SECONDS))
    _reports: Poll = field(default_factory=lambda: Poll("report", ANSWER_SECONDS))

    @classmethod
    def start(cls, config: NodeConfig, callers: int, stopping: Event) -> Self:
        """`callers` is how many calls from outside may wait on the planner at once."""
        settings = config.settings
        # Searches and verdicts each have that many places; spare threads take their `release`.
        threads = 2 * min(most_running(settings), max(2, settings.max_workers)) + 16
        names = _sandbox_names(0 if settings.address else settings.workers)
        evaluator: Remote[EvaluatorActor | DispatcherActor]
        if settings.address:
            evaluator = spawn(DispatcherActor, EVALUATOR, dispatcher_threads(settings.max_workers), config)
        else:
            evaluator = spawn(EvaluatorActor, EVALUATOR, threads, config)
        pool = [spawn(sandbox.SandboxActor, name, sandbox.THREADS, config) for name in names]
        planner = spawn(PlannerActor, PLANNER, callers + threads + settings.max_workers, config, names)
        for actor in (planner, evaluator, *pool):
            actor.remote.describe()
        actors = cls(config, planner, evaluator, pool, faculties_of(config), dreamer_of(config), stopping)
        if actors.is_paired():
            in_background(None, "peers", lambda: actors.peers.remote.describe())
        return actors

    @cached_property
    def peers(self) -> Remote[PeerActor]:
        from genesis_cluster.actors.peers import peers_of

        return peers_of(self.config)

    def is_paired(self) -> bool:
        return self.config.settings.has("peers") and self.config.home.identity.exists()

    def lost(self) -> list[str]:
        """The actors that a node cannot do without, and that Ray has given up."""
        return not_running([PLANNER, EVALUATOR, *_sandbox_names(len(self.workers))])

    def is_expected(self) -> bool:
        """Whether something outside counts on the node's being up."""
        return answer_or(
            False, "peers", lambda: self.is_paired() and self.peers.remote.is_expected(), START_SECONDS
        ) or answer_or(False, "the mind", lambda: bool(self.watches()), START_SECONDS)

    def watches(self) -> list[WatchedRepo]:
        """A mind that has never run has none, and is not started to say so."""
        if not (self.config.settings.mind and self.config.home.mind.exists()):
            return []
        return self.faculties.part(lambda actor: actor.running_mind).remote.watches()

    def close(self) -> None:
        """Leave unfinished goals at their checkpoints. A trial's goal is cancelled instead."""
        if started := not not_running([FACULTIES_ACTOR]):
            answer_or(None, "experiments", self.faculties.remote.abandon_trials, ANSWER_SECONDS)
        self.planner.remote.close()
        if self.config.settings.address:
            answer_or(None, "the evaluators", self.evaluator.remote.close, PATIENCE_SECONDS)
        if started:
            answer_or(None, "tools", self.faculties.remote.close_servers, PATIENCE_SECONDS)

    def describe(self) -> list[Actor]:
        return sorted(self._descriptions.answers(), key=lambda actor: actor.name)

    def readings(self, with_gauges: bool) -> list[metrics.Reading]:
        reports = self._reports.answers(with_gauges)
        kinds = Counter(kind for kind, _ in reports)
        return [
            *metrics.take_readings(),
            *(reading for _, readings in reports for reading in readings),
            *(metrics.ACTORS.reading(kinds[kind], kind) for kind in metrics.ACTORS.values),
            metrics.DISK.reading(shutil.disk_usage(self.config.home.path).free),
        ]


def _sandbox_names(count: int) -> list[str]:
    return [f"sandbox-{number}" for number in range(count)]
