"""One attempt at one prompt: what every provider shares."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from threading import Event

import httpx2

from genesis_cluster.base.token_counts import TURN_OVERHEAD, prompt_tokens, turn_tokens
from genesis_cluster.core.models.providers import refusals
from genesis_cluster.core.models.providers.service import service_of
from genesis_cluster.errors import DeterministicFault, GenesisError
from genesis_cluster.internal.model_pb2 import Prompt, Sample, ToolCall, Turn
from genesis_cluster.v1.model_pb2 import ModelEndpoint

Stream = Callable[["Exchange", httpx2.AsyncClient], Coroutine[None, None, None]]

# A CPU may read a long prompt for minutes before the first token.
TIMEOUT = httpx2.Timeout(600, connect=5)
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
# Why a sample ended, in either protocol. Any other reason is taken for a natural end.
_CUT_SHORT = ("length", "max_tokens", "model_context_window_exceeded", "pause_turn", "repetition")
_DECLINED = ("content_filter", "refusal")
_BROKEN_OFF = ("abort", "error", "insufficient_system_resource", "schema_enforcement_failed")


def arguments_of(call: ToolCall) -> dict[str, object]:
    """Servers refuse a conversation that holds malformed arguments, even their own model's."""
    try:
        arguments = json.loads(_encodable(json.dumps(json.loads(call.arguments), ensure_ascii=False)))
    except (ValueError, RecursionError):
        return {}
    return arguments if isinstance(arguments, dict) else {}


def _encodable(text: str | None) -> str:
    # JSON can carry half of a surrogate pair, and protobuf cannot.
    return (text or "").encode(errors="replace").decode()


@dataclass
class Exchange:
    endpoint: ModelEndpoint
    base_url: str
    key: str = field(repr=False)
    prompt: Prompt
    on_text: Callable[[str], None] | None
    """Hears the first sample."""
    refused_parameters: set[str]
    """What this endpoint has refused before. Providers add to it."""

    input_tokens: int = 0
    output_tokens: int = 0
    retry_after: float = 0
    _pieces: defaultdict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    _calls: defaultdict[int, list[ToolCall]] = field(default_factory=lambda: defaultdict(list))
    _open_calls: dict[tuple[int, int], ToolCall] = field(default_factory=dict)
    _endings: dict[int, str | None] = field(default_factory=dict)
    _cancelled: bool = False

    def run(self, stream: Stream, cancel: Event) -> None:
        try:
            # A task can be cancelled while it waits on a socket; a blocking read cannot.
            asyncio.run(self._race(stream, cancel))
        except httpx2.HTTPError:
            raise self.fault(None, "the connection broke") from None
        except (ValueError, TypeError, AttributeError):
            # The SDKs do not validate replies, so one of the wrong shape fails where it is read.
            raise self.fault(None, "the reply was malformed") from None
        endings = [ending for ending in self._endings.values() if ending not in _BROKEN_OFF]
        if self._cancelled or any(ending not in _DECLINED for ending in endings):
            return
        if not endings:
            raise self.fault(None, "the reply ended early")
        raise DeterministicFault(
            "model_declined", f"{self.endpoint.name} declined to answer ({endings[0]})\nTry another model."
        )

    def add(self, index: int, text: str | None) -> None:
        if text := _encodable(text):
            self._pieces[index].append(text)
            if index == 0 and self.on_text:
                self.on_text(text)

    def add_call(
        self, index: int, slot: int, call_id: str | None, name: str | None, arguments: str | None
    ) -> None:
        """A piece of a tool call. Some servers put every call in one slot, so a new id begins a new call."""
        call = self._open_calls.get((index, slot))
        if call is None or (name and call_id and call_id != call.id):
            call = self._open_calls[index, slot] = ToolCall(id=_encodable(call_id))
            self._calls[index].append(call)
        call.name = call.name or _encodable(name)
        call.arguments += _encodable(arguments)

    def finish(self, index: int, reason: str | None) -> None:
        self._endings[index] = reason

    def samples(self) -> list[Sample]:
        return [self._sample(index) for index in sorted({*self._pieces, *self._calls, *self._endings})]

    def _sample(self, index: int) -> Sample:
        text, calls = "".join(self._pieces.get(index, [])), self._calls.get(index, [])
        # Reasoning models take no stop sequences, and Anthropic none that is only white space.
        if stops := [text.index(stop) for stop in self.prompt.stop if stop in text]:
            return Sample(text=text[: min(stops)], calls=calls)
        unfinished = self._endings.get(index, "abort") in (*_CUT_SHORT, *_DECLINED, *_BROKEN_OFF)
        return Sample(text=text, calls=calls, truncated=unfinished)

    def spent(self) -> tuple[int, int]:
        """Input and output tokens: the server's figures where it sent them, otherwise estimates."""
        if not ((samples := self.samples()) or self._cancelled):
            return self.input_tokens, self.output_tokens
        written = sum(turn_tokens(Turn(text=s.text, calls=s.calls)) - TURN_OVERHEAD for s in samples)
        output = max(self.output_tokens, written) if self._cancelled else self.output_tokens or written
        return self.input_tokens or prompt_tokens(self.prompt), output

    def fault(self, response: httpx2.Response | None, detail: str, body: object = None) -> GenesisError:
        """Class a failure by the server's answer, if there was one."""
        status = refusals.status_in(body)
        if response is not None:
            self.retry_after = refusals.retry_after(response.headers)
            status = status if response.is_success else response.status_code
        detail = detail.replace(self.key, "[key]") if self.key else detail
        return refusals.classify(self.endpoint, self.prompt, status, detail)

    async def _race(self, stream: Stream, cancel: Event) -> None:
        hooks = {"request": [self._set_headers]}
        async with httpx2.AsyncClient(trust_env=False, timeout=TIMEOUT, event_hooks=hooks) as http:
            task = asyncio.create_task(stream(self, http))
            while not task.done():
                if cancel.is_set():
                    self._cancelled = True
                    task.cancel()
                await asyncio.wait([task], timeout=0.05)
            if not task.cancelled():
                task.result()

    async def _set_headers(self, request: httpx2.Request) -> None:
        # The SDKs add headers from environment variables, with no switch to stop them.
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        request.headers.update(service_of(self.endpoint.provider).credentials(self.key))
