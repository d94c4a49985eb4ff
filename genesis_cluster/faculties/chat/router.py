"""Decides what a message is for, with as few model calls as it can."""

from collections.abc import Callable, Sequence
from threading import Lock

from genesis_cluster.faculties.chat.classifier import Classifier, words_of
from genesis_cluster.faculties.chat.history import History
from genesis_cluster.faculties.chat.intents import guess_intent
from genesis_cluster.v1.chat_pb2 import ChatIntent, ChatMessage, ChatRouter, ChatTurn


class Router:
    def __init__(self, history: History) -> None:
        self._history = history
        self._classifier: Classifier | None = None
        self._lock = Lock()

    def route(
        self,
        message: ChatMessage,
        turn: ChatTurn,
        earlier: Sequence[ChatTurn],
        ask_model: Callable[[], ChatIntent.ValueType | None],
    ) -> None:
        """Set the turn's intent, unless the user has."""
        classifier = self._trained()
        if turn.intent:
            turn.router = ChatRouter.ROUTER_USER
            # Only a correction teaches: `/goal the parser` does not say what "the parser" alone means.
            if classifier.has_seen(turn.message) or _corrects(turn, earlier):
                self._learn(message.chat, turn)
        elif not message.bypass_classifier and (intent := classifier.intent_of(turn.message)):
            turn.intent, turn.router = intent, ChatRouter.ROUTER_CLASSIFIER
        elif intent := ask_model():
            turn.intent, turn.router = intent, ChatRouter.ROUTER_MODEL
            self._learn(message.chat, turn)
        else:
            turn.intent, turn.router = guess_intent(turn.message), ChatRouter.ROUTER_PATTERNS

    def retrain(self) -> None:
        """When it is next needed."""
        with self._lock:
            self._classifier = None

    def _learn(self, chat_id: str, turn: ChatTurn) -> None:
        self._history.add_example(chat_id, turn)
        self.retrain()

    def _trained(self) -> Classifier:
        with self._lock:
            self._classifier = self._classifier or Classifier(self._history.examples())
            return self._classifier


def _corrects(turn: ChatTurn, earlier: Sequence[ChatTurn]) -> bool:
    """What the classifier or the patterns routed has left no example, and is known only from its turn."""
    words = words_of(turn.message)
    return any(
        each.router != ChatRouter.ROUTER_USER
        and each.intent != turn.intent
        and words_of(each.message) == words
        for each in earlier
    )
