from collections.abc import Iterator

from grpc import ServicerContext

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.v1 import dream_pb2 as pb
from genesis_cluster.v1.dream_pb2_grpc import DreamServiceServicer

POLL_SECONDS = 0.5


class DreamService(DreamServiceServicer):
    def __init__(self, actors: NodeActors) -> None:
        self._dreamer = actors.dreamer
        self._experience = actors.faculties.part(lambda actor: actor.experience)
        self._library = self._experience.part(lambda experience: experience.library)
        self._stopping = actors.stopping

    def StartDream(self, request: pb.StartDreamRequest, context: ServicerContext) -> Iterator[pb.Dream]:
        number, sent = self._dreamer.remote.start(True), None
        while context.is_active():
            if self._stopping.is_set():
                raise EnvironmentFault(
                    "node_stopped", "the node was stopped\n`genesis dream` goes on from here."
                )
            dream = self._dreamer.remote.wait(number, POLL_SECONDS)
            ended = dream.HasField("ended")
            if dream != sent and dream.number and (dream.number == number or not ended):
                yield (sent := dream)
            if ended and dream.number == number:
                return

    def ListDreams(self, request: pb.ListDreamsRequest, context: ServicerContext) -> pb.ListDreamsResponse:
        return self._dreamer.remote.history()

    def Learn(self, request: pb.LearnRequest, context: ServicerContext) -> pb.LearnResponse:
        return self._dreamer.remote.learn(request)

    def ListSchemas(self, request: pb.ListSchemasRequest, context: ServicerContext) -> pb.ListSchemasResponse:
        return self._library.remote.page(request)

    def GetSchema(self, request: pb.GetSchemaRequest, context: ServicerContext) -> pb.Schema:
        return self._library.remote.find(request.id)

    def RetireSchema(self, request: pb.RetireSchemaRequest, context: ServicerContext) -> pb.Schema:
        return self._library.remote.retire(request)

    def GetProgress(self, request: pb.GetProgressRequest, context: ServicerContext) -> pb.Progress:
        return self._experience.remote.progress()
