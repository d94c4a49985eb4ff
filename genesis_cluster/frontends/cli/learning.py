"""`dream`, `learn` and `learning`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from genesis_cluster.frontends.cli.following import connect
from genesis_cluster.frontends.cli.output import (
    AsJson,
    document_of,
    notify,
    print_json,
    print_table,
    progress_bar,
    say,
)
from genesis_cluster.v1.dream_pb2 import Calibration, Dream

CHANGES = {
    "merged": "duplicates merged",
    "faded": "faded memories unlinked",
    "tagged": "episodes tagged",
    "patterns": "patterns",
    "principles": "principles",
    "lessons": "lessons",
    "procedures": "procedures",
    "retired": "insights retired",
    "priors": "edit families reweighed",
}
PRIORS_SHOWN = 5


def dream(
    history: Annotated[bool, Option("--history", help="List past dreams instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Tidy memory and draw conclusions from past goals, as an idle node does."""
    shown = ""

    def show(now: Dream) -> None:
        nonlocal shown
        if now.activity and now.activity != shown:
            notify(shown := now.activity)

    with connect() as client:
        dreams = client.learning.dreams() if history else [client.learning.dream(show)]
    if as_json:
        print_json({"dreams": list(map(document_of, dreams))} if history else document_of(dreams[0]))
        return
    for each in dreams:
        changes = ", ".join(
            f"{words}: {each.changes[name]}" for name, words in CHANGES.items() if name in each.changes
        )
        standing = (changes or "nothing new") if each.HasField("ended") else "unfinished"
        say(f"dream {each.number}, {each.started.ToDatetime(None):%Y-%m-%d %H:%M} UTC: {standing}")
    if not dreams:
        say("No dreams yet.")
    elif dreams[0].conflicts:
        say(f"Open conflicts: {dreams[0].conflicts}. `genesis memory conflicts` lists a project's.")


def learn(
    from_git: Annotated[Path, Option(metavar="DIR", help="The repository whose history is read.")],
    project: Annotated[str | None, Option(metavar="P", help="Default: the repository's name.")] = None,
    commits: Annotated[int, Option(metavar="N", min=1, max=1_000_000, help="How far back to read.")] = 2000,
    as_json: AsJson = False,
) -> None:
    """Turn a repository's small fix commits into schemas."""
    with connect() as client, progress_bar("learning") as bar:
        task = bar.add_task("")
        mined = client.learning.from_git(
            from_git,
            project=project,
            commits=commits,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    schemas = list(dict.fromkeys(mined.schemas))
    if as_json:
        print_json(
            {"project": mined.project, "commits": mined.commits, "schemas": schemas, "added": mined.added}
        )
        return
    say(f"Small commits: {mined.commits:,}. Schemas from them: {len(schemas):,} ({len(mined.added):,} new).")
    if schemas:
        notify("`genesis schemas list` shows them.")


def learning(as_json: AsJson = False) -> None:
    """Show what has been learned, and how well expectations have held."""
    with connect() as client:
        progress = client.learning.progress()
    if as_json:
        print_json(document_of(progress))
        return
    _print_calibration(progress.calibration)
    say()
    say(f"Schemas: {', '.join(f'{n} {stage}' for stage, n in sorted(progress.schemas.items())) or 'none'}")
    ranked = sorted(progress.priors.items(), key=lambda item: -item[1])
    for label, tilted in (
        ("sooner", [p for p in ranked if p[1] > 1]),
        ("later", [p for p in ranked[::-1] if p[1] < 1]),
    ):
        if tilted:
            shown = (f"{name} ({factor:g})" for name, factor in tilted[:PRIORS_SHOWN])
            say(f"Edits tried {label}: {', '.join(shown)}")
    genes = ", ".join(f"{gene.name} = {value!r}" for gene, value in progress.genome.ListFields())
    say(f"Genome: {genes or 'built in'}")
    if progress.askings:
        say()
        rows = [
            (a.model, a.prompt, f"{a.temperature:g}", str(a.calls), str(a.successes))
            for a in progress.askings
        ]
        print_table([("MODEL", "PROMPT", "TEMPERATURE", "CALLS", "PATCHES"), *rows])


def _print_calibration(calibration: Calibration) -> None:
    if not calibration.goals:
        say("No search has ended yet, so there is nothing to expect.")
        return
    say(f"Goals: {calibration.goals:,}, of which {calibration.base_rate:.0%} ended with a patch")
    say(f"Mean squared error: {calibration.brier:.3f}, and {calibration.base_brier:.3f} by the base rate")
    say(f"Expected seconds were typically off by a factor of {calibration.seconds_factor:.1f}")
    rows = [(f"{each.expected:.0%}", f"{each.observed:.0%}", str(each.goals)) for each in calibration.bins]
    print_table([("EXPECTED", "OBSERVED", "GOALS"), *rows])
