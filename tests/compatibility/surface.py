"""What programs may rely on: each name, with its parameters in order.

`--name` can only be given by name, and a final `?` means that it may be left out.
"""

import asyncio
import dataclasses
import inspect

import typer

from genesis_cluster import errors
from genesis_cluster.client import Client
from genesis_cluster.client.conversation import Conversation
from genesis_cluster.client.improvements import Improvement
from genesis_cluster.client.ingesting import Ingested
from genesis_cluster.client.learning import Mined
from genesis_cluster.client.memory import ProjectMemory
from genesis_cluster.config import Settings
from genesis_cluster.frontends.cli.app import app
from genesis_cluster.frontends.gateway.server import CHAT_ROUTES, COUNT_ROUTE
from genesis_cluster.frontends.mcp.server import build_server

PARTS = (
    "actions",
    "chats",
    "experiments",
    "improvements",
    "learning",
    "mind",
    "peers",
    "projects",
    "shards",
    "tools",
)


def surface(home):
    genesis = typer.main.get_command(app)
    for name in list(genesis.commands):
        genesis.load(name)
    with Client(home, starts_node=False) as client:
        return dict([*_python(client), *_commands("genesis", genesis), *_served(client)])


def breaks(released, present):
    """The names for which some call that the release took would now fail."""
    return [name for name, was in released.items() if name not in present or not _covers(present[name], was)]


def _covers(now, was):
    def in_order(parameters):
        return [each.rstrip("?") for each in parameters if not each.startswith("-")]

    def names(parameters):
        return {each.strip("-?") for each in parameters}

    def needed(parameters):
        return names(each for each in parameters if not each.endswith("?"))

    same_places = in_order(now)[: len(in_order(was))] == in_order(was)
    return same_places and names(was) <= names(now) and needed(now) <= needed(was)


def _python(client):
    yield "Client", _parameters(Client.__init__)
    yield "Settings", [f"--{name}?" for name in Settings.model_fields]
    owners = {"Client": Client, "Client.memory()": ProjectMemory, "Client.chats.open()": Conversation}
    owners |= {f"Client.{part}": type(getattr(client, part)) for part in PARTS}
    for prefix, owner in owners.items():
        for name, method in inspect.getmembers(owner, inspect.isfunction):
            if not name.startswith("_"):
                yield f"{prefix}.{name}", _parameters(method)
    for result in (Improvement, Ingested, Mined):
        for field in dataclasses.fields(result):
            yield f"{result.__name__}.{field.name}", []
    for name, error in inspect.getmembers(errors, inspect.isclass):
        if issubclass(error, errors.GenesisError):
            yield f"errors.{name}", _parameters(error.__init__)


def _parameters(method):
    _, *parameters = inspect.signature(method).parameters.values()
    return [_spell(p.name, p.kind is p.KEYWORD_ONLY, p.default is p.empty) for p in parameters]


def _commands(name, command):
    spelled = []
    for each in command.params:
        if each.param_type_name == "argument":
            spelled.append(_spell(f"#{sum(s.startswith('#') for s in spelled) + 1}", False, each.required))
        else:
            flags = (*each.opts, *each.secondary_opts)
            spelled += [_spell(flag.lstrip("-"), True, each.required) for flag in flags]
    yield name, spelled
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", inner)


def _served(client):
    for tool in asyncio.run(build_server(client, "default").list_tools()):
        schema = tool.input_schema
        needed = schema.get("required", ())
        yield f"MCP {tool.name}", [_spell(name, True, name in needed) for name in schema["properties"]]
    for route in (*CHAT_ROUTES, COUNT_ROUTE):
        yield f"POST {route}", []


def _spell(name, by_name, needed):
    return f"{'--' if by_name else ''}{name}{'' if needed else '?'}"
