"""One attempt at one prompt: what every provider shares."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import httpx2

from genesis_cluster.base.token_counts import TURN_OVERHEAD, prompt_tokens, turn_tokens
from genesis_cluster.core.models.breakers import Habits
from genesis_cluster.core.models.network import Network
from genesis_cluster.core.models.providers import refusals
from genesis_cluster.core.models.providers.repetition import is_looping
from genesis_cluster.core.models.providers.service import service_of
from genesis_cluster.core.models.providers.think_tags import OPEN, AnswerFilter, answer_start, split_thinking
from genesis_cluster.errors import DeterministicFault, EnvironmentFault, GenesisError, TransientFault
from genesis_cluster.internal.model_pb2 import Prompt, Reasoning, Role, Sample, ToolCall, Turn
from genesis_cluster.v1.model_pb2 import ModelEndpoint, Provider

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


def reasoning_of(turn: Turn) -> Any:
    """What a provider gave to `Exchange.keep` with this reply, or None."""
    return json.loads(Reasoning.FromString(turn.reasoning).content) if turn.reasoning else None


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
    habits: Habits
    network: Network

    input_tokens: int = 0
    output_tokens: int = 0
    retry_after: float = 0
    status: int | None = None
    """Of a failure; 0 if the connection was lost."""
    stated_context: int = 0
    """The size of the context, if a refusal gave it."""
    thought: bool = False
    """The model thought before it answered."""
    thought_apart: bool = False
    """The server took the thinking out of the text, so a tag that is left is part of the answer."""
    _kept: dict[int, tuple[Reasoning, bool]] = field(default_factory=dict)
    _call_offsets: defaultdict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    _heard: AnswerFilter | None = None
    _pieces: defaultdict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    _calls: defaultdict[int, list[ToolCall]] = field(default_factory=lambda: defaultdict(list))
    _open_calls: dict[tuple[int, int], ToolCall] = field(default_factory=dict)
    _endings: dict[int, str | None] = field(default_factory=dict)
    _cancelled: bool = False

    def run(self, stream: Stream, cancel: Event) -> None:
        try:
            # A task can be cancelled while it waits on a socket; a blocking read cannot.
            asyncio.run(self._race(stream, cancel))
        except httpx2.HTTPError as error:
            raise self.lost(error) from None
        except (ValueError, TypeError, AttributeError, LookupError):
            # The SDKs do not validate replies, so one of the wrong shape fails where it is read.
            raise self.fault(None, "the reply was malformed") from None
        self._notice_thinking()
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
                self._heard = self._heard or AnswerFilter(opened=self._opened)
                if answer := self._heard.feed(text):
                    self.on_text(answer)

    def add_call(
        self, index: int, slot: int, call_id: str | None, name: str | None, arguments: str | None
    ) -> int:
        """A piece of a tool call; returns the call's position. Some servers put every call in one slot, so a
        new id begins a new call."""
        call = self._open_calls.get((index, slot))
        if call is None or (name and call_id and call_id != call.id):
            call = self._open_calls[index, slot] = ToolCall(id=_encodable(call_id))
            self._calls[index].append(call)
            self._call_offsets[index].append(sum(map(len, self._pieces.get(index, []))))
        call.name = call.name or _encodable(name)
        call.arguments += _encodable(arguments)
        return next(position for position, each in enumerate(self._calls[index]) if each is call)

    def set_call(self, index: int, slot: int, call_id: str, name: str, arguments: str) -> None:
        """A whole call, whose pieces may have come before."""
        position = self.add_call(index, slot, call_id, name, "")
        self._calls[index][position].arguments = _encodable(arguments)

    def keep(self, index: int, content: object, tokens: int, *, whole: bool) -> None:
        """What is to come back with this sample. If `whole`, it holds the text and the calls as well."""
        self._kept[index] = Reasoning(content=json.dumps(content), tokens=max(tokens, 0)), whole

    async def request_each_sample(self, request: Callable[[int], Awaitable[None]]) -> None:
        outcomes = await asyncio.gather(
            *map(request, range(self.prompt.samples or 1)), return_exceptions=True
        )
        # One sample is an answer, even if a rate limit stopped the others.
        if all(outcomes) and outcomes[0]:
            raise outcomes[0]

    def finish(self, index: int, reason: str | None) -> None:
        self._endings[index] = reason

    def samples(self) -> list[Sample]:
        return [self._sample(index) for index in sorted({*self._pieces, *self._calls, *self._endings})]

    def _sample(self, index: int) -> Sample:
        text, calls = "".join(self._pieces.get(index, [])), self._calls.get(index, [])
        unfinished = self._unfinished(index)
        if not self.thought_apart:
            # A server's parser also finds the calls that the model only considered.
            start = answer_start(text) or 0
            offsets = self._call_offsets.get(index, [])
            calls = [call for call, offset in zip(calls, offsets, strict=True) if offset >= start]
            text = split_thinking(text, opened=self._opened and unfinished)[1]
        sample = Sample(text=text, calls=calls, truncated=unfinished)
        kept, whole = self._kept.get(index, (None, False))
        # Reasoning models take no stop sequences, and Anthropic none that is only white space.
        if stops := [text.index(stop) for stop in self.prompt.stop if stop in text]:
            sample.text, sample.truncated = text[: min(stops)], False
        if kept and (sample.text.strip() or calls) and not (stops and whole):
            kept.calls[:] = [call.name for call in calls]
            kept.call_ids[:] = [call.id for call in calls if whole]
            sample.reasoning = kept.SerializeToString()
        return sample

    def _unfinished(self, index: int) -> bool:
        return self._endings.get(index, "abort") in (*_CUT_SHORT, *_DECLINED, *_BROKEN_OFF)

    def written_tokens(self, index: int) -> int:
        """An estimate for a sample's text and calls."""
        written = Turn(text="".join(self._pieces.get(index, [])), calls=self._calls.get(index, []))
        return turn_tokens(written) - TURN_OVERHEAD

    def spent(self) -> tuple[int, int]:
        """Input and output tokens: the server's figures where it sent them, otherwise estimates."""
        if not (self.samples() or self._cancelled):
            return self.input_tokens, self.output_tokens
        written = sum(map(self.written_tokens, {*self._pieces, *self._calls}))
        written += sum(kept.tokens for kept, _ in self._kept.values())
        output = max(self.output_tokens, written) if self._cancelled else self.output_tokens or written
        return self.input_tokens or prompt_tokens(self.prompt), output

    def fault(self, response: httpx2.Response | None, detail: str, body: object = None) -> GenesisError:
        """Class a failure by the server's answer, if there was one."""
        status = refusals.status_in(body)
        if response is not None:
            self.retry_after = refusals.retry_after(response.headers)
            status = status if response.is_success else response.status_code
        detail = detail.replace(self.key, "[key]") if self.key else detail
        self.status, self.stated_context = status or None, refusals.context_in(detail)
        return refusals.classify(self.endpoint, self.prompt, status, detail)

    def lost(self, error: BaseException) -> GenesisError:
        """The fault for a connection that failed."""
        self.status = 0
        cause, advice = self.network.explain(error)
        message = f"{self.endpoint.name} failed: {cause}\n{advice or 'Check the server, or try again later.'}"
        if "certificate" in cause:
            return EnvironmentFault("model_unreachable", message)
        return TransientFault("model_busy", message)

    @property
    def _opened(self) -> bool:
        """Whether the reply begins inside the model's thinking. One that the caller began does not."""
        started = self.prompt.turns[-1].role == Role.ROLE_ASSISTANT
        return self.habits.thinks_untagged and not started and not self.thought_apart

    def _notice_thinking(self) -> None:
        for index, pieces in self._pieces.items():
            text = "".join(pieces)
            if not self.thought_apart and split_thinking(text, opened=False)[0]:
                self.thought = True
                self.habits.thinks_untagged |= not text.lstrip().startswith(OPEN)
            elif not self._unfinished(index):
                self.habits.thinks_untagged = False
        # Some servers hide the thinking altogether, and all that shows is an empty reply at the limit.
        written = {*self._pieces, *self._calls}
        self.thought |= any(end in _CUT_SHORT and i not in written for i, end in self._endings.items())
        if self._heard and self.on_text and not self._unfinished(0) and (rest := self._heard.rest()):
            self.on_text(rest)

    async def _race(self, stream: Stream, cancel: Event) -> None:
        hooks = {"request": [self._set_headers]}
        async with httpx2.AsyncClient(timeout=TIMEOUT, event_hooks=hooks, **self.network.options()) as http:
            task = asyncio.create_task(stream(self, http))
            while not task.done():
                if cancel.is_set() or self._only_repeats():
                    self._cancelled = True
                    task.cancel()
                await asyncio.wait([task], timeout=0.05)
            if not task.cancelled():
                task.result()

    def _only_repeats(self) -> bool:
        """Whether all samples that go on are in a loop. On a processor, that would cost minutes."""
        if self.endpoint.provider != Provider.PROVIDER_EMBEDDED and not self.endpoint.on_cpu:
            return False
        texts = [
            "".join([*self._pieces.get(index, []), *(call.arguments for call in self._calls.get(index, []))])
            for index in {*self._pieces, *self._calls} - self._endings.keys()
        ]
        return bool(texts) and all(map(is_looping, texts))

    async def _set_headers(self, request: httpx2.Request) -> None:
        # The SDKs add headers from environment variables, with no switch to stop them.
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        request.headers.update(service_of(self.endpoint.provider).credentials(self.key))
