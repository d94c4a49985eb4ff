"""The planner actor: the queue, the goal store, the pool and the model engines. It holds no faculty."""

import logging
import os
import time
import uuid
from collections.abc import Mapping, Sequence
from threading import Event, Thread
from typing import TYPE_CHECKING

from filelock import FileLock

from genesis_cluster.actors import sandbox
from genesis_cluster.actors.dream import dreamer_of
from genesis_cluster.actors.engine import Engines
from genesis_cluster.actors.faculties import faculties_of
from genesis_cluster.actors.faculty_ports import RemoteAdvisor, RemoteTools
from genesis_cluster.actors.lenders import RemoteLenders
from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.planner_access import EVALUATOR
from genesis_cluster.actors.remote import Described, NodeConfig, Remote, find, kill, spawn_anywhere
from genesis_cluster.base.telemetry import metrics
from genesis_cluster.config import NodeSettings
from genesis_cluster.core.models.breakers import Breakers
from genesis_cluster.core.models.routing import open_model
from genesis_cluster.core.planning.autoscaler import Autoscaler, WorkerSource
from genesis_cluster.core.planning.kinds import GoalKind, kind_of
from genesis_cluster.core.planning.no_faculties import NoAdvisor, NoMemory, NoTools
from genesis_cluster.core.planning.patience import in_background
from genesis_cluster.core.planning.planner import Planner
from genesis_cluster.core.planning.pool import Pool
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Evaluator, Services, Worker
from genesis_cluster.internal.model_pb2 import Completion, Prompt
from genesis_cluster.stored.goal_pb2 import GoalState
from genesis_cluster.v1.goal_pb2 import Goal

if TYPE_CHECKING:
    from genesis_cluster.actors.dispatcher import DispatcherActor

log = logging.getLogger(__name__)

AUTOSCALER_SECONDS = 0.5
# An evaluator may have been lost, or restarted, although the queue is as it was.
RETELL_SECONDS = 5
UNUSED_MODEL_SECONDS = 600
# On one machine, every running goal also has the evaluator run tests there.
GOALS_FOR_A_CORE = 4


def most_running(settings: NodeSettings) -> int:
    return (
        max(2, settings.max_workers) if settings.address else GOALS_FOR_A_CORE * len(os.sched_getaffinity(0))
    )


class PlannerActor(Planner, Described):
    kind = "planner"

    def __init__(self, config: NodeConfig, worker_names: Sequence[str]) -> None:
        Described.__init__(self, config)
        home, settings = config.home, config.settings
        # Names, not handles: Ray does not promise that a handle outlives the restart of its receiver.
        evaluator: Remote[Evaluator] = find(EVALUATOR)
        workers: list[Remote[Worker]] = [find(name) for name in worker_names]
        pool = Pool(worker.remote for worker in workers)
        # The planner of a node that was killed can outlive it by a moment.
        self._sole_writer = FileLock(home.goals / "planner.lock", thread_local=False)
        self._sole_writer.acquire()
        self.engines, breakers = Engines(config), Breakers()
        self._faculties, self._dreamer = faculties_of(config), dreamer_of(config)
        self._tools = RemoteTools(self._faculties)
        self._learning_sleeps = settings.has("learning")
        self._trials: set[str] = set()
        self.services = Services(
            evaluator.remote,
            pool,
            lambda models, keys: open_model(models, keys, breakers, self.engines.lease),
            lazy_memory(config) if settings.has("memory") else NoMemory(),
            RemoteAdvisor(self._faculties) if settings.has("learning") else NoAdvisor(),
            self._tools if settings.has("tools") else NoTools(),
            host_on=sandbox.host_on,
            lenders=RemoteLenders(config),
        )
        self._evaluator_slots = 1
        slots = (lambda: self._evaluator_slots) if settings.address else None
        super().__init__(Records(home), self.services, most_running(settings), settings.max_queue, slots)
        self._stopping = Event()
        if settings.address:
            Thread(target=self._follow_evaluators, name="evaluators", daemon=True).start()
        if settings.max_workers > len(worker_names):
            source = WorkerSource[Worker](self._add_worker, lambda worker: worker.describe(), kill)  # type: ignore[attr-defined]
            self._autoscaler = Autoscaler(
                pool, source, settings.workers, settings.max_workers, settings.spare_seconds
            )
            Thread(target=self._autoscale, name="autoscaler", daemon=True).start()

    def missing_blobs(self, digests: Sequence[str]) -> list[str]:
        # The first sign of a goal. Learning starts while the client sends it, and while its tests run.
        self._wake_learning()
        return super().missing_blobs(digests)

    def take_on(self, state: GoalState, api_keys: Mapping[str, str]) -> Goal:
        if kind_of(state) is GoalKind.SOLVE:
            self._wake_learning()
        return super().take_on(state, api_keys)

    def complete_for(self, call: str, prompt: Prompt) -> Completion:
        return self._tools.complete_for(call, prompt)

    def start_dream(self) -> None:
        self._dreamer.remote.start(False)

    def note_trial(self, call: str, running: bool) -> None:
        """An experiment's trial keeps the node busy, and has a use for workers."""
        (self._trials.add if running else self._trials.discard)(call)

    def busy(self) -> bool:
        return bool(self._trials) or self.engines.starting() or super().busy()

    def gauges(self) -> list[metrics.Reading]:
        return [metrics.QUEUE.reading(count, state) for state, count in self.depths().items()]

    def tidy(self) -> None:
        super().tidy()
        if not self.busy():
            self.engines.unload(unused_for=UNUSED_MODEL_SECONDS)

    def close(self) -> None:
        self._stopping.set()
        super().close()
        self.engines.unload()

    def _wake_learning(self) -> None:
        if self._learning_sleeps:
            self._learning_sleeps = False
            in_background(None, "learning", self._faculties.remote.prepare_advice)

    def _add_worker(self) -> Worker:
        # On a cluster each takes a CPU, which is what Ray scales by. A lone machine's Ray counts none.
        needs = {"num_cpus": int(bool(self.config.settings.address))}
        name, lose = f"sandbox-{uuid.uuid4().hex[:6]}", self._autoscaler.lose
        return spawn_anywhere(
            sandbox.SandboxActor, name, sandbox.THREADS, needs, self.config, on_loss=lose
        ).remote

    def _follow_evaluators(self) -> None:
        """Their pool grows with the queue, and the queue's places with their pool."""
        dispatcher: Remote[DispatcherActor] = find(EVALUATOR)
        pool, told, told_at = dispatcher.part(lambda actor: actor.pool), -1, 0.0
        while not self._stopping.wait(AUTOSCALER_SECONDS):
            goals, now = self.demand_for_evaluators(), time.monotonic()
            if goals != told or goals > self._evaluator_slots or (goals and now - told_at > RETELL_SECONDS):
                try:
                    slots, told, told_at = pool.remote.expect(goals), goals, now
                    # The pool shrinks while nobody asks.
                    self._evaluator_slots = slots if goals else 1
                    self.fill_places()
                except Exception:
                    log.exception("the evaluators could not be told of the queue")

    def _autoscale(self) -> None:
        while not self._stopping.wait(AUTOSCALER_SECONDS):
            try:
                self._autoscaler.adjust(self.demand() + bool(self._trials))
                self.fill_places()
            except Exception:
                log.exception("the pool could not be adjusted")
