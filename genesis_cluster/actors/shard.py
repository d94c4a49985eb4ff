"""An actor for each of memory's shards beyond the first."""

from pathlib import Path
from threading import Timer

from genesis_cluster.actors.remote import Described, NodeConfig, kill_self
from genesis_cluster.faculties.memory.shard import Shard


class ShardActor(Shard, Described):
    kind = "memory"

    def __init__(self, config: NodeConfig, path: Path) -> None:
        Described.__init__(self, config)
        super().__init__(path)

    def destroy(self) -> None:
        super().destroy()
        # Once this call has been answered.
        Timer(1, kill_self).start()
