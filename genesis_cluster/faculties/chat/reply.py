"""The work of one turn: route the message, then store, recall and answer as its intent asks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Event

from genesis_cluster.core.ports import Model
from genesis_cluster.errors import CapabilityFault, GenesisError, InputError
from genesis_cluster.faculties.chat import recollection
from genesis_cluster.faculties.chat.admission import held_secret
from genesis_cluster.faculties.chat.citations import cited_in, keep_citations, settled, unfounded_places
from genesis_cluster.faculties.chat.intents import LARGE_CONTEXT, is_implausible, read_label, routing_prompt
from genesis_cluster.faculties.chat.prompting import draft, quotation
from genesis_cluster.faculties.chat.router import Router
from genesis_cluster.internal.model_pb2 import Completion, Prompt
from genesis_cluster.v1.chat_pb2 import Chat, ChatIntent, ChatMessage, ChatSource, ChatTurn
from genesis_cluster.v1.model_pb2 import ModelEndpoint

NOTHING_MATCHES = "Nothing in memory or the repository matches that, and there is no model to ask."
THESE_MATCH = "There is no model to write an answer. These match:"
MOST_QUOTED = 4


@dataclass(frozen=True)
class ChatServices:
    memory: recollection.ChatMemory
    open_model: Callable[[Sequence[ModelEndpoint], Mapping[str, str]], Model]
    narrative: Callable[[], str]


@dataclass
class Reply:
    services: ChatServices
    message: ChatMessage
    chat: Chat
    earlier: Sequence[ChatTurn]
    turn: ChatTurn
    """Filled in as the work goes on."""
    publish: Callable[[ChatTurn], None]
    cancel: Event
    _model: Model | None = field(default=None, init=False)

    def make(self, router: Router) -> None:
        if self.message.models.endpoints:
            self._model = self.services.open_model(self.message.models.endpoints, self.message.api_keys)
        if held_secret(self.turn.message):
            self.turn.notes.append("a secret was taken out of the message")
        router.route(self.message, self.turn, self.earlier, self._ask_for_label)
        if self.cancel.is_set():
            return
        self.publish(self.turn)
        # Goals and their progress are the client's to deal with.
        if self.turn.intent in recollection.KINDS:
            self._remember()
        elif self.turn.intent == ChatIntent.INTENT_ANSWER:
            self._answer()

    def _ask_for_label(self) -> ChatIntent.ValueType | None:
        if not self._model:
            return None
        text, context = self.turn.message, self._model.context_tokens
        try:
            completion = self._complete(routing_prompt(text, context))
        except CapabilityFault:
            # The answer's prompt can be shorter than this one.
            return None
        intent = read_label("".join(sample.text for sample in completion.samples[:1]))
        return None if intent and context < LARGE_CONTEXT and is_implausible(intent, text) else intent

    def _remember(self) -> None:
        if held_secret(self.turn.message):
            raise InputError(
                "secret_refused",
                "the message held a secret, so it was not remembered\nSay where the secret is kept instead.",
            )
        stored = recollection.remember(self.services.memory, self.chat, self.turn)
        self.turn.memory_id = stored.id
        noun = "decision" if self.turn.intent == ChatIntent.INTENT_DECISION else "fact"
        self.turn.notes.append(
            f"{'reinforced' if stored.repeat else 'stored'} the {noun} as memory {stored.id}"
        )
        if stored.conflicts:
            self.turn.notes.append(
                f"it conflicts with {', '.join(stored.conflicts)}; see `genesis memory conflicts`"
            )
        if not self._write(f"This {noun} is now in your memory. Say so in one sentence.", []):
            self.turn.answer = "Remembered."

    def _answer(self) -> None:
        try:
            sources = recollection.recall(self.services.memory, self.chat.project, self.turn.message)
        except GenesisError as error:
            sources = []
            self.turn.notes.append(f"memory was not searched: {_cause(error)}")
        sources += [ChatSource(reference=each.reference, text=each.text) for each in self.message.passages]
        for number, source in enumerate(sources, 1):
            source.label = f"S{number}"
        if not self._write("", sources):
            quoted = sources[:MOST_QUOTED]
            self.turn.answer = (
                "\n\n".join([THESE_MATCH, *map(quotation, quoted)]) if quoted else NOTHING_MATCHES
            )
            self._list(quoted, {source.label for source in quoted})

    def _write(self, aside: str, sources: Sequence[ChatSource]) -> bool:
        """Have the model write the answer, and say whether there was one to do it."""
        if not self._model:
            return False
        turn, narrative = self.turn, "" if self.message.without_narrative else self.services.narrative()
        drafted = draft(turn.message, aside, sources, self.earlier, narrative, self._model.context_tokens)
        labels, pieces = {source.label for source in drafted.sources}, []

        def hear(piece: str) -> None:
            pieces.append(piece)
            turn.answer = keep_citations(settled("".join(pieces)), labels).strip()
            self.publish(turn)

        completion = self._complete(drafted.prompt, hear)
        if not self._model:
            return False
        # Not the pieces: they include those of attempts that broke off.
        for sample in completion.samples[:1]:
            turn.answer = keep_citations(sample.text, labels).strip()
            if sample.truncated and not self.cancel.is_set():
                turn.notes.append(f"the answer was cut at {drafted.prompt.max_output_tokens:,} tokens")
        turn.model = completion.model
        self._list(drafted.sources, cited_in(turn.answer))
        if not (turn.answer or self.cancel.is_set()):
            turn.notes.append("the model's answer was empty")
        if drafted.left_out:
            turn.notes.append(f"{drafted.left_out} did not fit in the prompt")
        if places := unfounded_places(turn.answer, (each.text for each in drafted.prompt.turns)):
            turn.notes.append(f"not among the model's sources, so perhaps made up: {', '.join(places)}")
        return True

    def _complete(self, prompt: Prompt, on_text: Callable[[str], None] | None = None) -> Completion:
        """Losing a model that the user named ends the turn. The default one is done without."""
        assert self._model
        try:
            completion = self._model.complete(prompt, self.cancel, on_text)
        except GenesisError as error:
            if self.message.models.required or isinstance(error, CapabilityFault):
                raise
            self.turn.notes.append(f"{_cause(error)}; going on without a model")
            self._model = None
            return Completion()
        self.turn.model_tokens += completion.input_tokens + completion.output_tokens
        return completion

    def _list(self, sources: Sequence[ChatSource], cited: set[str]) -> None:
        for source in sources:
            source.cited = source.label in cited
        self.turn.sources.extend(sources)


def _cause(error: GenesisError) -> str:
    return error.message.partition("\n")[0]
