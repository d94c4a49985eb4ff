"""Keeps a project's secrets out of what a goal sends to models and tools, whatever its proposers do."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

from genesis_cluster.base.secrets.known_secrets import KnownSecrets
from genesis_cluster.base.secrets.placeholders import mask
from genesis_cluster.core.models.shielding import in_json, with_texts
from genesis_cluster.core.ports import ExtraTools, Model
from genesis_cluster.internal.model_pb2 import Completion, Prompt, Tool, ToolCall
from genesis_cluster.v1.tool_pb2 import ToolOutcome


@dataclass(frozen=True)
class Masking:
    """A project's secrets, as the goal's own machine finds them."""

    files: frozenset[str]
    known: KnownSecrets
    key: bytes
    """For the placeholders."""

    def mask_known(self, text: str) -> str:
        return mask(text, self.known.in_code(text), self.key)[0]


@dataclass(frozen=True)
class MaskedModel:
    """For what is neither a file nor output, such as the goal's words and the ids of tests."""

    model: Model
    masking: Masking

    @property
    def context_tokens(self) -> int:
        return self.model.context_tokens

    def complete(
        self, prompt: Prompt, cancel: Event, on_text: Callable[[str], None] | None = None
    ) -> Completion:
        return self.model.complete(with_texts(prompt, self.masking.mask_known), cancel, on_text)


@dataclass(frozen=True)
class MaskedTools:
    """A tool may read the project's files by itself."""

    extra_tools: ExtraTools
    masking: Masking

    def offer(self, cancel: Event, report: Callable[[str], None]) -> list[Tool]:
        return self.extra_tools.offer(cancel, report)

    def use(self, call: ToolCall, cancel: Event) -> ToolOutcome:
        arguments = in_json(call.arguments, self.masking.mask_known)
        outcome = self.extra_tools.use(ToolCall(id=call.id, name=call.name, arguments=arguments), cancel)
        outcome.text = self.masking.known.redact(outcome.text)
        return outcome
