"""What all of the dashboard's calls share."""

import time
from threading import Event

from genesis_cluster.client import Client
from genesis_cluster.config import load_settings
from genesis_cluster.errors import GenesisError
from genesis_cluster.frontends.dashboard.history import History

NOTICE_SECONDS = 20


class Context:
    def __init__(self, home: str, repo: str) -> None:
        self.repo = repo
        """Where the command was typed, if that was in a repository."""
        # An open tab must not bring back a node that was stopped, nor replace one of a newer build.
        self.client = Client(home, notify=self.notify, starts_node=False)
        self.history = History(self.client)
        self.started = Event()
        self.start_failure: GenesisError | None = None
        self._notice = ("", 0.0)

    def start_node(self) -> None:
        try:
            with Client(self.client.home.path, notify=self.notify) as client:
                client.up()
        except GenesisError as error:
            self.start_failure = error
        finally:
            self._notice = ("", 0.0)
            self.started.set()

    def reread_settings(self) -> None:
        self.client.settings = load_settings(self.client.home)

    def notify(self, message: str) -> None:
        self._notice = (message, time.monotonic())

    @property
    def notice(self) -> str:
        """What a command would lately have said on stderr, such as that a model is being downloaded."""
        message, since = self._notice
        return message if time.monotonic() - since < NOTICE_SECONDS else ""
