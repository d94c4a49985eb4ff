"""`genesis consent`, and the question that `solve` and `verify` put on a terminal."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from genesis_cluster.frontends.cli.following import connect
from genesis_cluster.frontends.cli.output import AsJson, print_json, printable, say


def consent(
    repo: Annotated[
        Path | None, Option(metavar="DIR", help="The repository. Default: the one you are in.")
    ] = None,
    base: Annotated[
        str | None, Option(metavar="REF", help="The commit whose settings are meant. Default: those on disk.")
    ] = None,
    revoke: Annotated[bool, Option("--revoke", help="Take back all consent for the repository.")] = False,
    as_json: AsJson = False,
) -> None:
    """Let a project's settings reach outside its repository."""
    with connect() as client:
        if revoke:
            client.revoke_consent(repo)
        granted = [] if revoke else client.consent(repo, base=base)
    if as_json:
        print_json({"granted": granted})
    elif granted:
        say("\n  ".join(["The project's settings may:", *granted]))
    else:
        say("All consent is taken back." if revoke else "The project's settings ask for nothing outside it.")


def ask_on_terminal(request: str) -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    typer.echo(f"{printable(request)}\nAgree, for this repository from now on? [y/N] ", err=True, nl=False)
    return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")
