"""What a conversation takes from memory, and what it leaves there."""

from contextlib import suppress
from typing import Protocol

from genesis_cluster.errors import InputError
from genesis_cluster.faculties.chat.intents import statement_in
from genesis_cluster.v1 import memory_pb2 as pb
from genesis_cluster.v1.chat_pb2 import Chat, ChatIntent, ChatSource, ChatTurn

KINDS = {ChatIntent.INTENT_FACT: pb.Kind.KIND_FACT, ChatIntent.INTENT_DECISION: pb.Kind.KIND_DECISION}
SOURCE_CHARACTERS = 1200


class ChatMemory(Protocol):
    def capsule(self, request: pb.GetCapsuleRequest) -> pb.Brief: ...

    def get(self, request: pb.GetMemoryRequest) -> pb.Memory: ...

    def remember(self, request: pb.RememberRequest) -> pb.RememberResponse: ...


def recall(memory: ChatMemory, project: str, query: str) -> list[ChatSource]:
    """A capsule chooses, since it leaves out the irrelevant, the superseded and untrusted peers' memories."""
    capsule = memory.capsule(pb.GetCapsuleRequest(query=query, project=project))
    sources = []
    for memory_id, line in zip(capsule.ids, capsule.text.splitlines(), strict=True):
        # It may have been forgotten this moment.
        with suppress(InputError):
            whole = memory.get(pb.GetMemoryRequest(project=project, id=memory_id))
            standing = line.removeprefix("- ").partition(":")[0]
            sources.append(
                ChatSource(
                    reference=f"memory {memory_id}",
                    about=", ".join(filter(None, (standing, whole.source, whole.place))),
                    text=whole.text[:SOURCE_CHARACTERS]
                    + ("..." if len(whole.text) > SOURCE_CHARACTERS else ""),
                )
            )
    return sources


def remember(memory: ChatMemory, chat: Chat, turn: ChatTurn) -> pb.RememberResponse:
    """In the user's words, never a model's: those could repeat whatever a source said."""
    details = pb.Memory(kind=KINDS[turn.intent], source=f"chat {chat.id}", place=f"turn {turn.number}")
    return memory.remember(
        pb.RememberRequest(
            text=statement_in(turn.message),
            project=chat.project,
            details=details,
            request_id=f"{chat.id}/{turn.id}",
        )
    )
