import logging
import os
import uuid
from collections.abc import Sequence
from dataclasses import replace
from threading import Event, Thread

from filelock import FileLock

from genesis_cluster.actors import sandbox
from genesis_cluster.actors.engine import Engines
from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.remote import Described, NodeConfig, find, kill, spawn_anywhere
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.telemetry import metrics
from genesis_cluster.core.models.breakers import Breakers
from genesis_cluster.core.models.routing import open_model
from genesis_cluster.core.planning.autoscaler import Autoscaler, WorkerSource
from genesis_cluster.core.planning.planner import Planner
from genesis_cluster.core.planning.pool import Pool
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Services, Worker
from genesis_cluster.faculties.experiments.evolution.variant_tester import VariantTester
from genesis_cluster.faculties.experiments.service import ExperimentRunner
from genesis_cluster.faculties.learning.experience import Experience
from genesis_cluster.faculties.mind.temperament.advisor import TemperamentAdvisor
from genesis_cluster.faculties.tools.goal_tools import GoalTools
from genesis_cluster.faculties.tools.service import ToolRequests
from genesis_cluster.faculties.tools.toolset import Toolset
from genesis_cluster.faculties.tools.web import Web
from genesis_cluster.faculties.trust.gate import Gate

log = logging.getLogger(__name__)

AUTOSCALER_SECONDS = 0.5
UNUSED_MODEL_SECONDS = 600
# Every running goal also has the evaluator run tests, and that is on this machine.
GOALS_FOR_A_CORE = 4


def most_running() -> int:
    return GOALS_FOR_A_CORE * len(os.sched_getaffinity(0))


class PlannerActor(Planner, Described):
    kind = "planner"

    def __init__(self, node_config: NodeConfig, evaluator_name: str, worker_names: Sequence[str]) -> None:
        Described.__init__(self, node_config)
        home, settings = node_config.home, node_config.settings
        # Names, not handles: Ray does not promise that a handle outlives the restart of its receiver.
        evaluator, pool = find(evaluator_name), Pool[Worker](map(find, worker_names))
        # The planner of a node that was killed can outlive it by a moment.
        self._sole_writer = FileLock(home.goals / "planner.lock", thread_local=False)
        self._sole_writer.acquire()
        self.engines, breakers = Engines(node_config), Breakers()
        records, learned = Records(home), Database(home.learning)
        self.experience = Experience(learned, records)
        self.gate = Gate(Database(home.trust))
        self.steering = TemperamentAdvisor(home, settings, learned, self.experience, records, self.gate)
        toolset = Toolset(home, self.gate, Web(home.pages, settings.web_allow, settings.browser))
        self._toolset = toolset
        services = Services(
            evaluator, pool, lambda models, keys: open_model(models, keys, breakers, self.engines.lease)
        )
        tools = GoalTools(toolset, services, records)
        services = replace(services, memory=lazy_memory(node_config), advisor=self.steering, tools=tools)
        self.tools = ToolRequests(toolset, services, records)
        super().__init__(records, services, most_running(), settings.max_queue)
        self.gate.on_decision.append(lambda action: self.resume_decided())
        self.experiments = ExperimentRunner(learned, self, services, self.experience.lineage)
        self.variant_tester = VariantTester(self.experiments, self.experience.lineage)
        self._stopping = Event()
        if settings.max_workers > len(worker_names):
            source = WorkerSource[Worker](self._add_worker, lambda worker: worker.describe(), kill)  # type: ignore[attr-defined]
            self._autoscaler = Autoscaler(
                pool, source, settings.workers, settings.max_workers, settings.spare_seconds
            )
            Thread(target=self._autoscale, name="autoscaler", daemon=True).start()

    def read_blobs(self, digests: Sequence[str]) -> list[bytes]:
        return self.records.blobs.read(digests)

    def busy(self) -> bool:
        return self.experiments.busy() or self.engines.starting() or super().busy()

    def gauges(self) -> list[metrics.Reading]:
        return [metrics.QUEUE.reading(count, state) for state, count in self.depths().items()]

    def tidy(self) -> None:
        super().tidy()
        self._services.tools.withdraw_calls()
        self._toolset.server_tools.close(unused_for=UNUSED_MODEL_SECONDS)
        if not self.busy():
            self.engines.unload(unused_for=UNUSED_MODEL_SECONDS)

    def close(self) -> None:
        self._stopping.set()
        self.experiments.abandon_all()
        super().close()
        self._toolset.server_tools.close()
        self.engines.unload()

    def _add_worker(self) -> Worker:
        # On a cluster each takes a CPU, which is what Ray scales by. A lone machine's Ray counts none.
        needs = {"num_cpus": int(bool(self.node_config.settings.address))}
        name, lose = f"sandbox-{uuid.uuid4().hex[:6]}", self._autoscaler.lose
        return spawn_anywhere(
            sandbox.SandboxActor, name, sandbox.THREADS, needs, self.node_config, on_loss=lose
        )

    def _autoscale(self) -> None:
        while not self._stopping.wait(AUTOSCALER_SECONDS):
            try:
                self._autoscaler.adjust(self.demand() + self.experiments.busy())
                self.fill_places()
            except Exception:
                log.exception("the pool could not be adjusted")
