"""A dispatcher whose other machines are objects in this process."""

from dataclasses import dataclass, field

from genesis_cluster.config import NodeSettings
from genesis_cluster.core.evaluation.cluster.dispatcher import Dispatcher
from genesis_cluster.core.evaluation.cluster.places import Host
from genesis_cluster.core.evaluation.cluster.pool import MemberSource
from genesis_cluster.internal.evaluation_pb2 import Machine
from genesis_cluster.v1.workspace_pb2 import Isolation


def machine(kind, code="ours"):
    return Machine(kind=kind, code=code, sandboxes=[Isolation.ISOLATION_LANDLOCK])


@dataclass
class StandInCluster:
    make_member: object
    """From the dispatcher, a host and its machine."""
    machines: dict = field(default_factory=dict)
    started: list = field(default_factory=list)
    stopped: list = field(default_factory=list)
    asked_for: list = field(default_factory=list)

    def open(self, trees, home, **settings):
        source = MemberSource(
            lambda: list(self.machines), self._start, self.stopped.append, self.asked_for.append
        )
        chosen = NodeSettings(**{"max_workers": 64} | settings)
        self.dispatcher = Dispatcher(trees, home, chosen, machine("head's"), source)
        return self.dispatcher

    def add(self, name, kind="usual", slots=1, trusted=False, code="ours"):
        self.machines[Host(name, name, slots, trusted)] = machine(kind, code)

    def remove(self, name):
        self.machines = {host: each for host, each in self.machines.items() if host.name != name}

    def _start(self, host):
        self.started.append(host.name)
        return self.make_member(self.dispatcher, host, self.machines[host])
