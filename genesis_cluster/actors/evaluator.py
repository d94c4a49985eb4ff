from genesis_cluster.actors.blobs import PlannerBlobs
from genesis_cluster.actors.remote import Described, NodeConfig
from genesis_cluster.core.evaluation.service import Evaluator
from genesis_cluster.core.workspace.trees import Trees


class EvaluatorActor(Evaluator, Described):
    kind = "evaluator"

    def __init__(self, node_config: NodeConfig) -> None:
        Described.__init__(self, node_config)
        super().__init__(Trees(node_config.home.trees, PlannerBlobs()), node_config.home)
