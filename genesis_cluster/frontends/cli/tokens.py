"""`genesis token`."""

from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from genesis_cluster.base.enums import enum_name, enum_values
from genesis_cluster.faculties.memory.ingestion.fields import local_time
from genesis_cluster.frontends.cli.following import connect_regardless
from genesis_cluster.frontends.cli.output import AsJson, document_of, notify, print_json, print_table, say
from genesis_cluster.v1.node_pb2 import NamedToken, Role


class RoleName(StrEnum):
    READ = "read"
    WORK = "work"
    ADMIN = "admin"


Name = Annotated[str, Argument(metavar="NAME", help="Whose it is, as goals and the audit trail will say.")]

app = typer.Typer()


@app.callback(invoke_without_command=True)
def show(context: typer.Context, as_json: AsJson = False) -> None:
    """Print the bearer token for gRPC clients, or manage a team's tokens."""
    if not context.invoked_subcommand:
        secret = connect_regardless().token()
        print_json({"token": secret}) if as_json else say(secret)


@app.command()
def create(
    context: typer.Context,
    name: Name,
    role: Annotated[
        RoleName,
        Option(case_sensitive=False, help="read only looks; work also solves, remembers and chats."),
    ],
    projects: Annotated[
        list[str] | None, Option("--project", metavar="P", help="Limit it to this project. May be repeated.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a token for a person or a machine. It is shown only this once."""
    created = connect_regardless().tokens.create(name, enum_values(Role)[role], projects or ())
    if _wants_json(context, as_json):
        print_json({"token": created.token, **document_of(created.details)})
    else:
        say(created.token)
        notify(f"{name} sets GENESIS_TOKEN to this. It cannot be shown again.")


@app.command()
def revoke(context: typer.Context, name: Name, as_json: AsJson = False) -> None:
    """End a token at once. Its goals go on."""
    token = connect_regardless().tokens.revoke(name)
    if _wants_json(context, as_json):
        print_json({"revoked": True, **document_of(token)})
    else:
        say(f"The token {token.name} is revoked.")


@app.command("list")
def list_(context: typer.Context, as_json: AsJson = False) -> None:
    """List the named tokens, without their secrets."""
    tokens = connect_regardless().tokens.all()
    if _wants_json(context, as_json):
        print_json({"tokens": [document_of(each) for each in tokens]})
    elif tokens:
        print_table([("NAME", "ROLE", "PROJECTS", "CREATED", "BY"), *map(_row, tokens)])
    else:
        say("There is only the owner's token. `genesis token create NAME --role ROLE` makes another.")


def _wants_json(context: typer.Context, as_json: bool) -> bool:
    """In `token --json list` the option is the group's."""
    return as_json or bool(context.parent and context.parent.params["as_json"])


def _row(token: NamedToken) -> tuple[str, ...]:
    projects = ", ".join(token.projects) or "all"
    return token.name, enum_name(Role, token.role), projects, local_time(token.created), token.created_by
