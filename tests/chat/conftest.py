import uuid

import pytest

from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.faculties.chat.conversations import Conversations
from genesis_cluster.faculties.chat.reply import ChatServices
from genesis_cluster.faculties.memory.store import MemoryStore
from genesis_cluster.internal.model_pb2 import Completion, Sample
from genesis_cluster.v1.chat_pb2 import ChatMessage, ChatTurn
from genesis_cluster.v1.model_pb2 import ModelChoice, ModelEndpoint


class Scripted:
    """Routes every message as `label`, and answers with `pieces`, of which a function is called instead."""

    def __init__(self):
        self.context_tokens = 32_000
        self.label = "talk"
        self.pieces = ["Fine."]
        self.routings, self.prompts = [], []

    def complete(self, prompt, cancel, on_text=None):
        if prompt.name == "chat-route":
            self.routings.append(prompt)
            return Completion(samples=[Sample(text=self.label)])
        self.prompts.append(prompt)
        text = ""
        for piece in self.pieces:
            if callable(piece):
                piece(cancel)
            elif not cancel.is_set():
                text += piece
                on_text(piece)
        return Completion(samples=[Sample(text=text)], model="scripted", output_tokens=len(self.pieces))

    def read(self):
        return "\n".join(turn.text for turn in self.prompts[-1].turns)


def no_encoder(embedder, key):
    raise EnvironmentFault("no_embedder", "these tests recall by keywords")


class Talk:
    """Real conversations over a real memory, without Ray."""

    def __init__(self, path):
        self.path = path / "chats"
        self.model = Scripted()
        self.memory = MemoryStore(path / "memory", open_encoder=no_encoder)
        self._services = ChatServices(
            self.memory, lambda models, keys: self.model, lambda: "I fixed two goals."
        )
        self.conversations = Conversations(self.path, self._services)

    def restart(self):
        self.conversations.close()
        self.conversations = Conversations(self.path, self._services)

    def message(self, text, **fields):
        models = ModelChoice(endpoints=[ModelEndpoint(name="scripted")], required=True)
        return ChatMessage(
            **{"chat": "one", "id": uuid.uuid4().hex, "text": text, "models": models, **fields}
        )

    def until(self, message, condition=lambda turn: turn.done):
        turn = ChatTurn()
        while not condition(turn):
            assert not turn.done
            turn = self.conversations.say(message, turn, 1)
        return turn

    def say(self, text, **fields):
        return self.until(self.message(text, **fields))


@pytest.fixture
def talk(tmp_path):
    talk = Talk(tmp_path)
    yield talk
    talk.conversations.close()
    talk.memory.close()
