from collections.abc import Callable, Iterator
from dataclasses import dataclass
from threading import Event

from grpc import ServicerContext

from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.faculties.learning.dream.dreamer import Dreamer
from genesis_cluster.faculties.learning.experience import Experience
from genesis_cluster.faculties.learning.schemas.library import Library
from genesis_cluster.v1 import dream_pb2 as pb
from genesis_cluster.v1.dream_pb2_grpc import DreamServiceServicer

POLL_SECONDS = 0.5


@dataclass
class DreamService(DreamServiceServicer):
    dreamer: Callable[[], Dreamer]
    experience: Experience
    library: Library
    stopping: Event

    def StartDream(self, request: pb.StartDreamRequest, context: ServicerContext) -> Iterator[pb.Dream]:
        dreamer, sent = self.dreamer(), None
        number = dreamer.start(True)
        while context.is_active():
            if self.stopping.is_set():
                raise EnvironmentFault(
                    "node_stopped", "the node was stopped\n`genesis dream` goes on from here."
                )
            dream = dreamer.wait(number, POLL_SECONDS)
            ended = dream.HasField("ended")
            if dream != sent and dream.number and (dream.number == number or not ended):
                yield (sent := dream)
            if ended and dream.number == number:
                return

    def ListDreams(self, request: pb.ListDreamsRequest, context: ServicerContext) -> pb.ListDreamsResponse:
        return self.dreamer().history()

    def Learn(self, request: pb.LearnRequest, context: ServicerContext) -> pb.LearnResponse:
        return self.dreamer().learn(request)

    def ListSchemas(self, request: pb.ListSchemasRequest, context: ServicerContext) -> pb.ListSchemasResponse:
        return self.library.page(request)

    def GetSchema(self, request: pb.GetSchemaRequest, context: ServicerContext) -> pb.Schema:
        return self.library.find(request.id)

    def RetireSchema(self, request: pb.RetireSchemaRequest, context: ServicerContext) -> pb.Schema:
        return self.library.retire(request)

    def GetProgress(self, request: pb.GetProgressRequest, context: ServicerContext) -> pb.Progress:
        return self.experience.progress()
