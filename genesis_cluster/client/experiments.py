"""Experiments, and the evolution that is built on them."""

import os
from collections.abc import Callable
from pathlib import Path

from genesis_cluster.base.home import Home, StrPath
from genesis_cluster.base.ids import new_id
from genesis_cluster.client.connection import Connection
from genesis_cluster.client.sending import Sender
from genesis_cluster.client.tasks import TaskSupply
from genesis_cluster.config import Settings
from genesis_cluster.core.models.choice import api_keys, choose_models, key_names
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.faculties.experiments.bundle import is_bundle, open_bundle, write_bundle
from genesis_cluster.faculties.experiments.comparison import Comparison, compare
from genesis_cluster.faculties.experiments.task_file import STRATEGIES, read_task_file, strategy_named
from genesis_cluster.v1 import experiment_pb2 as pb
from genesis_cluster.v1.evolution_pb2 import Variant
from genesis_cluster.v1.experiment_pb2 import Experiment, ExperimentSpec, Strategy


class Experiments:
    def __init__(
        self, home: Home, settings: Callable[[], Settings], node: Connection, notify: Callable[[str], None]
    ) -> None:
        self._settings = settings
        self._node = node
        self._notify = notify
        self._tasks = TaskSupply(home, settings, Sender(home, node, notify))

    def create(
        self,
        file: StrPath,
        *,
        strategy: str | None = None,
        trials: int | None = None,
        seed: int | None = None,
    ) -> Experiment:
        """Freeze the file's tasks. `finish` runs them."""
        if strategy is not None and not strategy_named(strategy):
            raise InputError("bad_usage", f"there is no strategy {strategy!r}\nUse {', '.join(STRATEGIES)}.")
        spec = self._spec(file)
        programs = any(task.cases for task in spec.tasks)
        usual = Strategy.STRATEGY_CRITIC_REPAIR if programs else Strategy.STRATEGY_SOLVE
        spec.strategy = strategy_named(strategy or "") or spec.strategy or usual
        spec.trials, spec.seed = trials or spec.trials, spec.seed if seed is None else seed
        if spec.strategy != Strategy.STRATEGY_SOLVE and not (spec.models.endpoints or self._settings().model):
            raise EnvironmentFault("model_unreachable", "this strategy needs a model\nName one with --model.")
        return self._node.ask(lambda node: node.experiment.CreateExperiment, _request(spec))

    def create_replay(self, bundle: StrPath, *, python: StrPath | None = None) -> Experiment:
        """`finish` scores the bundle's artifacts again. A repository's tests run with `python`."""
        with open_bundle(Path(bundle)) as opened:
            request = _request(self._tasks.from_bundle(opened, Path(python) if python else None))
            request.recorded.extend(opened.experiment.trials)
        return self._node.ask(lambda node: node.experiment.CreateExperiment, request)

    def finish(
        self, experiment_id: str, progress: Callable[[pb.TrialRecord], None] = lambda trial: None
    ) -> Experiment:
        """Run the trials that remain."""
        experiment = self.get(experiment_id)
        keys = {} if experiment.recorded else api_keys(key_names(experiment.spec.models), os.environ)
        request = pb.AdvanceRequest(id=experiment.id, api_keys=keys)
        while not experiment.status:
            experiment = self._node.ask(lambda node: node.experiment.AdvanceExperiment, request)
            for trial in experiment.trials:
                progress(trial)
        return self.get(experiment.id)

    def get(self, experiment_id: str) -> Experiment:
        return self._node.ask(
            lambda node: node.experiment.GetExperiment, pb.GetExperimentRequest(id=experiment_id)
        )

    def all(self) -> list[Experiment]:
        """Newest first, without their tasks and trials."""
        return list(
            self._node.ask(
                lambda node: node.experiment.ListExperiments, pb.ListExperimentsRequest()
            ).experiments
        )

    def compare(self, baseline: str, challenger: str) -> Comparison:
        return compare(self.get(baseline), self.get(challenger))

    def export(self, experiment_id: str, path: StrPath | None = None) -> Path:
        """By default to ID.zip, in the current folder."""
        experiment = self.get(experiment_id)
        if not experiment.trials:
            raise InputError(
                "no_trials", f"no trial has run\nTry `genesis experiment resume {experiment.id}`."
            )
        target = Path(path or ".").absolute()
        target = target / f"{experiment.id}.zip" if target.is_dir() else target
        if not target.parent.is_dir():
            raise InputError(
                "bad_usage", f"{target.parent} is not a folder\nName another place with --output."
            )
        if target.exists() and not is_bundle(target):
            raise InputError(
                "bad_usage", f"{target} exists, and is not a bundle\nName another place with --output."
            )
        request = pb.GetExperimentRequest(id=experiment.id)
        blobs = self._node.stream(lambda node: node.experiment.ReadBlobs(request, metadata=node.token))
        write_bundle(target, experiment, (blob.content for blob in blobs))
        return target

    def evolve(self, file: StrPath, progress: Callable[[Variant], None] = lambda variant: None) -> Variant:
        """Test one variant on the file's tasks. One whose test was interrupted goes on."""
        spec = self._spec(file)
        variant = self._node.ask(lambda node: node.experiment.CreateVariant, _request(spec))
        request = pb.AdvanceRequest(id=variant.id, api_keys=api_keys(key_names(spec.models), os.environ))
        while variant.fate == Variant.FATE_TESTING:
            progress(variant)
            variant = self._node.ask(lambda node: node.experiment.AdvanceVariant, request)
        return variant

    def variants(self) -> pb.ListVariantsResponse:
        return self._node.ask(lambda node: node.experiment.ListVariants, pb.ListVariantsRequest())

    def roll_back(self) -> Variant:
        """Return to the parent of the genome in use."""
        for variant in self.variants().variants:
            if variant.fate == Variant.FATE_PROMOTED:
                return self._node.ask(
                    lambda node: node.experiment.RollBack, pb.RollBackRequest(id=variant.id)
                )
        raise InputError("not_evolved", "the built-in genome is in use\nThere is nothing to roll back.")

    def _spec(self, file: StrPath) -> ExperimentSpec:
        read, settings = read_task_file(Path(file)), self._settings()
        budget = settings.budget()
        budget.MergeFrom(read.spec.budget)
        read.spec.budget.CopyFrom(budget)
        read.spec.models.CopyFrom(choose_models(settings, os.environ, self._notify, self._node.host))
        return self._tasks.from_file(read)


def _request(spec: ExperimentSpec) -> pb.CreateExperimentRequest:
    # With an id of our own, sending it again after a lost answer cannot make two.
    return pb.CreateExperimentRequest(id=new_id(), spec=spec)
