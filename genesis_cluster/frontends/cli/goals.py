"""Commands on goals that exist."""

import sys
import textwrap
from datetime import datetime
from typing import Annotated

from typer import Argument, Option

from genesis_cluster.base.callers import OWNER
from genesis_cluster.errors import InputError
from genesis_cluster.frontends.cli.following import (
    Format,
    FormatOption,
    choose_format,
    conclude,
    connect_regardless,
    follow,
    print_goal,
)
from genesis_cluster.frontends.cli.output import AsJson, print_json, print_table, printable, say
from genesis_cluster.frontends.cli.result import result_document, state_of, status_of
from genesis_cluster.v1.goal_pb2 import Goal

GoalId = Annotated[str, Argument(metavar="ID", help="A goal's id, or the start of one.")]


def goals(as_json: AsJson = False) -> None:
    """List goals, newest first."""
    with connect_regardless() as client:
        listed = list(client.goals())
    if as_json:
        print_json({"goals": [result_document(goal) for goal in listed]})
    elif not listed:
        say("No goals yet. Run `genesis solve` in a repository whose tests fail.")
    else:
        rows = [("ID", "STARTED", "BY", "STATUS", "REPOSITORY", "GOAL"), *map(_row, listed)]
        is_shared = any(goal.asked_by not in ("", OWNER) for goal in listed)
        print_table(rows if is_shared else [(*row[:2], *row[3:]) for row in rows])


def show(
    goal_id: GoalId,
    journal: Annotated[bool, Option("--journal", help="Also list every event.")] = False,
    tests: Annotated[
        bool, Option("--tests", help="Print only the suggested tests, for `git apply`.")
    ] = False,
    format: FormatOption = None,
    as_json: AsJson = False,
) -> None:
    """Show a goal's verdict, findings, evidence and patch."""
    format = choose_format(format, as_json)
    if journal and format in (Format.MARKDOWN, Format.SARIF):
        raise InputError("bad_usage", f"--format {format.value} has no journal\nLeave --journal out.")
    if tests and (journal or format is not Format.TEXT):
        raise InputError("bad_usage", "--tests prints a diff and nothing else\nLeave the other options out.")
    with connect_regardless() as client:
        goal = client.show(goal_id)
        lines = client.journal(goal.id) if journal else []
    if tests:
        _print_suggested_tests(goal)
        return
    events = [
        {"time": line.time.ToJsonString(), "event": line.event, "summary": line.summary} for line in lines
    ]
    if format is Format.JSON:
        print_json(_document(goal) | ({"journal": events} if journal else {}))
        return
    print_goal(goal, format, whole=True)
    if journal:
        say()
        print_table([("TIME", "EVENT", ""), *(tuple(event.values()) for event in events)])


def watch(goal_id: GoalId, format: FormatOption = None, as_json: AsJson = False) -> int:
    """Wait for a goal's result. Ctrl-C stops watching, not the goal."""
    format = choose_format(format, as_json)
    with connect_regardless() as client:
        return conclude(follow(client, goal_id), format)


def cancel(goal_id: GoalId, as_json: AsJson = False) -> None:
    """Stop a goal."""
    with connect_regardless() as client:
        goal = client.cancel(goal_id)
    cancelled = status_of(goal) == "cancelled"
    _report(goal, as_json, "is cancelled" if cancelled else f"had already ended: {status_of(goal)}")


def apply(goal_id: GoalId, as_json: AsJson = False) -> None:
    """Write a goal's patch to its repository."""
    with connect_regardless() as client:
        goal = client.apply(goal_id)
    _report(goal, as_json, f"is applied to {goal.repo}")


def undo(goal_id: GoalId, as_json: AsJson = False) -> None:
    """Take an applied patch back."""
    with connect_regardless() as client:
        goal = client.undo(goal_id)
    _report(goal, as_json, f"is undone in {goal.repo}")


def _print_suggested_tests(goal: Goal) -> None:
    if not (diff := goal.evidence.suggested_tests):
        raise InputError(
            "no_suggested_tests",
            f"goal {goal.id} suggests no tests\n`genesis show {goal.id}` has its findings.",
        )
    # A pipe gets the exact bytes, line endings included, or the diff would not apply.
    sys.stdout.buffer.write((printable(diff) if sys.stdout.isatty() else diff).encode())
    sys.stdout.buffer.flush()


def _report(goal: Goal, as_json: bool, outcome: str) -> None:
    print_json(_document(goal)) if as_json else say(f"goal {goal.id} {outcome}")


def _document(goal: Goal) -> dict[str, object]:
    """Shaped both like `goals` and like `solve`, so that a script written for either can read it."""
    result = result_document(goal)
    return {**result, "goals": [result]}


def _row(goal: Goal) -> tuple[str, ...]:
    started = datetime.fromtimestamp(goal.created.seconds).strftime("%Y-%m-%d %H:%M")
    description = textwrap.shorten(goal.description or goal.change, 50, placeholder="…")
    return goal.id, started, goal.asked_by, status_of(goal) or state_of(goal), goal.repo, description
