from collections.abc import Iterator
from contextlib import contextmanager

from grpc import ServicerContext

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.base.ids import new_id
from genesis_cluster.node.rpc.leases import lease_id_for
from genesis_cluster.v1 import experiment_pb2 as pb
from genesis_cluster.v1.evolution_pb2 import Variant
from genesis_cluster.v1.experiment_pb2_grpc import ExperimentServiceServicer


class ExperimentService(ExperimentServiceServicer):
    def __init__(self, actors: NodeActors) -> None:
        self._experiments = actors.faculties.part(lambda actor: actor.experiments)
        self._variant_tester = actors.faculties.part(lambda actor: actor.variant_tester)
        self._lineage = actors.faculties.part(lambda actor: actor.experience.lineage)
        self._planner = actors.planner
        self._blobs = actors.planner.part(lambda actor: actor.records.blobs)

    def CreateExperiment(
        self, request: pb.CreateExperimentRequest, context: ServicerContext
    ) -> pb.Experiment:
        return self._experiments.remote.create(_named(request))

    def AdvanceExperiment(self, request: pb.AdvanceRequest, context: ServicerContext) -> pb.Experiment:
        with self._trial(context) as call:
            return self._experiments.remote.advance(request.id, dict(request.api_keys), call)

    def GetExperiment(self, request: pb.GetExperimentRequest, context: ServicerContext) -> pb.Experiment:
        return self._experiments.remote.get(request.id)

    def ListExperiments(
        self, request: pb.ListExperimentsRequest, context: ServicerContext
    ) -> pb.ListExperimentsResponse:
        return self._experiments.remote.listing()

    def ReadBlobs(self, request: pb.GetExperimentRequest, context: ServicerContext) -> Iterator[pb.Blob]:
        for name in self._experiments.remote.blobs(request.id):
            yield pb.Blob(content=self._blobs.remote.read([name])[0])

    def CreateVariant(self, request: pb.CreateExperimentRequest, context: ServicerContext) -> Variant:
        return self._variant_tester.remote.create(_named(request))

    def AdvanceVariant(self, request: pb.AdvanceRequest, context: ServicerContext) -> Variant:
        with self._trial(context) as call:
            return self._variant_tester.remote.advance(request.id, dict(request.api_keys), call)

    def ListVariants(
        self, request: pb.ListVariantsRequest, context: ServicerContext
    ) -> pb.ListVariantsResponse:
        return self._lineage.remote.listing()

    def RollBack(self, request: pb.RollBackRequest, context: ServicerContext) -> Variant:
        return self._variant_tester.remote.roll_back(request.id)

    @contextmanager
    def _trial(self, context: ServicerContext) -> Iterator[str]:
        """The planner is told from here, so that it hears of the end even if the faculties actor dies."""
        call = lease_id_for(context, self._experiments.remote.abandon)
        self._planner.remote.note_trial(call, True)
        try:
            yield call
        finally:
            self._planner.remote.note_trial(call, False)


def _named(request: pb.CreateExperimentRequest) -> pb.CreateExperimentRequest:
    request.id = request.id or new_id()
    return request
