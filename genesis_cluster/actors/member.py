"""An evaluator on another machine than the node's."""

from contextlib import ExitStack

import platformdirs

from genesis_cluster.actors.planner_access import EVALUATOR
from genesis_cluster.actors.remote import Described, NodeConfig, Remote, find
from genesis_cluster.actors.snapshots import snapshot_blobs
from genesis_cluster.core.evaluation.cluster.machine import describe_machine
from genesis_cluster.core.evaluation.cluster.member import Head, Member, own_scratch
from genesis_cluster.core.workspace.trees import Trees


class MemberActor(Member, Described):
    kind = "evaluator"

    def __init__(self, config: NodeConfig, host: str) -> None:
        Described.__init__(self, config)
        # The machine's sandbox workers lay out the same snapshots there.
        cache = platformdirs.user_cache_path("genesis") / "worker"
        self._held = ExitStack()
        scratch = self._held.enter_context(own_scratch(cache / "evaluators"))
        head: Remote[Head] = find(EVALUATOR)
        trees = Trees(cache / "trees", snapshot_blobs(config))
        super().__init__(host, describe_machine(), trees, scratch, head.remote, config.settings.split_seconds)
