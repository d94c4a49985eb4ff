"""`genesis experiment`."""

import math
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from genesis_cluster.base.enums import enum_name
from genesis_cluster.errors import GenesisError
from genesis_cluster.faculties.experiments.comparison import SHARES, discrepancies, share_of, tally_of
from genesis_cluster.frontends.cli.following import connect
from genesis_cluster.frontends.cli.output import (
    AsJson,
    document_of,
    notify,
    print_json,
    print_table,
    say,
)
from genesis_cluster.frontends.cli.result import COLOURS
from genesis_cluster.frontends.cli.solve_and_verify import Model
from genesis_cluster.v1.experiment_pb2 import Experiment, Strategy, TrialRecord
from genesis_cluster.v1.goal_pb2 import Status, Tally

if TYPE_CHECKING:
    from genesis_cluster.client import Client

ExperimentId = Annotated[str, Argument(metavar="ID", help="An experiment's id, or the start of one.")]
TaskFile = Annotated[Path, Argument(metavar="FILE", help="Tasks and a strategy, in YAML or JSON.")]

app = typer.Typer(help="Try strategies on fixed tasks, with equal budgets, and compare them.")


@app.command()
def run(
    file: TaskFile,
    strategy: Annotated[
        str | None,
        Option(metavar="S", help="single, self-critique, researcher-builder, critic-repair or solve."),
    ] = None,
    model: Model = None,
    trials: Annotated[int | None, Option(metavar="N", min=1, max=10_000, help="For each task.")] = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, max=2**53, help="Of the first trial.")] = None,
    as_json: AsJson = False,
) -> int:
    """Run an experiment. Options override the file."""
    with connect(model=model) as client:
        created = client.experiments.create(file, strategy=strategy, trials=trials, seed=seed)
        return _finish(client, created.id, as_json)


@app.command()
def resume(experiment_id: ExperimentId, as_json: AsJson = False) -> int:
    """Run the trials that an interrupted experiment lacks."""
    with connect() as client:
        return _finish(client, client.experiments.get(experiment_id).id, as_json)


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List experiments, newest first."""
    with connect() as client:
        listed = client.experiments.all()
    if as_json:
        print_json({"experiments": list(map(_summary, listed))})
    elif listed:
        print_table([("ID", "STARTED", "NAME", "STRATEGY", "SOLVED", "STATUS"), *map(_row, listed)])
    else:
        say("No experiments yet. `genesis experiment run FILE` starts one.")


@app.command()
def show(
    experiment_id: ExperimentId,
    remarks: Annotated[bool, Option("--remarks", help="Also print what each role said.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show an experiment's record."""
    with connect() as client:
        experiment = client.experiments.get(experiment_id)
    _print(experiment, as_json)
    for trial in experiment.trials if remarks and not as_json else ():
        for remark in trial.remarks:
            say(f"\n{trial.task}, seed {trial.seed}: {remark.role}", bold=True)
            say(remark.text)


@app.command()
def compare(
    baseline: Annotated[str, Argument(metavar="A", help="The baseline's id.")],
    challenger: Annotated[str, Argument(metavar="B")],
    as_json: AsJson = False,
) -> None:
    """Show how B differs from A, over the trials with the same task and seed."""
    with connect() as client:
        result = client.experiments.compare(baseline, challenger)
    if as_json:
        measures = {
            name: {"baseline": m.baseline, "challenger": m.challenger, "difference": m.difference.mean}
            | {"interval": list(m.difference[1:]) if math.isfinite(m.difference.low) else None}
            for name, m in result.measures.items()
        }
        print_json(vars(result) | {"measures": measures, "unit": result.unit, "verdict": result.verdict})
        return
    rows = []
    for name, measure in result.measures.items():
        form, (mean, low, high) = ".0%" if name in SHARES else ",.1f", measure.difference
        interval = f"{low:+{form}} to {high:+{form}}" if math.isfinite(low) else "needs two pairs"
        rows.append(
            (name, f"{measure.baseline:{form}}", f"{measure.challenger:{form}}", f"{mean:+{form}}", interval)
        )
    print_table([("MEAN", "A", "B", "B - A", "95% INTERVAL"), *rows])
    finding = {"better": "B solves more", "worse": "B solves less"}.get(
        result.verdict, "Neither clearly solves more"
    )
    say(f"\n{finding} (pairs: {result.pairs}; tasks: {result.tasks}).")
    if result.unit == "trial":
        say("With so few tasks, the intervals hold for these tasks only.")


@app.command()
def export(
    experiment_id: ExperimentId,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Default: ID.zip.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a bundle: the record, the tasks with their files and hidden cases, and what each trial made."""
    with connect() as client:
        path = client.experiments.export(experiment_id, output)
    print_json({"bundle": str(path)}) if as_json else say(str(path))


@app.command()
def replay(
    bundle: Annotated[Path, Argument(metavar="BUNDLE")],
    python: Annotated[
        Path | None, Option(metavar="PATH", help="Runs the tests. Default: Genesis's own.")
    ] = None,
    as_json: AsJson = False,
) -> int:
    """Score a bundle's programs and patches again, and say whether its verdicts hold. Needs no model."""
    with connect() as client:
        return _finish(client, client.experiments.create_replay(bundle, python=python).id, as_json)


def _finish(client: "Client", experiment_id: str, as_json: bool) -> int:
    notify(f"experiment {experiment_id}")
    try:
        experiment = client.experiments.finish(experiment_id, lambda trial: notify(_told(trial)))
    except (KeyboardInterrupt, GenesisError):
        notify(f"Finished trials are kept. To go on: genesis experiment resume {experiment_id}")
        raise
    _print(experiment, as_json)
    return int(
        bool(discrepancies(experiment))
        if experiment.recorded
        else experiment.status != Status.STATUS_VERIFIED
    )


def _print(experiment: Experiment, as_json: bool) -> None:
    summary, differing = _summary(experiment), discrepancies(experiment)
    if as_json:
        tasks = [
            {"id": task.id, "version": task.version, "hash": task.hash} for task in experiment.spec.tasks
        ]
        replayed = {"reproduced": not differing, "discrepancies": differing} if experiment.recorded else {}
        print_json(summary | {"tasks": tasks, "trials": list(map(document_of, experiment.trials))} | replayed)
        return
    heading = ("TASK", "SEED", "SOLVED", "DEVELOPMENT", "VALIDATION", "HIDDEN", "SECONDS", "TOKENS", "CACHED")
    print_table([heading, *map(_trial_row, experiment.trials)])
    for trial in experiment.trials:
        for problem in (
            filter(None, (trial.limit, *trial.score.failures[:2])) if not trial.score.solved else ()
        ):
            say(f"{trial.task}, seed {trial.seed}: {problem}")
    standing = summary["status"] or "unfinished"
    say(f"\n{standing}: experiment {experiment.id}", colour=COLOURS.get(standing), bold=True)
    say(f"  strategy  {summary['strategy']}, with {summary['model'] or 'no model'}")
    say(f"  solved    {experiment.solved.passed} of {experiment.solved.total} trials")
    say(f"  score     {summary['score']:.2f}: {experiment.cases.passed} of {experiment.cases.total} cases")
    if experiment.recorded:
        say("  replay    " + ("\n" + " " * 12).join(differing or ["every verdict is reproduced"]))


def _summary(experiment: Experiment) -> dict[str, Any]:
    spec = experiment.spec
    return {
        "id": experiment.id,
        "status": enum_name(Status, experiment.status) if experiment.status else None,
        "score": share_of(experiment.cases),
        "passed": experiment.cases.passed,
        "total": experiment.cases.total,
        "solved": document_of(experiment.solved),
        "name": spec.name,
        "created": experiment.created.ToJsonString(),
        "strategy": enum_name(Strategy, spec.strategy).replace("_", "-"),
        "model": next((endpoint.name for endpoint in spec.models.endpoints), None),
        "budget": document_of(spec.budget),
        "genome": {gene.name: value for gene, value in spec.genome.ListFields()},
        "genesis_version": experiment.genesis_version,
    }


def _row(experiment: Experiment) -> tuple[str, ...]:
    summary, started = (
        _summary(experiment),
        f"{datetime.fromtimestamp(experiment.created.seconds):%Y-%m-%d %H:%M}",
    )
    standing = summary["status"] or "unfinished"
    return (
        experiment.id,
        started,
        summary["name"][:40],
        summary["strategy"],
        _fraction(experiment.solved),
        standing,
    )


def _trial_row(trial: TrialRecord) -> tuple[str, ...]:
    score, usage = trial.score, trial.usage
    splits = map(_fraction, (score.development, score.validation, score.hidden))
    costs = f"{usage.seconds:.1f}", f"{usage.model_tokens:,}", str(trial.cached)
    return trial.task[:40], str(trial.seed), "yes" if score.solved else "no", *splits, *costs


def _told(trial: TrialRecord) -> str:
    return (
        f"{trial.task}, seed {trial.seed}: {_fraction(tally_of(trial.score))} in {trial.usage.seconds:.1f} s"
    )


def _fraction(tally: Tally) -> str:
    return f"{tally.passed}/{tally.total}" if tally.total else "-"
