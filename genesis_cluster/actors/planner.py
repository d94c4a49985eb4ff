from collections.abc import Sequence

from filelock import FileLock

from genesis_cluster.actors.engine import Engines
from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.remote import Described, find
from genesis_cluster.home import Home
from genesis_cluster.learning.evolution.breeder import Breeder
from genesis_cluster.learning.experience import Experience
from genesis_cluster.learning.experiments.laboratory import Laboratory
from genesis_cluster.models.breakers import Breakers
from genesis_cluster.models.routing import open_model
from genesis_cluster.planning.crew import Crew, Judge, Pool, Worker
from genesis_cluster.planning.planner import Planner
from genesis_cluster.planning.records import Records
from genesis_cluster.storage.database import Database

PLANNER = "planner"


class PlannerActor(Planner, Described):
    kind = "planner"

    def __init__(self, home: Home, evaluator_name: str, worker_names: Sequence[str]) -> None:
        # Names, not handles: Ray does not promise that a handle outlives the restart of its receiver.
        judge: Judge = find(evaluator_name)
        workers: list[Worker] = [find(name) for name in worker_names]
        # The planner of a node that was killed can outlive it by a moment.
        self._sole_writer = FileLock(home.goals / "planner.lock", thread_local=False)
        self._sole_writer.acquire()
        engines = self._engines = Engines()
        breakers = Breakers()
        records, learned = Records(home), Database(home.learning)
        self.experience = Experience(learned, records)
        crew = Crew(
            judge,
            Pool(workers),
            lambda models, keys: open_model(models, keys, breakers, engines.address),
            lazy_memory(home),
            self.experience,
        )
        super().__init__(records, crew, max_running=max(2, len(workers)))
        self.laboratory = Laboratory(learned, self, crew, self.experience.lineage)
        self.breeder = Breeder(self.laboratory, self.experience.lineage)

    def busy(self) -> bool:
        return self.laboratory.busy() or super().busy()

    def close(self) -> None:
        self.laboratory.abandon_all()
        super().close()

    def read_blobs(self, digests: Sequence[str]) -> list[bytes]:
        return self.records.blobs.read(digests)

    def tidy(self) -> bool:
        if tidied := super().tidy():
            self._engines.unload()
        return tidied
