"""Tries each channel once, without the background client or a node."""

import os
from collections.abc import Callable
from functools import partial

from genesis_cluster.errors import GenesisError
from genesis_cluster.frontends.channels import names
from genesis_cluster.frontends.channels.destinations import destinations_of
from genesis_cluster.frontends.channels.mailbox import opened
from genesis_cluster.frontends.channels.notice import Notice
from genesis_cluster.frontends.channels.settings import Channels, Imap
from genesis_cluster.frontends.channels.telegram import BotApi

GREETING = Notice(event="test", title="A test message", body="Genesis can reach you here.")


def try_channels(channels: Channels) -> dict[str, str | None]:
    """Each one's trouble, if it has any."""
    trials: dict[str, Callable[[], None]] = {}
    if channels.telegram:
        trials[names.BOT] = BotApi(channels.telegram).check
    trials |= {each.name: partial(each.send, GREETING) for each in destinations_of(channels)}
    if channels.imap:
        trials[names.IMAP] = partial(_open, channels.imap)
    troubles: dict[str, str | None] = dict.fromkeys(trials)
    for name, trial in trials.items():
        try:
            trial()
        except GenesisError as error:
            troubles[name] = channels.scrub(error.message)
    for name, repo in channels.repos.items():
        troubles[f"repo:{name}"] = None if os.path.isdir(repo.path) else f"{repo.path} is not a folder"
    return troubles


def _open(imap: Imap) -> None:
    with opened(imap):
        pass
