"""A head with no CPUs of its own and any number of one-CPU workers, on `hosts.py`'s machines."""

import shlex
from contextlib import suppress

from genesis_cluster.base.home import Home
from genesis_cluster.client import Client
from genesis_cluster.config import Settings

TOKEN = "fleet"
# Ray would take a third of the memory for each machine.
RAY_OPTIONS = f"--object-store-memory={200 << 20}"


def _start_ray(host, options):
    """Ray gives up on its own processes after 30 s, which a busy machine can need."""
    command = f"ray start {RAY_OPTIONS} {options}"
    for _ in range(2):
        with suppress(AssertionError):
            return host.run(command)
        host.crash()
        host.boot()
    return host.run(command)


class Fleet:
    def __init__(self, network, **settings):
        """`settings` are the node's."""
        self.network, self.workers = network, []
        self.head = self._add("head")
        self.home = Home(self.head.home / ".local/share/genesis")
        self.remote = {
            "node": f"{self.head.address}:7443",
            "token": TOKEN,
            "cert": str(self.home.certificate),
        }
        # Where this file is in $HOME, Ray does not ask metadata services which cloud it runs on.
        (self.head.home / "ray_bootstrap_config.yaml").write_text("{}\n")
        _start_ray(self.head, "--head --port=6379 --num-cpus=0 --include-dashboard=false")
        chosen = {"token": TOKEN, "dreams": "false"} | settings
        variables = shlex.join(f"GENESIS_{name.upper()}={value}" for name, value in chosen.items())
        self.head.run(f"env {variables} genesis up --address auto --listen 0.0.0.0:7443")

    def add_worker(self, options=""):
        self.workers.append(worker := self._add(f"worker{len(self.workers) + 1}"))
        _start_ray(worker, f"--address={self.head.address}:6379 --num-cpus=1 {options}")
        return worker

    def client(self, **settings):
        return Client(self.network.client / "home", Settings(model="none", **self.remote | settings))

    def _add(self, name):
        host = self.network.add(name)
        (host.home / ".ray").mkdir()
        (host.home / ".ray/auth_token").write_text("only for these machines")
        return host
