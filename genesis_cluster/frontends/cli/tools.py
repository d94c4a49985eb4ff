"""`genesis tools`."""

import json
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from genesis_cluster.base.enums import enum_name
from genesis_cluster.core.proposers.agent.tool_schemas import parameters_of, types_of
from genesis_cluster.errors import InputError
from genesis_cluster.frontends.cli.following import connect
from genesis_cluster.frontends.cli.output import (
    AsJson,
    document_of,
    notify,
    print_json,
    print_table,
    say,
)
from genesis_cluster.v1.dream_pb2 import Stage
from genesis_cluster.v1.tool_pb2 import Supplier, ToolInfo, ToolOutcome
from genesis_cluster.v1.trust_pb2 import Realm, Risk

Name = Annotated[str, Argument(metavar="NAME", help="As `genesis tools list` gives it.")]

app = typer.Typer(help="The agent's further tools: MCP servers, the web, forged tools and skills.")


@app.callback(invoke_without_command=True)
def tools(context: typer.Context, as_json: AsJson = False) -> None:
    if not context.invoked_subcommand:
        list_(as_json)


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the tools. This starts the servers in mcp.json."""
    with connect() as client:
        listing = client.tools.list()
    if as_json:
        print_json({"tools": list(map(_document, listing.tools)), "problems": list(listing.problems)})
        return
    print_table([("NAME", "FROM", "REALM", "RISK", "STAGE", "DESCRIPTION"), *map(_row, listing.tools)])
    for problem in listing.problems:
        notify(problem)


@app.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """Show a tool's arguments; for a forged tool or a skill also its record, source and examples."""
    with connect() as client:
        tool = client.tools.get(name)
    if as_json:
        print_json(_document(tool))
        return
    _, supplier, realm, risk, stage, _ = _row(tool)
    say(f"{tool.name}: {supplier}, realm {realm}, {risk} risk", bold=True)
    say(tool.description)
    properties, required = parameters_of(json.loads(tool.schema))
    for argument, schema in properties.items():
        say(
            f"  {argument}: {' or '.join(types_of(schema)) or 'any'}"
            + (", optional" if argument not in required else "")
        )
    if tool.source:
        say(f"{stage}; runs that worked: {tool.successes}, that failed: {tool.failures}\n\n{tool.source}")
    for example in tool.examples:
        say(f"  {example.arguments} gives {example.result}")


@app.command()
def run(
    name: Name,
    arguments: Annotated[
        list[str] | None, Argument(metavar="[ARGUMENT=VALUE]...", help="Values other than text are JSON.")
    ] = None,
    as_json: AsJson = False,
) -> int:
    """Call a tool. Exits with 1 if it answers with an error."""
    given: dict[str, str] = {}
    for argument, equals, value in (each.partition("=") for each in arguments or ()):
        if not equals:
            raise InputError("bad_usage", f"{argument[:60]!r} has no name\nWrite ARGUMENT=VALUE.")
        if argument in given:
            raise InputError("bad_usage", f"{argument[:60]!r} is given twice\nWrite a list as JSON: [1, 2].")
        given[argument] = value
    with connect() as client:
        return _conclude(client.tools.run(name, given), as_json)


@app.command()
def forge(
    purpose: Annotated[str, Argument(metavar="PURPOSE", help="What the tool is to do, in words.")],
    model: Annotated[str | None, Option(metavar="M", help="As for `genesis solve`.")] = None,
    as_json: AsJson = False,
) -> int:
    """Have a model write a tool. It is kept if it passes the scan and its examples."""
    with connect(model=model) as client:
        return _conclude(client.tools.forge(purpose, notify), as_json)


@app.command()
def install(
    manifest: Annotated[Path, Argument(metavar="PATH", help="A skill.toml, or its folder.")],
    as_json: AsJson = False,
) -> int:
    """Install a skill, if it passes the scan and its examples."""
    with connect() as client:
        return _conclude(client.tools.install(manifest), as_json)


@app.command()
def remove(name: Name, as_json: AsJson = False) -> int:
    """Delete a forged tool or a skill."""
    with connect() as client:
        return _conclude(client.tools.remove(name), as_json)


def _conclude(outcome: ToolOutcome, as_json: bool) -> int:
    if as_json:
        print_json({name: value for name, value in document_of(outcome).items() if name != "waiting"})
    else:
        say("failed: " * outcome.failed + outcome.text)
    return int(outcome.failed)


def _document(tool: ToolInfo) -> dict[str, Any]:
    examples = [{"arguments": json.loads(e.arguments), "result": json.loads(e.result)} for e in tool.examples]
    return document_of(tool) | {"schema": json.loads(tool.schema), "examples": examples}


def _row(tool: ToolInfo) -> tuple[str, ...]:
    kinds = (enum_name(Supplier, tool.supplier), enum_name(Realm, tool.realm), enum_name(Risk, tool.risk))
    stage = enum_name(Stage, tool.stage) if tool.stage else ""
    return tool.name, *kinds, stage, textwrap.shorten(tool.description, 70, placeholder="...")
