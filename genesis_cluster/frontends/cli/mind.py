"""`genesis mind` and `genesis watch-repo`."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from genesis_cluster.base.enums import enum_name
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.memory.ingestion.fields import local_time
from genesis_cluster.frontends.cli.following import connect, connect_regardless
from genesis_cluster.frontends.cli.output import (
    AsJson,
    document_of,
    notify,
    print_json,
    print_table,
    say,
)
from genesis_cluster.frontends.cli.solve_and_verify import Model, Test
from genesis_cluster.v1.mind_pb2 import Condition, Depth, MindStatus, WatchedRepo
from genesis_cluster.v1.temperament_pb2 import Decision, Temperament

DECISIONS_SHOWN = 8

app = typer.Typer()


@app.callback(invoke_without_command=True)
def show(context: typer.Context, as_json: AsJson = False) -> None:
    """Show what Genesis attends to between requests, and what each gauge has changed."""
    if context.invoked_subcommand:
        return
    with connect_regardless() as client:
        status = client.mind.status()
    if as_json:
        print_json(document_of(status))
    elif status.on:
        _print_mind(status)
    else:
        say("The mind is off. To turn it on, set mind = true, then run `genesis down`.")


@app.command()
def tick(as_json: AsJson = False) -> None:
    """Tick now."""
    with connect_regardless() as client:
        status = client.mind.tick()
    print_json(document_of(status)) if as_json else _print_tick(status)


@app.command()
def release(
    subject: Annotated[str, Argument(metavar="SUBJECT", help="tool:NAME, schema:ID or model:NAME.")],
    as_json: AsJson = False,
) -> None:
    """End a quarantine."""
    with connect_regardless() as client:
        temperament = client.mind.release(subject)
    print_json(document_of(temperament)) if as_json else say(f"{subject} may be used again.")


def watch_repo(
    repo: Annotated[Path | None, Argument(metavar="[DIR]", help="Without it, watches are listed.")] = None,
    test: Test = None,
    model: Model = None,
    stop: Annotated[bool, Option("--stop", help="End the watch.")] = False,
    as_json: AsJson = False,
) -> None:
    """Test each new commit in the background, and repair those that break a test."""
    if repo is None and (stop or test is not None or model is not None):
        raise InputError("bad_usage", "which repository?\nName its folder, as in `genesis watch-repo .`")
    if stop and (test is not None or model is not None):
        raise InputError("bad_usage", "--stop cannot be used with --test or --model\nLeave them out.")
    if repo is not None and not stop:
        with connect(model=model) as client:
            watched = client.mind.watch(repo, test=test)
        print_json(document_of(watched)) if as_json else say(f"Watching {watched.repo}")
        notify("`genesis watch-repo` shows how it stands; repairs arrive in `genesis approvals`.")
        return
    with connect_regardless() as client:
        watches = client.mind.watches() if repo is None else client.mind.unwatch(repo)
    if as_json:
        print_json({"watches": [document_of(each) for each in watches]})
    elif stop:
        say(f"No longer watching {repo}")
    elif watches:
        print_table(_watch_rows(watches))
    else:
        say("No repository is watched. `genesis watch-repo DIR` begins.")


def _print_mind(status: MindStatus) -> None:
    say(f"Profile {status.profile}: {', '.join(status.faculties) or 'every faculty is off'}.")
    temperament = status.temperament
    quarantines = [(each.subject, local_time(each.until), each.reason) for each in temperament.quarantined]
    agendas = [
        (each.name, str(each.quiet_turns), local_time(each.next_turn) if each.quiet_turns else "next tick")
        for each in status.agendas
    ]
    decisions = [(local_time(each.time), each.text) for each in status.decisions[:DECISIONS_SHOWN]]
    _section([*_gauge_rows(temperament), _immune_row(status)])
    _section([("QUARANTINED", "UNTIL", "WHY"), *quarantines])
    say()
    _print_tick(status)
    _section([("AGENDA", "QUIET TURNS", "NEXT TURN"), *agendas])
    _section(_watch_rows(status.watches))
    _section([("DECIDED", "WHAT"), *decisions])
    if temperament.narrative:
        say(f"\n{textwrap.fill(temperament.narrative, 100)}")


def _print_tick(status: MindStatus) -> None:
    if not status.ticks:
        say("It has not ticked yet. `genesis mind tick` does so now.")
        return
    found = f"{enum_name(Depth, status.depth)} reflection" if status.depth else "nothing to act on"
    say(f"Tick {status.ticks:,}, at {local_time(status.last_tick)}: {found}.")
    signals = [(each.kind, f"{each.salience:.2f}", each.text, each.outcome) for each in status.signals]
    _section([("SIGNAL", "SALIENCE", "ABOUT", "OUTCOME"), *signals])


def _gauge_rows(temperament: Temperament) -> list[Sequence[str]]:
    kinds = {"emotion": temperament.emotions, "vital": temperament.vitals, "need": temperament.needs}
    gauges = [(kind, gauge) for kind, group in kinds.items() for gauge in group]
    gauges += [("budget", temperament.energy)] * temperament.HasField("energy")
    rows: list[Sequence[str]] = [("GAUGE", "KIND", "VALUE", "LAST CHANGED")]
    for kind, gauge in gauges:
        rows.append((gauge.name, kind, f"{gauge.value:.2f}", _changed(gauge.last, gauge.steers)))
    return rows


def _immune_row(status: MindStatus) -> Sequence[str]:
    temperament, on = status.temperament, "immune" in status.faculties
    steers = "sets aside a tool, schema or model that keeps failing" if on else "nothing, with `immune` off"
    return "immune", "check", f"{len(temperament.quarantined)} held", _changed(temperament.immune, steers)


def _changed(last: Decision, steers: str) -> str:
    return f"{local_time(last.time)}  {last.text}" if last.text else f"nothing yet ({steers})"


def _watch_rows(watches: Sequence[WatchedRepo]) -> list[Sequence[str]]:
    rows = [
        (each.repo, each.commit[:12], enum_name(Condition, each.condition), each.note) for each in watches
    ]
    return [("WATCHED", "COMMIT", "STATE", "NOTE"), *rows]


def _section(rows: Sequence[Sequence[str]]) -> None:
    """A table, unless it has only its heading."""
    if len(rows) > 1:
        say()
        print_table(rows)
