from genesis_cluster.actors.blobs import PlannerBlobs
from genesis_cluster.actors.remote import Described, Outfit
from genesis_cluster.evaluation.desk import EvaluatorDesk
from genesis_cluster.workspace.trees import Trees


class EvaluatorActor(EvaluatorDesk, Described):
    kind = "evaluator"

    def __init__(self, outfit: Outfit) -> None:
        Described.__init__(self, outfit)
        super().__init__(Trees(outfit.home.trees, PlannerBlobs()), outfit.home)
