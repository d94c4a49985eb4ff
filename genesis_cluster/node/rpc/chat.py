import time
from collections.abc import Iterator

from grpc import ServicerContext

from genesis_cluster.actors.chat import conversations_of
from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.v1 import chat_pb2 as pb
from genesis_cluster.v1.chat_pb2_grpc import ChatServiceServicer
from genesis_cluster.v1.temperament_pb2 import Temperament

POLL_SECONDS = 0.5
# Each update holds the whole turn, so a fast model's tokens are sent a few at a time.
PAUSE_SECONDS = 0.04


class ChatService(ChatServiceServicer):
    def __init__(self, actors: NodeActors) -> None:
        self._conversations = conversations_of(actors.config)
        self._temperament = actors.faculties.part(lambda actor: actor.temperament)
        self._has_mind = actors.config.settings.has("mind")

    def Say(self, request: pb.ChatMessage, context: ServicerContext) -> Iterator[pb.ChatTurn]:
        sent = pb.ChatTurn()
        while context.is_active():
            turn = self._conversations.remote.say(request, sent, POLL_SECONDS)
            if turn != sent:
                yield (sent := turn)
            if turn.done:
                return
            time.sleep(PAUSE_SECONDS)

    def StopAnswer(self, request: pb.StopAnswerRequest, context: ServicerContext) -> pb.ChatTurn:
        return self._conversations.remote.stop(request)

    def RecordGoal(self, request: pb.RecordChatGoalRequest, context: ServicerContext) -> pb.ChatTurn:
        return self._conversations.remote.record_goal(request)

    def ListChats(self, request: pb.ListChatsRequest, context: ServicerContext) -> pb.ListChatsResponse:
        return self._conversations.remote.page(request)

    def GetChat(self, request: pb.GetChatRequest, context: ServicerContext) -> pb.ChatTranscript:
        return self._conversations.remote.transcript(request)

    def DeleteChat(self, request: pb.DeleteChatRequest, context: ServicerContext) -> pb.Chat:
        return self._conversations.remote.delete(request)

    def GetHealth(self, request: pb.GetChatHealthRequest, context: ServicerContext) -> Temperament:
        return self._temperament.remote.temperament() if self._has_mind else Temperament()
