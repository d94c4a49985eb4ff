"""Tests a variant against its frozen parent, as two experiments on the same tasks."""

from collections.abc import Mapping
from random import Random
from threading import Lock

from genesis_cluster.core.planning.admission import check_id
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.experiments.evolution.evidence import LEAST_PAIRS, decide, evidence
from genesis_cluster.faculties.experiments.evolution.genes import mutations
from genesis_cluster.faculties.experiments.service import ExperimentRunner
from genesis_cluster.faculties.learning.lineage import Lineage
from genesis_cluster.v1.evolution_pb2 import Genome, Variant
from genesis_cluster.v1.experiment_pb2 import CreateExperimentRequest, ExperimentSpec, Strategy, Task


class VariantTester:
    def __init__(self, experiments: ExperimentRunner, lineage: Lineage) -> None:
        self._experiments = experiments
        self._lineage = lineage
        self._deciding = Lock()

    def create(self, request: CreateExperimentRequest) -> Variant:
        check_id(request.id)
        spec = self._design(request.spec)
        with self._deciding:
            parent, earlier = self._lineage.current(), self._lineage.variants()
            # The parent's trials serve every variant that meets the same conditions.
            parent_arm = _arm_id(spec, parent)
            for variant in earlier:
                if variant.id == request.id or (variant.fate, variant.parent_experiment) == (
                    Variant.FATE_TESTING,
                    parent_arm,
                ):
                    return variant
            tried = [variant.genome for variant in earlier if variant.fate != Variant.FATE_OUTDATED]
            tried += [variant.parent for variant in earlier if variant.fate == Variant.FATE_PROMOTED]
            untried = [
                each
                for each in mutations(parent, with_model=bool(spec.models.endpoints))
                if each[1] not in tried
            ]
            if not untried:
                raise InputError(
                    "no_mutation",
                    "every mutation of this genome has been tried\n`genesis evolve list` shows how each did.",
                )
            mutation, genome = Random(spec.seed + len(earlier)).choice(untried)
            variant = Variant(
                id=request.id,
                genome=genome,
                parent=parent,
                mutation=mutation,
                fate=Variant.FATE_TESTING,
                parent_experiment=parent_arm,
                experiment=_arm_id(spec, genome),
                evidence=1,
            )
            variant.created.GetCurrentTime()
            for arm, genes in ((parent_arm, parent), (variant.experiment, genome)):
                self._experiments.create(CreateExperimentRequest(id=arm, spec=spec), genes)
            self._lineage.put(variant)
            return variant

    def advance(self, variant_id: str, api_keys: Mapping[str, str], call: str) -> Variant:
        variant = self._assess(variant_id)
        if variant.fate == Variant.FATE_TESTING:
            arms = (variant.parent_experiment, variant.experiment)
            self._experiments.advance(
                min(arms, key=lambda arm: len(self._experiments.trials(arm))), api_keys, call
            )
        return self._assess(variant.id)

    def roll_back(self, variant_id: str) -> Variant:
        with self._deciding:
            return self._lineage.roll_back(variant_id)

    def _assess(self, variant_id: str) -> Variant:
        """Everything follows from the stored trials, so a crash between a trial and this loses nothing."""
        with self._deciding:
            variant = self._lineage.find(variant_id)
            if variant.fate != Variant.FATE_TESTING:
                return variant
            parent = self._experiments.get(variant.parent_experiment)
            available = sum(not task.gate for task in parent.spec.tasks)
            variant.pairs = variant.wins = variant.losses = 0
            trials = zip(
                parent.spec.tasks, parent.trials, self._experiments.trials(variant.experiment), strict=False
            )
            for task, old, new in trials:
                change = new.score.solved - old.score.solved
                if not task.gate:
                    variant.pairs += 1
                    variant.wins += change > 0
                    variant.losses += change < 0
                    variant.fate = decide(variant.pairs, variant.wins, variant.losses, available)
                elif change < 0:
                    variant.regressions.append(task.id)
                    variant.fate = Variant.FATE_REGRESSED
                if variant.fate != Variant.FATE_TESTING:
                    break
            variant.evidence = evidence(variant.wins, variant.losses)
            if variant.parent != self._lineage.current():
                variant.fate = Variant.FATE_OUTDATED
            self._lineage.put(variant)
            return variant

    def _design(self, given: ExperimentSpec) -> ExperimentSpec:
        """The gate comes first. Each task is tried once: a second trial of it would not be fresh evidence."""
        spec = ExperimentSpec(name=given.name, strategy=Strategy.STRATEGY_SOLVE, trials=1, seed=given.seed)
        spec.budget.CopyFrom(given.budget)
        spec.models.CopyFrom(given.models)
        spec.tasks.extend(sorted(given.tasks, key=lambda task: not task.gate))
        self._experiments.admit(spec)
        gated = sum(task.gate for task in spec.tasks)
        if (
            not gated
            or len(spec.tasks) - gated < LEAST_PAIRS
            or len({task.hash for task in spec.tasks}) < len(spec.tasks)
        ):
            raise InputError(
                "too_few_tasks",
                f"evolution needs a task with `gate: true` and {LEAST_PAIRS} without, no two alike; "
                f"this has {gated} and {len(spec.tasks) - gated}\nAdd tasks that Genesis was not tuned on.",
            )
        return spec


def _arm_id(spec: ExperimentSpec, genome: Genome) -> str:
    def conditions(task: Task) -> tuple[object, ...]:
        return (
            task.id,
            task.version,
            task.hash,
            task.gate,
            task.workspace.SerializeToString(deterministic=True),
        )

    parts = [part.SerializeToString() for part in (spec.budget, spec.models, genome)]
    return digest(repr([spec.seed, parts, *map(conditions, spec.tasks)]).encode())[:12]
