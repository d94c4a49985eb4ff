"""Results go to stdout, and progress and errors to stderr. With --json, stdout gets one document."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from genesis_cluster.errors import GenesisError

if TYPE_CHECKING:
    from rich.progress import Progress

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]

# Test names, paths and output come from the repository, and must not drive the user's terminal.
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _CtrlC(GenesisError):
    exit_code = 130


INTERRUPTED = _CtrlC("interrupted", "interrupted")


def printable(text: str) -> str:
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str = "", *, colour: str | None = None, bold: bool | None = None) -> None:
    typer.secho(printable(text), fg=colour, bold=bold)


def notify(message: str) -> None:
    typer.secho(printable(message), dim=True, err=True)


def progress_bar(label: str) -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    return Progress(
        label, *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    )


def print_json(document: Mapping[str, object]) -> None:
    print(json.dumps(document, indent=2 if sys.stdout.isatty() else None), flush=True)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first row is the heading."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        say("  ".join(map(str.ljust, row, widths)).rstrip(), bold=not number or None)


def error_document(error: GenesisError) -> dict[str, object]:
    return {"error": {"code": error.code, "message": error.message}}


def print_error(error: GenesisError, *, as_json: bool) -> None:
    if as_json:
        print_json(error_document(error))
    typer.echo(f"{typer.style('error:', fg='red', bold=True)} {printable(error.message)}", err=True)
