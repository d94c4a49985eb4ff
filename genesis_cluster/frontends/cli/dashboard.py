"""`genesis dashboard`."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

from typer import Option

from genesis_cluster.errors import InputError
from genesis_cluster.frontends.cli.following import connect, connect_regardless
from genesis_cluster.frontends.cli.output import AsJson, notify, print_json, say

NAME = "dashboard"


def dashboard(
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="Default: a free one.")] = 0,
    stop: Annotated[bool, Option("--stop", help="End the dashboard, and leave the node up.")] = False,
    as_json: AsJson = False,
) -> None:
    """Serve a live page of goals, memory, learning and settings, in the background."""
    from genesis_cluster.client.daemons import Daemon, Daemons
    from genesis_cluster.core.workspace.git import query_git

    if stop:
        if port:
            raise InputError("bad_usage", "--stop cannot be used with --port\nLeave it out.")
        stopped = Daemons(connect_regardless().home).stop(NAME)
        words = "The dashboard has stopped." if stopped else "No dashboard is running."
        print_json({"stopped": stopped}) if as_json else say(words)
        return
    client = connect()
    if not (token := client.token().strip()):
        raise InputError(
            "bad_setting",
            f"the node at {client.settings.node} needs its token\n"
            "Set GENESIS_TOKEN to what `genesis token` prints there.",
        )
    repo = query_git(Path(), "rev-parse", "--show-toplevel").removesuffix("\n")
    daemon = Daemon(module="genesis_cluster.frontends.dashboard", arguments=[repo], port=port, lasting=False)
    url = f"http://127.0.0.1:{Daemons(client.home).start(NAME, daemon).port}/?{urlencode({'token': token})}"
    print_json({"url": url}) if as_json else say(url)
    notify("This address holds your token, so keep it to yourself. `genesis dashboard --stop` ends it.")
