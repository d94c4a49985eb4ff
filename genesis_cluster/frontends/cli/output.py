"""Results go to stdout, and progress and errors to stderr. With --json, stdout gets one document."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from genesis_cluster.errors import GenesisError

if TYPE_CHECKING:
    from google.protobuf.message import Message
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
    # Both streams may go to one pipe, where only stdout is buffered.
    sys.stdout.flush()
    typer.secho(printable(message), dim=True, err=True)


def progress_bar(label: str) -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    return Progress(
        label, *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    )


def document_of(message: "Message") -> dict[str, Any]:
    """A message as JSON, with every field present and enums in lower case."""

    def plain(field: Any, value: Any) -> Any:
        if field.enum_type:
            return field.enum_type.values_by_number[value].name.partition("_")[2].lower() if value else None
        if field.message_type:
            return value.ToJsonString() if field.message_type.name == "Timestamp" else document_of(value)
        return value

    document: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if isinstance(value, Mapping):
            document[field.name] = dict(sorted(value.items()))
        elif field.is_repeated:
            document[field.name] = [plain(field, each) for each in value]
        else:
            document[field.name] = (
                plain(field, value) if not field.has_presence or message.HasField(field.name) else None
            )
    return document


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
