"""One attempt at one prompt: what every provider shares."""

import asyncio
import json
import re
from collections import defaultdict
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from threading import Event

import httpx2

from genesis_cluster.errors import (
    CapabilityFault,
    DeterministicFault,
    EnvironmentFault,
    GenesisError,
    TransientFault,
)
from genesis_cluster.internal.model_pb2 import Prompt, Sample, ToolCall, Turn
from genesis_cluster.models.servers import credentials
from genesis_cluster.tokens import TURN_OVERHEAD, prompt_tokens, turn_tokens
from genesis_cluster.v1.model_pb2 import ModelEndpoint

Stream = Callable[["Exchange", httpx2.AsyncClient], Coroutine[None, None, None]]

# A CPU may read a long prompt for minutes before the first token.
TIMEOUT = httpx2.Timeout(600, connect=5)
LONGEST_RETRY_AFTER = 10
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_TOO_LONG = re.compile(r"context.(length|size|window)|prompt is too long|maximum.{0,20}length", re.IGNORECASE)
_ABOUT_TOOLS = re.compile(r"\btools\b|\btool.(choice|call|use)|\bfunction.call", re.IGNORECASE)
_UNSUPPORTED = re.compile(r"support|requires", re.IGNORECASE)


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
    _truncated: dict[int, bool] = field(default_factory=dict)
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
        if not self._cancelled and not self._truncated:
            raise self.fault(None, "the reply ended early")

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

    def finish(self, index: int, *, truncated: bool) -> None:
        self._truncated[index] = truncated

    def samples(self) -> list[Sample]:
        return [
            Sample(
                text="".join(self._pieces.get(index, [])),
                calls=self._calls.get(index, []),
                truncated=self._truncated.get(index, True),
            )
            for index in sorted({*self._pieces, *self._calls, *self._truncated})
        ]

    def spent(self) -> tuple[int, int]:
        """Input and output tokens: the server's figures where it sent them, otherwise estimates."""
        if not ((samples := self.samples()) or self._cancelled):
            return self.input_tokens, self.output_tokens
        written = sum(turn_tokens(Turn(text=s.text, calls=s.calls)) - TURN_OVERHEAD for s in samples)
        output = max(self.output_tokens, written) if self._cancelled else self.output_tokens or written
        return self.input_tokens or prompt_tokens(self.prompt), output

    def fault(self, response: httpx2.Response | None, detail: str) -> GenesisError:
        """Class a failure by the server's answer, if there was one."""
        status = response.status_code if response is not None else 0
        if response is not None and (wait := response.headers.get("retry-after", "")).isdecimal():
            self.retry_after = min(int(wait), LONGEST_RETRY_AFTER)
        name = self.endpoint.name
        if status in (401, 403):
            # Servers quote part of the key that they refuse, so their words are left out.
            advice = f"Check {self.endpoint.key_name or 'whether the server needs a key'}."
            return EnvironmentFault("model_key_refused", f"{name} refused access ({status})\n{advice}")
        detail = " ".join((detail.replace(self.key, "[key]") if self.key else detail).split())[:300]
        cause = f"{name} answered {status}: {detail}" if status else f"{name} failed: {detail}"
        if status == 402 or "insufficient_quota" in detail:
            return EnvironmentFault(
                "model_quota", f"{cause}\nAdd credit to the account, or use another model."
            )
        # llama.cpp refuses with a 500, which is also its answer to a call that it could not parse.
        refusal = status in (400, 422) or (status in (404, 500, 501) and _UNSUPPORTED.search(detail))
        if self.prompt.tools and refusal and _ABOUT_TOOLS.search(detail) and not _TOO_LONG.search(detail):
            return DeterministicFault("tools_refused", f"{cause}\nUse a model that takes tools.")
        if status < 300 or status in (408, 409, 429) or status >= 500:
            return TransientFault("model_busy", f"{cause}\nCheck the server, or try again later.")
        if status < 400 or status in (404, 405):
            return EnvironmentFault("model_unknown", f"{cause}\nCheck the model's name and the server's URL.")
        if status == 413 or _TOO_LONG.search(detail):
            advice = "Set context_tokens to the model's real context, or set larger_model."
            return CapabilityFault("context_too_small", f"{cause}\n{advice}")
        return DeterministicFault("model_refused_request", f"{cause}\nTry another model.")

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
        request.headers.update(credentials(self.endpoint.provider, self.key))
