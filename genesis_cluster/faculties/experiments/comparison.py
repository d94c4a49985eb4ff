"""An experiment against a baseline, trial for trial; and a replay against its record."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

from genesis_cluster.errors import InputError
from genesis_cluster.faculties.learning.intervals import Interval, paired
from genesis_cluster.v1.experiment_pb2 import Experiment, Score, TrialRecord
from genesis_cluster.v1.goal_pb2 import Tally

# Trials of one task are alike, so the task is the unit. With fewer than this, it has to be the trial.
TASKS_FOR_GENERALITY = 5


def tally_of(score: Score) -> Tally:
    parts = (score.development, score.validation, score.hidden)
    return Tally(passed=sum(part.passed for part in parts), total=sum(part.total for part in parts))


def share_of(tally: Tally) -> float:
    return tally.passed / tally.total if tally.total else 0


SHARES: dict[str, Callable[[TrialRecord], float]] = {
    "solved": lambda trial: trial.score.solved,
    "score": lambda trial: share_of(tally_of(trial.score)),
    "hidden": lambda trial: share_of(trial.score.hidden),
}
COSTS: dict[str, Callable[[TrialRecord], float]] = {
    "seconds": lambda trial: trial.usage.seconds,
    "model_tokens": lambda trial: trial.usage.model_tokens,
    "candidates": lambda trial: trial.usage.candidates,
}


@dataclass(frozen=True)
class Measure:
    baseline: float
    challenger: float
    difference: Interval


@dataclass(frozen=True)
class Comparison:
    baseline: str
    challenger: str
    pairs: int
    tasks: int
    measures: dict[str, Measure]

    @property
    def unit(self) -> str:
        return "task" if self.tasks >= TASKS_FOR_GENERALITY else "trial"

    @property
    def verdict(self) -> str:
        solved = self.measures["solved"].difference
        return "better" if solved.low > 0 else "worse" if solved.high < 0 else "undecided"


def compare(baseline: Experiment, challenger: Experiment) -> Comparison:
    if baseline.spec.budget != challenger.spec.budget:
        raise _incomparable("their budgets differ", "Run both with the same budget.")
    hashes = [
        {task.id: (task.version, task.hash) for task in each.spec.tasks} for each in (baseline, challenger)
    ]
    if changed := sorted(
        name for name in hashes[0].keys() & hashes[1].keys() if hashes[0][name] != hashes[1][name]
    ):
        raise _incomparable(f"task {changed[0]!r} changed between them", "Run the baseline again.")
    earlier = {(trial.task, trial.seed): trial for trial in _as_run(baseline)}
    pairs = [
        (earlier[key], trial) for trial in _as_run(challenger) if (key := (trial.task, trial.seed)) in earlier
    ]
    if not pairs:
        raise _incomparable("no task was tried in both with the same seed", "Run them from the same file.")
    tasks = len({trial.task for trial, _ in pairs})
    units: dict[object, list[tuple[TrialRecord, TrialRecord]]] = defaultdict(list)
    for number, pair in enumerate(pairs):
        units[pair[0].task if tasks >= TASKS_FOR_GENERALITY else number].append(pair)
    measures = {}
    for name, read in (SHARES | COSTS).items():
        if name != "hidden" or any(trial.score.hidden.total for trial, _ in pairs):
            old, new = (
                [fmean(read(pair[side]) for pair in unit) for unit in units.values()] for side in (0, 1)
            )
            difference = paired([b - a for a, b in zip(old, new, strict=True)], share=name in SHARES)
            measures[name] = Measure(fmean(old), fmean(new), difference)
    return Comparison(baseline.id, challenger.id, len(pairs), tasks, measures)


def discrepancies(replay: Experiment) -> list[str]:
    """Where a replay's verdicts differ from those that its bundle told of."""
    return [
        f"{told.task}, seed {told.seed}: recorded as {_verdict(told.score)}, but now {_verdict(found.score)}"
        for told, found in zip(replay.recorded, replay.trials, strict=False)
        if _verdict(told.score) != _verdict(found.score)
    ]


def _verdict(score: Score) -> str:
    passed = "+".join(str(part.passed) for part in (score.development, score.validation, score.hidden))
    return f"{'solved' if score.solved else 'unsolved'} with {passed} cases passed"


def _as_run(experiment: Experiment) -> list[TrialRecord]:
    """A replay has scores of its own, but the costs that count are those of the original run."""
    trials = [TrialRecord.FromString(trial.SerializeToString()) for trial in experiment.trials]
    for trial, told in zip(trials, experiment.recorded, strict=False):
        trial.usage.CopyFrom(told.usage)
    return trials


def _incomparable(problem: str, advice: str) -> InputError:
    return InputError("incomparable", f"the experiments cannot be compared: {problem}\n{advice}")
