"""`genesis channels`. None of its commands starts a node."""

from dataclasses import asdict

import typer

from genesis_cluster.base.home import Home
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.frontends.cli.output import AsJson, print_json, print_table, say

app = typer.Typer()


@app.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: AsJson = False) -> None:
    """Be notified by Telegram, email or webhook; take goals from Telegram and mail."""
    if not context.invoked_subcommand:
        status(as_json)


@app.command()
def status(as_json: AsJson = False) -> None:
    """Show each channel's queue, what it last did, and any trouble."""
    from genesis_cluster.frontends.channels import control

    standing = control.standing(Home.from_environment())
    if as_json:
        print_json(asdict(standing))
        return
    if not standing.channels:
        say(f"No channel is set up. docs/faculties/channels.md says what to write in {standing.file}")
        return
    if standing.running:
        say(f"The channels are running. Their log is {standing.log}")
    elif standing.on:
        say("The channels are not running. They come back with the node, or with `genesis channels start`.")
    else:
        say("The channels are off. `genesis channels start` turns them on.")
    if standing.trouble:
        say(standing.trouble, colour="red")
    rows = [
        (
            each.name,
            str(each.waiting or ""),
            f"failing: {each.trouble}" if each.trouble else each.latest or "",
        )
        for each in standing.channels
    ]
    print_table([("CHANNEL", "QUEUED", "LATEST"), *rows])


@app.command()
def start(as_json: AsJson = False) -> None:
    """Run the channels of channels.toml in the background. Run it again after a change."""
    from genesis_cluster.frontends.channels import control

    control.start(Home.from_environment())
    status(as_json)


@app.command()
def stop(as_json: AsJson = False) -> None:
    """Turn them off, until the next `start`."""
    from genesis_cluster.frontends.channels import control

    control.stop(Home.from_environment())
    print_json({"on": False, "running": False}) if as_json else say("The channels are off.")


@app.command()
def test(as_json: AsJson = False) -> int:
    """Send each recipient a test message, open the IMAP folder, and look for each repository."""
    from genesis_cluster.frontends.channels import connection_check, control

    troubles = connection_check.try_channels(control.configured(Home.from_environment()))
    if as_json:
        print_json({"channels": [{"name": name, "trouble": each} for name, each in troubles.items()]})
    else:
        rows = [(name, f"failed: {each}" if each else "ok") for name, each in troubles.items()]
        print_table([("CHANNEL", "RESULT"), *rows])
    return EnvironmentFault.exit_code if any(troubles.values()) else 0
