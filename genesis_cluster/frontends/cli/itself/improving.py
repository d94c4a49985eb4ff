"""Checking Genesis, and changing it."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from genesis_cluster.base.enums import enum_name
from genesis_cluster.base.integrity import MANIFEST, Manifest, shown
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.memory.ingestion.fields import local_time
from genesis_cluster.frontends.cli.following import (
    choose_format,
    conclude,
    connect,
    connect_regardless,
    follow,
)
from genesis_cluster.frontends.cli.formats.terminal import print_result
from genesis_cluster.frontends.cli.output import (
    AsJson,
    document_of,
    notify,
    print_json,
    print_table,
    printable,
    say,
)
from genesis_cluster.frontends.cli.result import result_document
from genesis_cluster.frontends.cli.solve_and_verify import Model, read_patch
from genesis_cluster.stored.version_pb2 import Version
from genesis_cluster.v1.goal_pb2 import Goal

if TYPE_CHECKING:
    from genesis_cluster.client import Client

app = typer.Typer()


@app.command()
def check(as_json: AsJson = False) -> int:
    """Check that the kernel, evaluator, sandbox and trust policy are as they were installed."""
    manifest = Manifest()
    changed = manifest.changed()
    if as_json:
        print_json({"intact": not changed, "changed": list(map(shown, changed))})
    elif changed:
        say("not intact", colour="red", bold=True)
        for path in changed:
            known = path in manifest.expected or path == MANIFEST
            fate = "added" if not known else "changed" if (manifest.root / path).exists() else "missing"
            say(f"  {fate:<8} {shown(path)}")
        say(manifest.way_out())
    else:
        say(f"intact: {len(manifest.expected)} locked files are as they were installed", colour="green")
    return int(bool(changed))


@app.command()
def improve(
    goal: Annotated[str, Argument(help="What Genesis's proposers should do better.")] = "",
    patch: Annotated[
        Path | None, Option(metavar="FILE", help="Check this diff instead of searching; - reads stdin.")
    ] = None,
    source: Annotated[
        Path | None, Option(metavar="DIR", help="A checkout of Genesis, for its tests. Default: this one.")
    ] = None,
    model: Model = None,
    max_seconds: Annotated[float | None, Option(metavar="S", help="The goal's limit. Default: 600.")] = None,
    max_tokens: Annotated[int | None, Option(metavar="N", help="The goal's model tokens.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Fixes the order of candidates.")] = None,
    as_json: AsJson = False,
) -> int:
    """Change Genesis's proposers, test and compare the result, and queue it for approval."""
    if not goal.strip() and patch is None:
        raise InputError("bad_usage", "there is no goal\nSay what to improve, or give a diff with --patch.")
    diff = read_patch(patch) if patch else None
    with connect(model=model, max_seconds=max_seconds, max_tokens=max_tokens, seed=seed) as client:
        made = client.improvements.improve(
            goal, patch=diff, source=source, follow=lambda goal_id: _follow(client, goal_id), notify=notify
        )
    if made.goal.HasField("fault"):
        return conclude(made.goal, choose_format(None, as_json))
    if as_json:
        checked = {
            "version": made.version and _document(made.version),
            "action": made.action and made.action.id,
        }
        print_json(result_document(made.goal) | checked)
    else:
        print_result(made.goal, whole=True)
        _print_contests(made.version or Version())
    if made.action:
        notify(f"Nothing is installed yet. Read the patch; then: genesis approve {made.action.id}")
    return int(made.action is None)


@app.command()
def versions(
    version_id: Annotated[str | None, Argument(metavar="[ID]", help="Show this one whole.")] = None,
    patch: Annotated[bool, Option("--patch", help="Print only that version's diff.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the changes to Genesis that passed their checks, and which is in use."""
    if patch and version_id is None:
        raise InputError("bad_usage", "--patch needs a version\nGive its id.")
    with connect_regardless() as client:
        known = client.improvements.versions()
        one = None if version_id is None else client.improvements.version(version_id)
    current = next((each.id for each in known if each.fate == Version.FATE_INSTALLED), None)
    if as_json:
        print_json(_document(one) if one else {"current": current, "versions": list(map(_document, known))})
    elif one and patch:
        sys.stdout.write(printable(one.patch) if sys.stdout.isatty() else one.patch)
    elif one:
        say(f"version {one.id}, {_state(one, current)}: {one.description}".removesuffix(": "), bold=True)
        for line in filter(
            None, [one.note and f"it {one.note}", f"{one.tests_passed} tests passed", *one.doubts]
        ):
            say(f"  {line}")
        _print_contests(one)
        say(f"\n{one.patch}")
    elif known:
        rows = [
            (v.id, local_time(v.created), _state(v, current), " ".join(v.description.split())[:80])
            for v in known
        ]
        print_table([("ID", "CHECKED", "STATE", "GOAL"), *rows])
    else:
        say("No versions yet: Genesis runs as it was installed.")


@app.command()
def rollback(as_json: AsJson = False) -> None:
    """Go back to the version before the one in use."""
    with connect_regardless() as client:
        version = client.improvements.roll_back()
    if as_json:
        print_json({"withdrawn": version.id, "current": version.parent or None})
    else:
        now = f"on version {version.parent}" if version.parent else "as it was installed"
        say(f"Version {version.id} is rolled back. Genesis runs {now}.")


def _follow(client: "Client", goal_id: str) -> Goal:
    try:
        notify(f"goal {goal_id}, on a copy of Genesis")
        return follow(client, goal_id)
    except KeyboardInterrupt:
        client.cancel(goal_id)
        raise


def _state(version: Version, current: str | None) -> str:
    return "in use" if version.id == current else enum_name(Version.Fate, version.fate)


def _print_contests(version: Version) -> None:
    for each in version.contests:
        say(
            f"  held out, {each.proposer}: solved {each.before}, now {each.after} of {each.tasks}"
            f" ({each.lost} lost; change {each.low:+.0%} to {each.high:+.0%} at 95%)"
        )


def _document(version: Version) -> dict[str, Any]:
    return document_of(version) | {"files": [file.path for file in version.files]}
