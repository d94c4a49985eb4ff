"""`genesis trust`."""

from typing import Annotated, Any

import typer
from typer import Argument

from genesis_cluster.base.enums import enum_name, enum_values
from genesis_cluster.errors import InputError
from genesis_cluster.frontends.cli.following import connect_regardless
from genesis_cluster.frontends.cli.output import AsJson, document_of, print_json, print_table, say
from genesis_cluster.v1.trust_pb2 import Level, Permission, Realm

RealmName = Annotated[str, Argument(metavar="REALM", help="A kind of action, as `genesis trust` lists them.")]

app = typer.Typer()


@app.callback(invoke_without_command=True)
def show(context: typer.Context, as_json: AsJson = False) -> None:
    """Show or change what Genesis may do without asking."""
    if context.invoked_subcommand:
        return
    with connect_regardless() as client:
        permissions = client.actions.permissions()
    if as_json:
        print_json({"permissions": [document_of(each) for each in permissions]})
        return
    print_table([("REALM", "ALLOWED", "LEVEL", "RECORD", "COVERS"), *map(_row, permissions)])
    for each in permissions:
        if each.suggested:
            realm, level = enum_name(Realm, each.realm), enum_name(Level, each.suggested)
            say(f"The record in {realm} has earned more. To grant it: genesis trust set {realm} {level}")


@app.command("set")
def set_(
    realm: RealmName,
    level: Annotated[str, Argument(metavar="LEVEL", help="supervised, assisted, autonomous or full.")],
    as_json: AsJson = False,
) -> None:
    """Set how much risk Genesis may take in a realm without asking."""
    _change(realm, as_json, level=_value(Level, level))


@app.command()
def allow(realm: RealmName, as_json: AsJson = False) -> None:
    """Let Genesis ask for, or take, actions in a realm."""
    _change(realm, as_json, allowed=True)


@app.command()
def forbid(realm: RealmName, as_json: AsJson = False) -> None:
    """Deny all of Genesis's own actions in a realm."""
    _change(realm, as_json, allowed=False)


def _change(name: str, as_json: bool, **change: Any) -> None:
    realm = _value(Realm, name)
    with connect_regardless() as client:
        permission = client.actions.permit(realm, **change)
    if as_json:
        print_json(document_of(permission))
        return
    name, _, level, *_ = _row(permission)
    closed = f", but forbidden until `genesis trust allow {name}`" if not permission.allowed else ""
    say(f"{name} is {level}{closed}")


def _value(enum: Any, name: str) -> Any:
    values = enum_values(enum)
    if (wanted := name.strip().lower()) not in values:
        noun = enum.DESCRIPTOR.name.lower()
        raise InputError("bad_usage", f"{name[:40]!r} is not a {noun}\nThey are: {', '.join(values)}.")
    return values[wanted]


def _row(permission: Permission) -> tuple[str, ...]:
    record = f"{permission.successes} of {permission.attempts}" if permission.attempts else ""
    realm, level = enum_name(Realm, permission.realm), enum_name(Level, permission.level)
    return realm, "yes" if permission.allowed else "no", level, record, permission.covers
