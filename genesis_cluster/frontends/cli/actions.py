"""Commands on actions: those that wait, and those that are past."""

import textwrap
from itertools import islice
from typing import Annotated

from typer import Argument, Option

from genesis_cluster.base.callers import OWNER
from genesis_cluster.base.enums import enum_name
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.memory.ingestion.fields import local_time
from genesis_cluster.frontends.cli.following import connect_regardless
from genesis_cluster.frontends.cli.output import AsJson, document_of, print_json, print_table, say
from genesis_cluster.v1.trust_pb2 import Action, Phase, Realm, Risk

ActionId = Annotated[str, Argument(metavar="ID", help="An action's id, or the start of one.")]


def approvals(as_json: AsJson = False) -> None:
    """List the actions that wait for you."""
    with connect_regardless() as client:
        actions = [each for each in client.actions.audit(only_open=True) if each.phase != Phase.PHASE_RUNNING]
    _list(actions, as_json, "Nothing waits for approval.")
    if actions and not as_json:
        say("`genesis audit ID` shows one whole; `genesis approve ID` and `genesis deny ID` decide.")


def approve(action_id: ActionId, as_json: AsJson = False) -> int:
    """Let a waiting action go ahead. A waiting goal's id will do, too."""
    with connect_regardless() as client:
        return _conclude(client.actions.approve(action_id), as_json)


def deny(
    action_id: ActionId,
    note: Annotated[str, Option(metavar="TEXT", help="Why, for the audit trail.")] = "",
    as_json: AsJson = False,
) -> None:
    """Refuse a waiting action."""
    with connect_regardless() as client:
        _conclude(client.actions.deny(action_id, note), as_json)


def audit(
    action_id: Annotated[str | None, Argument(metavar="[ID]", help="Show this action whole.")] = None,
    limit: Annotated[int, Option("-n", metavar="N", min=1, max=1 << 30, help="How many to list.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List what Genesis asked to do, who decided, and what came of it."""
    with connect_regardless() as client:
        if action_id is None:
            _list(list(islice(client.actions.audit(), limit)), as_json, "No actions yet.")
            return
        action = client.actions.get(action_id)
    if as_json:
        print_json(document_of(action))
        return
    say(f"action {action.id}: {action.summary}", bold=True)
    stakes = f"{enum_name(Realm, action.realm)}, {enum_name(Risk, action.risk)} risk" if action.risk else ""
    facts = [("what", action.name), ("realm", stakes), ("asked by", _asker(action)), ("goal", action.goal)]
    for name, value in [*facts, *sorted(action.arguments.items())]:
        if value:
            say(f"  {name:<9} {textwrap.indent(value, ' ' * 12).lstrip()}")
    for entry in action.history:
        phase = enum_name(Phase, entry.phase) + f" by {entry.user or OWNER}" * entry.by_user
        say(
            f"  {local_time(entry.time)}  {phase}"
            + (f": {' '.join(entry.note.split())}" if entry.note else "")
        )


def act(
    name: Annotated[str | None, Argument(metavar="[EFFECTOR]", help="Without it, they are listed.")] = None,
    arguments: Annotated[list[str] | None, Argument(metavar="[NAME=VALUE]...")] = None,
    ask: Annotated[
        bool, Option("--ask", help="Go by the trust level, as for a script; do not count this as approval.")
    ] = False,
    as_json: AsJson = False,
) -> int:
    """Write a file, commit a patch, post to GitHub or notify; with checks and an audit entry."""
    with connect_regardless() as client:
        if name is None:
            rows = [
                (each.name, enum_name(Risk, each.risk), " ".join(each.model_fields), str(each.__doc__))
                for each in client.actions.effectors.values()
            ]
            heading = ("name", "risk", "arguments", "description")
            if as_json:
                print_json({"effectors": [dict(zip(heading, row, strict=True)) for row in rows]})
            else:
                print_table([[word.upper() for word in heading], *rows])
            return 0
        if bare := [each for each in arguments or () if "=" not in each]:
            raise InputError("bad_usage", f"{bare[0][:60]!r} has no name\nWrite NAME=VALUE.")
        effector = client.actions.effector(name, dict(each.split("=", 1) for each in arguments or ()))
        return _conclude(client.actions.request(effector, typed=not ask), as_json)


def rollback(action_id: ActionId, as_json: AsJson = False) -> None:
    """Take an action back."""
    with connect_regardless() as client:
        _conclude(client.actions.roll_back(action_id), as_json)


def _conclude(action: Action, as_json: bool) -> int:
    if as_json:
        print_json(document_of(action))
    else:
        say(f"{enum_name(Phase, action.phase)}: action {action.id}, {action.summary}")
        if note := action.history[-1].note:
            say(textwrap.indent(note, "  "))
    return int(action.phase in (Phase.PHASE_FAILED, Phase.PHASE_FRUITLESS, Phase.PHASE_DENIED))


def _list(actions: list[Action], as_json: bool, if_none: str) -> None:
    if as_json:
        print_json({"actions": [document_of(each) for each in actions]})
    elif actions:
        print_table([("ID", "ASKED", "BY", "REALM", "STATE", "ACTION"), *map(_row, actions)])
    else:
        say(if_none)


def _row(action: Action) -> tuple[str, ...]:
    realm, phase = enum_name(Realm, action.realm) if action.realm else "", enum_name(Phase, action.phase)
    summary = " ".join(action.summary.split())[:100]
    return action.id, local_time(action.history[0].time), _asker(action), realm, phase, summary


def _asker(action: Action) -> str:
    if not action.asked_by:
        return action.source
    return action.asked_by if action.source in ("", "user") else f"{action.source} for {action.asked_by}"
