"""Runs a command line, and turns whatever goes wrong into an error and an exit code."""

import os
import signal
import sys
from typing import Annotated

import typer
from typer.completion import shell_complete

from genesis_cluster.errors import (
    EnvironmentFault,
    GenesisError,
    InputError,
    from_import_error,
    from_os_error,
)
from genesis_cluster.frontends.cli.commands import Commands
from genesis_cluster.frontends.cli.interrupts import interruptible

COMPLETION_VARIABLE = "_GENESIS_COMPLETE"

app = typer.Typer(
    cls=Commands,
    # Loading Rich would double the time that the list of commands takes.
    rich_markup_mode=None,
    help="Genesis judges code changes and repairs bugs, by running your tests in a sandbox. "
    "Each run of verify or solve is kept as a goal, with an ID.",
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"genesis {version('genesis_cluster')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def run(arguments: list[str]) -> int:
    """Returns the exit code."""
    try:
        with interruptible():
            return _run(arguments)
    except GenesisError as error:
        from genesis_cluster.frontends.cli.following import format_asked, report_error

        report_error(error, format_asked(arguments))
        return error.exit_code


def _run(arguments: list[str]) -> int:
    for argument in arguments:
        if argument != argument.encode(errors="replace").decode():
            raise InputError("bad_usage", f"the argument {argument!a} is not valid UTF-8\nType it again.")
    command = typer.main.get_command(app)
    if instruction := os.environ.get(COMPLETION_VARIABLE):
        return shell_complete(command, {}, "genesis", COMPLETION_VARIABLE, instruction)
    try:
        # Not `app()`, which would print usage errors itself, even with --json.
        with command.make_context("genesis", list(arguments)) as context:
            return command.invoke(context) or 0
    except typer.Exit as ending:
        return ending.exit_code
    except typer.TyperException as error:
        problem = error.format_message()
        hint = " Text that begins with a dash goes after --." if "No such option" in problem else ""
        raise InputError("bad_usage", f"{problem}\nTry --help.{hint}") from None
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # Never 0: in a pipeline that could pass for "verified".
        return 128 + signal.SIGPIPE
    except OSError as error:
        raise from_os_error(error) from None
    except (ImportError, SyntaxError) as error:
        from genesis_cluster.base.integrity import Manifest

        # A locked file that is missing or broken fails here, before the launcher can check it.
        if objection := Manifest().objection():
            raise EnvironmentFault("not_intact", objection) from None
        if fault := from_import_error(error):
            raise fault from None
        raise
