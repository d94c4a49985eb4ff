"""`run` and `log`. Neither starts a node."""

from collections import deque
from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime
from typing import Annotated

from typer import Argument, Option

from genesis_cluster.base.home import Home
from genesis_cluster.base.logs.store import Spool
from genesis_cluster.frontends.cli.output import AsJson, print_json, print_table, say


def run(
    command: Annotated[list[str], Argument(metavar="-- CMD", help="The command and its arguments.")],
    as_json: AsJson = False,
) -> int:
    """Run a command, keep all its output, and show the ten lines that matter."""
    from genesis_cluster.faculties.command_logs.headless import run_headless

    ended = run_headless(command, Spool(Home.from_environment()))
    if as_json:
        print_json(asdict(ended))
    else:
        if ended.summary:
            say(ended.summary)
        outcome = f"exit {ended.exit_code} after {ended.seconds:g} s"
        say(f"{outcome}; all {ended.lines:,} lines: genesis log {ended.id}", bold=True)
    return ended.exit_code or 0


def log(
    run_id: Annotated[str | None, Argument(metavar="[ID]", help="Default: list the logs.")] = None,
    grep: Annotated[str, Option(metavar="RE", help="Only lines that match, with their numbers.")] = "",
    tail: Annotated[int | None, Option(metavar="N", min=0, max=10**9, help="Only the last N.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the output that `run` or a verdict kept."""
    spool = Spool(Home.from_environment())
    if run_id is None:
        _list(spool, as_json)
        return
    from genesis_cluster.client import Client

    with Client() as genesis:
        found = genesis.find_log(run_id)
    lines: Iterable[tuple[int, str]] = spool.lines(found, grep)
    lines = lines if tail is None else deque(lines, tail)
    if as_json:
        print_json(asdict(found) | {"output": [{"line": number, "text": text} for number, text in lines]})
    else:
        for number, text in lines:
            say(f"{number}: {text}" if grep else text)


def _list(spool: Spool, as_json: bool) -> None:
    runs = spool.runs()
    if as_json:
        print_json({"logs": [asdict(each) for each in runs]})
    elif not runs:
        say("There are no logs. `genesis run -- CMD` makes one.")
    else:
        rows = [("ID", "STARTED", "EXIT", "COMMAND")]
        for each in runs:
            started = f"{datetime.fromtimestamp(each.started):%Y-%m-%d %H:%M}"
            code = "" if each.exit_code is None else str(each.exit_code)
            rows.append((each.id, started, code, " ".join(each.command.split())[:80]))
        print_table(rows)
