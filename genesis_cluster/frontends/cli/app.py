"""All commands. They import what they need when they run, so that `--help` stays quick."""

import os
import signal
import sys
from itertools import pairwise, takewhile
from typing import Annotated

import typer
from typer.completion import shell_complete

from genesis_cluster.base.integrity import Manifest
from genesis_cluster.errors import EnvironmentFault, GenesisError, InputError, from_os_error
from genesis_cluster.frontends.cli import (
    actions,
    backup,
    channels,
    chat,
    consent,
    dashboard,
    evolution,
    experiments,
    gateway,
    goals,
    itself,
    learning,
    mcp,
    memory,
    mind,
    models,
    node,
    peers,
    running,
    schemas,
    setup,
    solving,
    tools,
    trust,
)
from genesis_cluster.frontends.cli.following import Format, report_error
from genesis_cluster.frontends.cli.interrupts import interruptible
from genesis_cluster.frontends.cli.panels import Panels

COMPLETION_VARIABLE = "_GENESIS_COMPLETE"

app = typer.Typer(
    cls=Panels,
    help="A coding agent that proves its work: it returns patches that were checked in a sandbox.",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(solving.solve, solving.verify, consent.consent),
    *(goals.goals, goals.show, goals.watch, goals.cancel, goals.apply, goals.undo),
    *(running.log, mcp.mcp),
    *(learning.learn, learning.dream, learning.learning),
    *(actions.approvals, actions.approve, actions.deny, actions.audit, actions.act, actions.rollback),
    *(node.up, node.down, node.status, node.doctor, node.token),
):
    app.command()(command)
# In `run make -j2`, the options are make's.
app.command(context_settings={"allow_interspersed_args": False})(running.run)
for name, group in {
    "memory": memory,
    "schemas": schemas,
    "experiment": experiments,
    "evolve": evolution,
    "peer": peers,
    "trust": trust,
    "self": itself,
    "models": models,
}.items():
    app.add_typer(group.app, name=name)
for module in (chat, dashboard, setup, gateway, channels, mind, tools, backup):
    app.add_typer(module.app)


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
        report_error(error, _format_asked(arguments))
        return error.exit_code


def _format_asked(arguments: list[str]) -> Format:
    """Read from the bare arguments, since the error may be that they do not parse."""
    options = list(takewhile("--".__ne__, arguments))
    if "--json" in options:
        return Format.JSON
    # In `run ruff --format json` the option is another program's.
    if options[:1] not in (["solve"], ["verify"], ["show"], ["watch"]):
        return Format.TEXT
    spelled = {*options, *(f"{option}={value}" for option, value in pairwise(options))}
    return next((format for format in Format if f"--format={format.value}" in spelled), Format.TEXT)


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
    except (ImportError, SyntaxError):
        # A locked file that is missing or broken fails here, before the launcher can check it.
        if objection := Manifest().objection():
            raise EnvironmentFault("not_intact", objection) from None
        raise
