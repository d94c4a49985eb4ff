"""The evaluator of a node on a cluster. It starts others on the machines, and publishes snapshots to them."""

import logging
import uuid
from collections.abc import Sequence
from threading import Event, Thread

import ray

from genesis_cluster.actors.member import MemberActor
from genesis_cluster.actors.remote import NODE_LABEL, Described, NodeConfig, kill, spawn_anywhere
from genesis_cluster.base.storage.blobs import BlobStore
from genesis_cluster.base.storage.database import Database
from genesis_cluster.core.evaluation.cluster.dispatcher import Dispatcher
from genesis_cluster.core.evaluation.cluster.machine import describe_machine
from genesis_cluster.core.evaluation.cluster.member import Member
from genesis_cluster.core.evaluation.cluster.places import HEAD, Host, hosts_on
from genesis_cluster.core.evaluation.cluster.pool import MOST_CALLS_FOR_A_SLOT, MemberSource
from genesis_cluster.core.evaluation.runs import AT_ONCE
from genesis_cluster.core.workspace.shared_batches import SharedBatches
from genesis_cluster.core.workspace.trees import Trees

log = logging.getLogger(__name__)

HIDDEN_TESTS_LABEL = "genesis/hidden-tests"
ADJUST_SECONDS = 1
# They take releases, and members' questions.
SPARE_THREADS = 16


def dispatcher_threads(most_slots: int) -> int:
    """A thread waits for each search's call, each verdict and each part of a suite."""
    return (2 + AT_ONCE) * max(2, most_slots) + 4 * SPARE_THREADS


class DispatcherActor(Dispatcher, Described):
    kind = "evaluator"

    def __init__(self, config: NodeConfig) -> None:
        Described.__init__(self, config)
        home, source = config.home, MemberSource(self._hosts, self._start, kill, self._ask_for_cpus)
        self._goals = Database(home.goals)
        self.batches = SharedBatches(self.read, ray.put)
        super().__init__(Trees(home.trees, self), home, config.settings, describe_machine(), source)
        self._stopping = Event()
        self._withdraw_request()
        Thread(target=self._adjust, name="members", daemon=True).start()

    def read(self, digests: Sequence[str]) -> list[bytes]:
        # A store remembers what it was asked for until it collects garbage, which only the planner's does.
        return BlobStore(self._goals).read(digests)

    def close(self) -> None:
        self._stopping.set()
        self._withdraw_request()

    def _withdraw_request(self) -> None:
        """Ray would keep the machines that were asked for, even after the node has gone."""
        if self.config.home.cpu_request.exists():
            self._ask_for_cpus(0)

    def _hosts(self) -> list[Host]:
        hosts = []
        for node in ray.nodes():  # type: ignore[no-untyped-call]
            machine, cpus = node["NodeID"], int(node["Resources"].get("CPU", 0)) if node["Alive"] else 0
            if machine == self.config.machine:
                hosts.append(Host(HEAD, machine, cpus, trusted=True))
            else:
                trusted = node["Labels"].get(HIDDEN_TESTS_LABEL) == "true"
                hosts += hosts_on(machine, node["NodeManagerAddress"], cpus, trusted)
        return hosts

    def _start(self, host: Host) -> Member:
        # It takes no CPU from Ray, or the sandbox workers of searches would leave none for their verdicts.
        needs = {"num_cpus": 0, "label_selector": {NODE_LABEL: host.machine}}
        threads = (MOST_CALLS_FOR_A_SLOT + AT_ONCE) * host.slots + SPARE_THREADS
        name = f"evaluator-{uuid.uuid4().hex[:6]}"
        return spawn_anywhere(MemberActor, name, threads, needs, self.config, host.name).remote

    def _ask_for_cpus(self, cpus: int) -> None:
        from ray.autoscaler.sdk import request_resources

        note = self.config.home.cpu_request
        note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        note.touch()
        request_resources(num_cpus=cpus)
        if not cpus:
            note.unlink(missing_ok=True)

    def _adjust(self) -> None:
        while not self._stopping.wait(ADJUST_SECONDS):
            try:
                self.pool.adjust()
                self.batches.tidy()
            except Exception:
                log.exception("the evaluators could not be adjusted")
