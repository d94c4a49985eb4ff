"""What the commands that talk to a node have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING

from genesis_cluster.errors import InputError, from_fault
from genesis_cluster.frontends.cli.output import notify, print_error, print_json, printable
from genesis_cluster.frontends.cli.result import exit_code_of, print_result, result_document
from genesis_cluster.v1.goal_pb2 import Goal

if TYPE_CHECKING:
    from genesis_cluster.client import Client


def connect(**flags: object) -> Client:
    from genesis_cluster.client import Client
    from genesis_cluster.config import load_settings
    from genesis_cluster.home import Home

    return Client(settings=load_settings(Home.from_environment(), **flags), notify=notify)


def connect_regardless() -> Client:
    """For commands that start no goal: a bad setting must not stand between a user and `cancel`."""
    from genesis_cluster.client import Client
    from genesis_cluster.config import load_destination
    from genesis_cluster.home import Home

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


def conclude(goal: Goal, as_json: bool) -> int:
    """Print a finished goal, and return the exit code."""
    if as_json:
        print_json(result_document(goal))
    if goal.HasField("fault"):
        print_error(from_fault(goal.fault), as_json=False)
    elif not as_json:
        print_result(goal)
    return exit_code_of(goal)
