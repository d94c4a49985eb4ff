from genesis_cluster.actors.blobs import PlannerBlobs
from genesis_cluster.actors.remote import Described
from genesis_cluster.home import Home
from genesis_cluster.sandbox.worker import SandboxWorker
from genesis_cluster.workspace.trees import Trees


class SandboxActor(SandboxWorker, Described):
    kind = "sandbox"

    def __init__(self, home: Home) -> None:
        super().__init__(Trees(home.trees, PlannerBlobs()), home.scratch)
