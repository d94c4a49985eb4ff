"""What the commands that use the client have in common."""

from __future__ import annotations

import sys
from enum import StrEnum
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING, Annotated

from typer import Option

from genesis_cluster.errors import GenesisError, InputError, from_fault
from genesis_cluster.frontends.cli.formats.markdown import markdown_of
from genesis_cluster.frontends.cli.formats.terminal import print_result
from genesis_cluster.frontends.cli.output import notify, print_error, print_json, printable
from genesis_cluster.frontends.cli.result import exit_code_of, result_document
from genesis_cluster.v1.goal_pb2 import Goal

if TYPE_CHECKING:
    from genesis_cluster.client import Client


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    SARIF = "sarif"


FormatOption = Annotated[
    Format | None,
    Option("--format", help="markdown is for a pull request, and sarif for code scanning. Default: text."),
]


def choose_format(format: Format | None, as_json: bool) -> Format:
    """From `--format` and `--json`."""
    if as_json and format not in (None, Format.JSON):
        raise InputError("bad_usage", "--json cannot be used with another --format\nGive one of them.")
    return Format.JSON if as_json else format or Format.TEXT


def format_asked(arguments: list[str]) -> Format:
    """Read from the bare arguments, since the error may be that they do not parse."""
    options = list(takewhile("--".__ne__, arguments))
    if "--json" in options:
        return Format.JSON
    # In `run ruff --format json` the option is another program's.
    if options[:1] not in (["solve"], ["verify"], ["show"], ["watch"]):
        return Format.TEXT
    spelled = {*options, *(f"{option}={value}" for option, value in pairwise(options))}
    return next((format for format in Format if f"--format={format.value}" in spelled), Format.TEXT)


def connect(**flags: object) -> Client:
    from genesis_cluster.base.home import Home
    from genesis_cluster.client import Client
    from genesis_cluster.config import load_settings

    return Client(settings=load_settings(Home.from_environment(), **flags), notify=notify)


def connect_regardless() -> Client:
    """For commands that start no goal: a bad setting must not stand between a user and `cancel`."""
    from genesis_cluster.base.home import Home
    from genesis_cluster.client import Client
    from genesis_cluster.config import load_destination

    try:
        return connect()
    except InputError as error:
        settings = load_destination(Home.from_environment())
        notify(f"using default settings, because {error.message}")
        return Client(settings=settings, notify=notify)


def follow(client: Client, goal_id: str) -> Goal:
    """Show the goal's progress on stderr until it is done."""
    from rich.console import Console
    from rich.text import Text

    shown = ""
    console = Console(stderr=True, soft_wrap=True)
    with console.status("queued") as spinner:
        for goal in client.watch(goal_id):
            if goal.activity and goal.activity != shown:
                shown = goal.activity
                console.print(Text(printable(f"{goal.usage.seconds:5.1f} s  {shown}"), "dim"))
            usage = goal.usage
            spinner.update(f"{usage.candidates:,} candidates, {usage.model_tokens:,} model tokens")
    return goal


def conclude(goal: Goal, format: Format) -> int:
    """Print a finished goal, and return the exit code."""
    faulted = goal.HasField("fault")
    if format is not Format.TEXT or not faulted:
        print_goal(goal, format)
    if faulted:
        print_error(from_fault(goal.fault), as_json=False)
    return exit_code_of(goal)


def print_goal(goal: Goal, format: Format, *, whole: bool = False) -> None:
    match format:
        case Format.TEXT:
            print_result(goal, whole=whole)
        case Format.JSON:
            print_json(result_document(goal))
        case Format.MARKDOWN:
            # A comment is UTF-8, whatever the locale of the job that writes it.
            sys.stdout.buffer.write(markdown_of(goal).encode())
            sys.stdout.buffer.flush()
        case Format.SARIF:
            from genesis_cluster.frontends.cli.formats.sarif import sarif_of

            print_json(sarif_of(goal))


def report_error(error: GenesisError, format: Format) -> None:
    """An error that has no goal still gets its document, which the job's next step expects."""
    if format in (Format.MARKDOWN, Format.SARIF):
        print_goal(Goal(fault=error.to_fault()), format)
    print_error(error, as_json=format is Format.JSON)
