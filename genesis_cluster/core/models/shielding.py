"""Takes secrets out of prompts. Nothing here turns a placeholder back."""

import json
import secrets
from collections.abc import Callable, Iterable

from genesis_cluster.base.secrets.placeholders import mask
from genesis_cluster.base.secrets.privacy import find_secrets
from genesis_cluster.internal.model_pb2 import Prompt, Sample

# One for the process, so that the same prompt is sent alike each time, and servers can cache it.
_KEY = secrets.token_bytes(32)


class ServerShield:
    """For one conversation with a server that is not Genesis's own."""

    def __init__(self) -> None:
        self._replies: list[str] = []

    def outgoing(self, prompt: Prompt) -> Prompt:
        return with_texts(prompt, self._masked)

    def note(self, samples: Iterable[Sample]) -> None:
        """A password that the model made up is no secret from it, and it must be able to edit that line."""
        for sample in samples:
            self._replies += [sample.text, *(call.arguments for call in sample.calls)]

    def _masked(self, text: str) -> str:
        # Not by entropy: tools answer with ids that the model has to pass on.
        found = find_secrets(text, by_entropy=False)
        unsaid = [s for s in found if not any(text[s.start : s.end] in reply for reply in self._replies)]
        return mask(text, unsaid, _KEY)[0]


def with_texts(prompt: Prompt, change: Callable[[str], str]) -> Prompt:
    """A copy, with `change` applied to every text that is sent."""
    copy = Prompt()
    copy.CopyFrom(prompt)
    for turn in copy.turns:
        turn.text = change(turn.text)
        for call in turn.calls:
            call.arguments = in_json(call.arguments, change)
        for result in turn.results:
            result.text = change(result.text)
    for tool in copy.tools:
        tool.description, tool.schema = change(tool.description), in_json(tool.schema, change)
    return copy


def in_json(text: str, change: Callable[[str], str]) -> str:
    """Applies `change` to each string, as it reads without its escapes."""

    def changed(node: object) -> object:
        if isinstance(node, dict):
            return {name: changed(inner) for name, inner in node.items()}
        if isinstance(node, list):
            return [changed(inner) for inner in node]
        return change(node) if isinstance(node, str) else node

    try:
        after = changed(before := json.loads(text))
    except (ValueError, RecursionError):
        return change(text)
    return text if after == before else json.dumps(after)
