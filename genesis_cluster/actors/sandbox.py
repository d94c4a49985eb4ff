import os
from typing import cast

import platformdirs
import psutil

from genesis_cluster.actors.remote import Described, NodeConfig
from genesis_cluster.actors.snapshots import snapshot_blobs
from genesis_cluster.core import VERSION_VARIABLE
from genesis_cluster.core.planning.hosting.host import ProposerHost, load_proposers
from genesis_cluster.core.planning.hosting.messages import Host
from genesis_cluster.core.planning.services import Worker
from genesis_cluster.core.sandbox.isolation.scratch import remove
from genesis_cluster.core.sandbox.worker import SandboxWorker
from genesis_cluster.core.workspace.trees import Trees

# Tests run for one call at a time. The other threads take proposers' orders, and `release`.
THREADS = 32


class SandboxActor(SandboxWorker, ProposerHost, Described):
    kind = "sandbox"

    def __init__(self, config: NodeConfig) -> None:
        Described.__init__(self, config)
        trees, scratch = config.home.trees, config.home.scratch
        if self.describe().node != config.machine:
            cache = platformdirs.user_cache_path("genesis") / "worker"
            trees, scratch = cache / "trees", cache / "scratch" / str(os.getpid())
            for leftover in scratch.parent.glob("[0-9]*"):
                if leftover == scratch or not psutil.pid_exists(int(leftover.name)):
                    remove(leftover)
        snapshots = Trees(trees, snapshot_blobs(config))
        SandboxWorker.__init__(self, snapshots, scratch)
        ProposerHost.__init__(self, snapshots)
        self.elsewhere = self.describe().node != config.machine
        # A self-made version that cannot load here keeps the node from starting, and so is rolled back.
        if os.environ.get(VERSION_VARIABLE):
            load_proposers()

    def release_all(self) -> None:
        self.close_goals()
        super().release_all()


def host_on(worker: Worker) -> Host:
    """Each of a node's workers is a `SandboxActor`, so it is both."""
    return cast(Host, worker)
