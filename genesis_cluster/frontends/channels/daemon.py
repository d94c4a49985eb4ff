"""The background client. Each job has a thread, so a server that hangs holds up no other.

It does not keep a node awake, and starts one only for an order or a proposal.
"""

import logging
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Event, Lock, Thread

from genesis_cluster.base.home import Home
from genesis_cluster.client import Client
from genesis_cluster.client.daemons import STOP_SECONDS
from genesis_cluster.config import load_destination
from genesis_cluster.errors import GenesisError, from_os_error
from genesis_cluster.frontends.channels import names
from genesis_cluster.frontends.channels.ledger import Ledger
from genesis_cluster.frontends.channels.mailbox import Mailbox
from genesis_cluster.frontends.channels.news import News
from genesis_cluster.frontends.channels.orders import Orders
from genesis_cluster.frontends.channels.outbox import Outbox
from genesis_cluster.frontends.channels.settings import Channels, load_channels
from genesis_cluster.frontends.channels.telegram import Bot

log = logging.getLogger("genesis_cluster.frontends.channels")

NEWS_SECONDS = 2
# Telegram asks for no more than one message a second in a chat.
SEND_SECONDS = 1
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 5, 300


@dataclass
class Job:
    name: str
    step: Callable[[], None]
    pause: float
    listen: Callable[[], None] = lambda: None
    """Comes before each step. Unlike a step, it may be broken off at any time."""
    busy: Lock = field(default_factory=Lock)


class JobRunner:
    def __init__(self, home: Home, channels: Channels) -> None:
        self.stopping = Event()
        self.ledger = Ledger(home)
        self._channels = channels
        with self.ledger.edit() as entries:
            entries.since = entries.since or time.time()
            entries.troubles = {}
        self.jobs = list(self._jobs(home))

    def run(self) -> None:
        for job in self.jobs:
            Thread(target=self._keep_at, args=(job,), name=job.name, daemon=True).start()
        self.stopping.wait()
        # A notice that has been sent must be struck off before the end, or it would be sent again.
        deadline = time.monotonic() + STOP_SECONDS - 1
        for job in self.jobs:
            job.busy.acquire(timeout=max(0, deadline - time.monotonic()))

    def turn(self, job: Job) -> bool:
        """Says whether it went well."""
        trouble = ""
        try:
            job.listen()
            with job.busy:
                if not self.stopping.is_set():
                    job.step()
        except GenesisError as error:
            trouble = "" if error.code == "node_stopped" else error.message
        except OSError as error:
            trouble = from_os_error(error).message
        except Exception as error:
            log.error("%s", self._channels.scrub(traceback.format_exc()))
            trouble = f"Genesis hit a bug ({type(error).__name__}); the log has the details"
        trouble = " ".join(self._channels.scrub(trouble).split())[:500]
        if trouble != self.ledger.entries.troubles.get(job.name, ""):
            log.warning("%s: %s", job.name, trouble or "working again")
            # The trouble may be a full disk.
            with suppress(OSError), self.ledger.edit() as entries:
                entries.troubles[job.name] = trouble
        return not trouble

    def _keep_at(self, job: Job) -> None:
        delay = 0.0
        while not self.stopping.wait(delay):
            retry = min(max(2 * delay, FIRST_RETRY_SECONDS), LAST_RETRY_SECONDS)
            delay = job.pause if self.turn(job) else max(retry, job.pause)

    def _jobs(self, home: Home) -> Iterator[Job]:
        channels, outbox = self._channels, Outbox(self._channels, self.ledger)
        onlooker = Client(home.path, load_destination(home), starts_node=False)
        # Made anew each time, so that a goal has the settings of the day.
        connect = partial(Client, home.path)
        if outbox.destinations:
            news = News(onlooker, self.ledger, outbox)
            yield Job(names.NEWS, news.gather, NEWS_SECONDS)
            yield Job(names.PEERS, news.gather_peers, NEWS_SECONDS)
        for destination in outbox.destinations:
            yield Job(destination.name, partial(outbox.deliver, destination), SEND_SECONDS)
        if channels.telegram:
            bot = Bot(channels.telegram, self.ledger, outbox, Orders(connect, channels.repos).obey)
            yield Job(names.BOT, bot.answer, 0.2, bot.listen)
        if channels.imap:
            mailbox = Mailbox(channels, self.ledger, connect, onlooker)
            yield Job(names.IMAP, mailbox.read, channels.imap.seconds)


def main(home: Home) -> None:
    # Not the root logger: the libraries' logs have URLs with tokens in them.
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        channels = load_channels(home, os.environ)
        job_runner = JobRunner(home, channels)
    except GenesisError as error:
        with Ledger(home).edit() as entries:
            entries.troubles = {names.START: error.message}
        sys.exit(error.message)
    signal.signal(signal.SIGTERM, lambda *_: job_runner.stopping.set())
    if channels.any:
        job_runner.run()


if __name__ == "__main__":
    main(Home(Path(sys.argv[1])))
