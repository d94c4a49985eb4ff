"""`genesis evolve`."""

from typing import Annotated

import typer
from typer import Option

from genesis_cluster.base.enums import enum_name
from genesis_cluster.errors import InputError
from genesis_cluster.frontends.cli.experiments import TaskFile
from genesis_cluster.frontends.cli.following import connect
from genesis_cluster.frontends.cli.output import (
    AsJson,
    document_of,
    notify,
    print_json,
    print_table,
    say,
)
from genesis_cluster.frontends.cli.solve_and_verify import Model
from genesis_cluster.v1.evolution_pb2 import Variant

app = typer.Typer(help="Mutate prompts and search parameters, and keep what proves better.")


@app.command()
def run(
    file: TaskFile,
    variants: Annotated[int, Option(metavar="N", min=1, max=100, help="How many to test.")] = 1,
    model: Model = None,
    as_json: AsJson = False,
) -> None:
    """Test variants against the genome in use. After an interruption, run it again to go on."""
    shown = ""

    def show(now: Variant) -> None:
        nonlocal shown
        standing = (
            f"{now.pairs} pairs, {now.wins} won, {now.losses} lost" if now.pairs else "the regression gate"
        )
        if shown != (line := f"{now.mutation}: {standing}"):
            notify(shown := line)

    tested: list[Variant] = []
    with connect(model=model) as client:
        try:
            for _ in range(variants):
                tested.append(client.experiments.evolve(file, show))
        except InputError as exhausted:
            if not tested or exhausted.code != "no_mutation":
                raise
            notify(exhausted.message)
    _print(tested, as_json)


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List every variant that was tried, newest first."""
    with connect() as client:
        listing = client.experiments.variants()
    if as_json:
        print_json(document_of(listing))
        return
    _print(list(listing.variants), as_json)
    genes = ", ".join(f"{gene.name} = {value!r}" for gene, value in listing.current.ListFields())
    say(f"In use: {genes or 'the built-in genome'}")


@app.command()
def rollback(as_json: AsJson = False) -> None:
    """Return to the parent of the genome in use. The variant is not tried again."""
    with connect() as client:
        variant = client.experiments.roll_back()
    print_json(document_of(variant)) if as_json else say(f"rolled back {variant.mutation}")


def _print(variants: list[Variant], as_json: bool) -> None:
    if as_json:
        print_json({"variants": list(map(document_of, variants))})
    elif variants:
        print_table(
            [("FATE", "PAIRS", "WON", "LOST", "EVIDENCE", "EXPERIMENTS", "MUTATION"), *map(_row, variants)]
        )


def _row(variant: Variant) -> tuple[str, ...]:
    fate = " on ".join([enum_name(Variant.Fate, variant.fate).replace("_", " "), *variant.regressions])
    counts = map(str, (variant.pairs, variant.wins, variant.losses))
    arms = f"{variant.parent_experiment} {variant.experiment}"
    return fate, *counts, f"{variant.evidence:.3g}", arms, variant.mutation
