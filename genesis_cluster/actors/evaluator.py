"""The evaluator of a node that has no cluster."""

from genesis_cluster.actors.remote import Described, NodeConfig
from genesis_cluster.actors.snapshots import snapshot_blobs
from genesis_cluster.core.evaluation.service import Evaluator
from genesis_cluster.core.workspace.trees import Trees


class EvaluatorActor(Evaluator, Described):
    kind = "evaluator"

    def __init__(self, config: NodeConfig) -> None:
        Described.__init__(self, config)
        super().__init__(Trees(config.home.trees, snapshot_blobs(config)), config.home)
