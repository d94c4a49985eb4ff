import os

import platformdirs
import psutil

from genesis_cluster.actors.remote import Described, NodeConfig
from genesis_cluster.actors.snapshots import snapshot_blobs
from genesis_cluster.core.sandbox.isolation.scratch import remove
from genesis_cluster.core.sandbox.worker import SandboxWorker
from genesis_cluster.core.workspace.trees import Trees

# A goal makes one call at a time on a worker; the spare threads take its `release`.
THREADS = 32


class SandboxActor(SandboxWorker, Described):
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
        super().__init__(Trees(trees, snapshot_blobs(config)), scratch)
        self.elsewhere = self.describe().node != config.machine
