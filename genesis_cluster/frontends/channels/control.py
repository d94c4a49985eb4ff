"""Turning the channels on and off, and seeing how they stand."""

import os
import time
from dataclasses import dataclass

from genesis_cluster.base.home import Home
from genesis_cluster.client.daemons import Daemon, Daemons
from genesis_cluster.errors import InputError
from genesis_cluster.frontends.channels import names
from genesis_cluster.frontends.channels.ledger import Ledger
from genesis_cluster.frontends.channels.settings import Channels, file_of, load_channels

DAEMON = "channels"


@dataclass(frozen=True)
class Line:
    name: str
    waiting: int
    latest: str | None
    trouble: str | None


@dataclass(frozen=True)
class Standing:
    on: bool
    """They were started and not stopped, so they come back with the node."""
    running: bool
    trouble: str | None
    channels: list[Line]
    file: str
    log: str


def configured(home: Home) -> Channels:
    if not (channels := load_channels(home, os.environ)).any:
        raise InputError(
            "no_channels",
            f"{file_of(home)} sets up no channel\n"
            "Add [telegram], [email], [webhook] or [imap] to it; docs/faculties/channels.md has an example.",
        )
    return channels


def start(home: Home) -> None:
    configured(home)
    daemons = Daemons(home)
    daemons.stop(DAEMON)
    with Ledger(home).edit() as entries:
        entries.since, entries.troubles = entries.since or time.time(), {}
    daemons.start(DAEMON, Daemon(module="genesis_cluster.frontends.channels.daemon"))


def stop(home: Home) -> None:
    daemons = Daemons(home)
    daemons.stop(DAEMON)
    daemons.remove(DAEMON)
    with Ledger(home).edit() as entries:
        entries.since, entries.troubles = None, {}


def are_on(home: Home) -> bool:
    return Ledger(home).entries.since is not None


def standing(home: Home) -> Standing:
    """It needs none of the secrets' variables."""
    entries, daemons = Ledger(home).entries, Daemons(home)
    lines = [
        Line(
            name,
            len(entries.outboxes.get(name, ())),
            entries.latest.get(name),
            entries.troubles.get(name) or None,
        )
        for name in names.of_jobs(load_channels(home, None))
    ]
    return Standing(
        on=entries.since is not None,
        running=bool(daemons.running(DAEMON)),
        trouble=next(filter(None, map(entries.troubles.get, (names.START, names.NEWS, names.PEERS))), None),
        channels=lines,
        file=str(file_of(home)),
        log=str(daemons.log_of(DAEMON)),
    )
