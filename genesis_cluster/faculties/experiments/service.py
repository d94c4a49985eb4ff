"""Keeps experiments, and runs their trials one at a time. A stored trial never changes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from threading import Condition

from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.table import Table
from genesis_cluster.core.models.choice import key_names
from genesis_cluster.core.planning.admission import check_id, check_workspace
from genesis_cluster.core.planning.planner import Planner
from genesis_cluster.core.planning.records import Records, shield
from genesis_cluster.core.planning.services import Resources
from genesis_cluster.errors import InputError, Interrupted, TransientFault
from genesis_cluster.faculties.experiments.admission import blobs_of, check_spec, hash_of, place_of
from genesis_cluster.faculties.experiments.comparison import tally_of
from genesis_cluster.faculties.experiments.task_run import Equipment, TaskRun
from genesis_cluster.faculties.learning.lineage import Lineage
from genesis_cluster.v1 import experiment_pb2 as pb
from genesis_cluster.v1.evolution_pb2 import Genome
from genesis_cluster.v1.experiment_pb2 import Experiment, TrialRecord
from genesis_cluster.v1.goal_pb2 import Status
from genesis_cluster.v1.workspace_pb2 import Snapshot


class ExperimentRunner:
    def __init__(
        self, database: Database, records: Records, planner: Planner, resources: Resources, lineage: Lineage
    ) -> None:
        self._database = database
        self._records = records
        self._lineage = lineage
        self._equipment = Equipment(records, planner, resources, Table(database, "scores", pb.Score))
        self._designs = Table(database, "experiment-designs", Experiment)
        self._summaries = Table(database, "experiments", Experiment)
        """The same without tasks, and with the totals so far."""
        self._trials = Table(database, "trials", TrialRecord)
        self._changed = Condition()
        self._turns: set[str] = set()
        self._running: dict[str, TaskRun] = {}

    def create(self, request: pb.CreateExperimentRequest, genome: Genome | None = None) -> Experiment:
        check_id(request.id)
        if earlier := self._summaries.get(request.id):
            return earlier
        design = Experiment(id=request.id, spec=request.spec, recorded=request.recorded)
        spec = design.spec
        self.admit(spec, design.recorded)
        self._records.blobs.pin(blobs_of(spec, design.recorded, partial(self._records.load, Snapshot)))
        for kit in {task.workspace.environment.kit.snapshot for task in spec.tasks} - {""}:
            self._records.blobs.pin([kit, *(file.digest for file in self._records.load(Snapshot, kit).files)])
        if not design.recorded:
            spec.genome.CopyFrom(self._lineage.current() if genome is None else genome)
        design.created.GetCurrentTime()
        design.genesis_version = version("genesis_cluster")
        design.solved.total = len(design.recorded) or len(spec.tasks) * spec.trials
        summary = Experiment.FromString(design.SerializeToString())
        summary.ClearField("recorded")
        summary.spec.ClearField("tasks")
        with self._database.write() as transaction:
            self._designs.put(design.id, design, transaction)
            self._summaries.put(design.id, summary, transaction)
        return summary

    def admit(self, spec: pb.ExperimentSpec, recorded: Sequence[TrialRecord] = ()) -> None:
        """Check it, and give its tasks their hashes."""
        check_spec(spec, recorded)
        for task in spec.tasks:
            check_workspace(task.workspace, self._records)
            environment = task.workspace.environment
            if not (environment.interpreter if task.cases else environment.test_command):
                raise InputError(
                    "bad_experiment", f"task {task.id[:80]!r} has no interpreter or test command\nGive one."
                )
            task.goal = redact(task.goal)
            task.hash = hash_of(task)

    def advance(self, experiment_id: str, api_keys: Mapping[str, str], call: str) -> Experiment:
        """The summary, with the trial that was run. `call` is a name to `abandon` it by."""
        with self._turn(experiment_id := self._find(experiment_id).id):
            summary, design = self._find(experiment_id), self._design(experiment_id)
            if summary.status:
                return summary
            index = self._trials.count(f"{experiment_id}/")
            record = self._run(design, index, api_keys, call)
            shield(record)
            cases = tally_of(record.score)
            summary.cases.passed += cases.passed
            summary.cases.total += cases.total
            summary.solved.passed += record.score.solved
            if index + 1 == summary.solved.total:
                flawless = summary.solved.passed == summary.solved.total
                summary.status = Status.STATUS_VERIFIED if flawless else Status.STATUS_FAILED
            with self._database.write() as transaction:
                self._trials.put(f"{experiment_id}/{index:06d}", record, transaction)
                self._summaries.put(experiment_id, summary, transaction)
        summary.trials.append(record)
        return summary

    def abandon(self, call: str) -> None:
        if trial := self._running.get(call):
            trial.abandon()

    def abandon_all(self) -> None:
        for call in list(self._running):
            self.abandon(call)

    def get(self, experiment_id: str) -> Experiment:
        experiment = self._find(experiment_id)
        design = self._design(experiment.id)
        experiment.spec.tasks.extend(design.spec.tasks)
        experiment.recorded.extend(design.recorded)
        experiment.trials.extend(self.trials(experiment.id))
        return experiment

    def trials(self, experiment_id: str) -> list[TrialRecord]:
        return self._trials.values(f"{experiment_id}/")

    def listing(self) -> pb.ListExperimentsResponse:
        newest_first = sorted(self._summaries.values(), key=lambda each: -each.created.ToNanoseconds())
        return pb.ListExperimentsResponse(experiments=newest_first)

    def blobs(self, experiment_id: str) -> list[str]:
        experiment = self.get(experiment_id)
        return blobs_of(experiment.spec, experiment.trials, partial(self._records.load, Snapshot))

    def _run(self, design: Experiment, index: int, api_keys: Mapping[str, str], call: str) -> TrialRecord:
        if not design.recorded and (
            missing := [n for n in key_names(design.spec.models) if not api_keys.get(n)]
        ):
            raise InputError("missing_key", f"the experiment's model needs a key\nSet {', '.join(missing)}.")
        trial = self._running[call] = TaskRun(self._equipment, design, *place_of(design.spec, index))
        try:
            if design.recorded:
                return trial.replay(design.recorded[index])
            return (
                trial.solve(api_keys) if design.spec.strategy == pb.STRATEGY_SOLVE else trial.climb(api_keys)
            )
        except Interrupted:
            raise TransientFault("interrupted", "the trial was stopped\nResume the experiment.") from None
        finally:
            self._running.pop(call, None)

    @contextmanager
    def _turn(self, experiment_id: str) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: experiment_id not in self._turns)
            self._turns.add(experiment_id)
        try:
            yield
        finally:
            with self._changed:
                self._turns.remove(experiment_id)
                self._changed.notify_all()

    def _find(self, prefix: str) -> Experiment:
        return self._summaries.find(prefix, "experiment", "genesis experiment list")

    def _design(self, experiment_id: str) -> Experiment:
        return self._designs.get(experiment_id) or Experiment()
