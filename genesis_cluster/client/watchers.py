"""This machine's watchers: one background client for each repository that the home watches."""

import os

from genesis_cluster.base.home import Home
from genesis_cluster.client.daemons import Daemon, Daemons
from genesis_cluster.core.workspace.snapshot import digest

# They decide which interpreter the tests get. Nothing else is written down, so no API key is.
KEPT_VARIABLES = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV")


class Watchers:
    def __init__(self, home: Home) -> None:
        self._daemons = Daemons(home, "watchers")
        self.resume, self.renew = self._daemons.resume, self._daemons.renew
        self.stop_all = self._daemons.stop_all

    def start(self, repo: str) -> None:
        """It replaces a running one, which has an earlier command's environment."""
        variables = {name: os.environ.get(name) for name in KEPT_VARIABLES}
        watcher = Daemon(module="genesis_cluster.client.watcher", arguments=[repo], variables=variables)
        self._daemons.start(_name(repo), watcher)

    def stop(self, repo: str) -> None:
        self._daemons.stop(_name(repo))

    def remove(self, repo: str) -> None:
        self._daemons.remove(_name(repo))


def _name(repo: str) -> str:
    return digest(repo.encode())[:16]
