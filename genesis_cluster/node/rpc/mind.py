from dataclasses import dataclass
from typing import get_args

from grpc import ServicerContext

from genesis_cluster.actors.mind import MindActor
from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.config import MindFaculty
from genesis_cluster.errors import InputError
from genesis_cluster.v1 import mind_pb2 as pb
from genesis_cluster.v1.mind_pb2_grpc import MindServiceServicer
from genesis_cluster.v1.temperament_pb2 import Temperament


@dataclass
class MindService(MindServiceServicer):
    actors: NodeActors

    def GetMind(self, request: pb.GetMindRequest, context: ServicerContext) -> pb.MindStatus:
        settings = self.actors.node_config.settings
        if not settings.mind:
            return pb.MindStatus(on=False)
        status = self._mind().status()
        status.on, status.profile = True, settings.profile
        status.faculties.extend(each for each in get_args(MindFaculty) if settings.minds(each))
        status.temperament.CopyFrom(self.actors.planner.steering.temperament())
        return status

    def Tick(self, request: pb.TickRequest, context: ServicerContext) -> pb.MindStatus:
        self._mind().tick(True)
        self._mind().tick_thread.stir()
        return self.GetMind(pb.GetMindRequest(), context)

    def EndQuarantine(self, request: pb.EndQuarantineRequest, context: ServicerContext) -> Temperament:
        self._check_on()
        return self.actors.planner.steering.release(request.subject)

    def WatchRepo(self, request: pb.WatchRepoRequest, context: ServicerContext) -> pb.WatchedRepo:
        return self._mind().watch(request)

    def Unwatch(self, request: pb.UnwatchRequest, context: ServicerContext) -> pb.ListWatchesResponse:
        self._mind().unwatch(request.repo)
        return self.ListWatches(pb.ListWatchesRequest(), context)

    def ListWatches(self, request: pb.ListWatchesRequest, context: ServicerContext) -> pb.ListWatchesResponse:
        self._check_on()
        return pb.ListWatchesResponse(watches=self.actors.watches())

    def GetErrands(self, request: pb.GetErrandsRequest, context: ServicerContext) -> pb.Errands:
        return self._mind().errands(request.repo)

    def ReportCommit(self, request: pb.ReportCommitRequest, context: ServicerContext) -> pb.WatchedRepo:
        shown = self._mind().report_commit(request)
        self._mind().tick_thread.stir()
        return shown

    def _mind(self) -> MindActor:
        self._check_on()
        return self.actors.mind()

    def _check_on(self) -> None:
        if not self.actors.node_config.settings.mind:
            raise InputError("mind_off", "the mind is off\nSet mind = true, then run `genesis down`.")
