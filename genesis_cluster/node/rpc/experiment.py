from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from grpc import ServicerContext

from genesis_cluster.base.ids import new_id
from genesis_cluster.faculties.experiments.evolution.variant_tester import VariantTester
from genesis_cluster.faculties.experiments.service import ExperimentRunner
from genesis_cluster.faculties.learning.lineage import Lineage
from genesis_cluster.node.rpc.leases import lease_id_for
from genesis_cluster.v1 import experiment_pb2 as pb
from genesis_cluster.v1.evolution_pb2 import Variant
from genesis_cluster.v1.experiment_pb2_grpc import ExperimentServiceServicer


@dataclass
class ExperimentService(ExperimentServiceServicer):
    experiments: ExperimentRunner
    variant_tester: VariantTester
    lineage: Lineage
    read_blobs: Callable[[Sequence[str]], list[bytes]]

    def CreateExperiment(
        self, request: pb.CreateExperimentRequest, context: ServicerContext
    ) -> pb.Experiment:
        return self.experiments.create(_named(request))

    def AdvanceExperiment(self, request: pb.AdvanceRequest, context: ServicerContext) -> pb.Experiment:
        return self.experiments.advance(request.id, dict(request.api_keys), self._call(context))

    def GetExperiment(self, request: pb.GetExperimentRequest, context: ServicerContext) -> pb.Experiment:
        return self.experiments.get(request.id)

    def ListExperiments(
        self, request: pb.ListExperimentsRequest, context: ServicerContext
    ) -> pb.ListExperimentsResponse:
        return self.experiments.listing()

    def ReadBlobs(self, request: pb.GetExperimentRequest, context: ServicerContext) -> Iterator[pb.Blob]:
        for name in self.experiments.blobs(request.id):
            yield pb.Blob(content=self.read_blobs([name])[0])

    def CreateVariant(self, request: pb.CreateExperimentRequest, context: ServicerContext) -> Variant:
        return self.variant_tester.create(_named(request))

    def AdvanceVariant(self, request: pb.AdvanceRequest, context: ServicerContext) -> Variant:
        return self.variant_tester.advance(request.id, dict(request.api_keys), self._call(context))

    def ListVariants(
        self, request: pb.ListVariantsRequest, context: ServicerContext
    ) -> pb.ListVariantsResponse:
        return self.lineage.listing()

    def RollBack(self, request: pb.RollBackRequest, context: ServicerContext) -> Variant:
        return self.variant_tester.roll_back(request.id)

    def _call(self, context: ServicerContext) -> str:
        return lease_id_for(context, self.experiments.abandon)


def _named(request: pb.CreateExperimentRequest) -> pb.CreateExperimentRequest:
    request.id = request.id or new_id()
    return request
