from typing import get_args

from grpc import ServicerContext

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.config import MindFaculty
from genesis_cluster.errors import InputError
from genesis_cluster.node.rpc.call import asker
from genesis_cluster.v1 import mind_pb2 as pb
from genesis_cluster.v1.mind_pb2_grpc import MindServiceServicer
from genesis_cluster.v1.temperament_pb2 import Temperament


class MindService(MindServiceServicer):
    def __init__(self, actors: NodeActors) -> None:
        self._actors = actors
        self._mind = actors.faculties.part(lambda actor: actor.running_mind)
        self._tick_thread = actors.faculties.part(lambda actor: actor.tick_thread)
        self._temperament = actors.faculties.part(lambda actor: actor.temperament)

    def GetMind(self, request: pb.GetMindRequest, context: ServicerContext) -> pb.MindStatus:
        settings = self._actors.config.settings
        if not settings.mind:
            return pb.MindStatus(on=False)
        status = self._mind.remote.status()
        status.on, status.profile = True, settings.profile
        status.faculties.extend(each for each in get_args(MindFaculty) if settings.minds(each))
        status.temperament.CopyFrom(self._temperament.remote.temperament())
        return status

    def Tick(self, request: pb.TickRequest, context: ServicerContext) -> pb.MindStatus:
        self._check_on()
        self._mind.remote.tick(True)
        self._tick_thread.remote.stir()
        return self.GetMind(pb.GetMindRequest(), context)

    def EndQuarantine(self, request: pb.EndQuarantineRequest, context: ServicerContext) -> Temperament:
        self._check_on()
        return self._temperament.remote.release(request.subject)

    def WatchRepo(self, request: pb.WatchRepoRequest, context: ServicerContext) -> pb.WatchedRepo:
        self._check_on()
        return self._mind.remote.watch(request)

    def Unwatch(self, request: pb.UnwatchRequest, context: ServicerContext) -> pb.ListWatchesResponse:
        self._check_on()
        self._mind.remote.unwatch(request.repo)
        return self.ListWatches(pb.ListWatchesRequest(), context)

    def ListWatches(self, request: pb.ListWatchesRequest, context: ServicerContext) -> pb.ListWatchesResponse:
        self._check_on()
        return pb.ListWatchesResponse(watches=self._actors.watches())

    def GetErrands(self, request: pb.GetErrandsRequest, context: ServicerContext) -> pb.Errands:
        self._check_on()
        return self._mind.remote.errands(request.repo)

    def ReportCommit(self, request: pb.ReportCommitRequest, context: ServicerContext) -> pb.WatchedRepo:
        self._check_on()
        if request.HasField("repair"):
            request.repair.asked_by = asker(context)
        shown = self._mind.remote.report_commit(request)
        self._tick_thread.remote.stir()
        return shown

    def _check_on(self) -> None:
        if not self._actors.config.settings.mind:
            raise InputError("mind_off", "the mind is off\nSet mind = true, then run `genesis down`.")
