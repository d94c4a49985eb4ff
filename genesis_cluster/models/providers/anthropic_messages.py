"""Anthropic's Messages protocol. It has no seed, no temperature, and one sample to a request."""

import asyncio

import anthropic
import httpx2
from anthropic.types import MessageParam

from genesis_cluster.internal.model_pb2 import Role
from genesis_cluster.models.providers.exchange import TIMEOUT, Exchange

DEFAULT_OUTPUT_TOKENS = 4096


async def stream(exchange: Exchange, http: httpx2.AsyncClient) -> None:
    client = anthropic.AsyncAnthropic(
        api_key="set-by-exchange",
        base_url=exchange.base_url,
        http_client=http,
        max_retries=0,
        timeout=TIMEOUT,
        open_telemetry=False,
    )
    requests = (_sample(client, exchange, index) for index in range(exchange.prompt.samples or 1))
    outcomes = await asyncio.gather(*requests, return_exceptions=True)
    # One sample is an answer, even if a rate limit stopped the others.
    if all(outcomes) and outcomes[0]:
        raise outcomes[0]


async def _sample(client: anthropic.AsyncAnthropic, exchange: Exchange, index: int) -> None:
    prompt = exchange.prompt
    messages: list[MessageParam] = [
        {"role": "user", "content": turn.text}
        if turn.role == Role.ROLE_USER
        else {"role": "assistant", "content": turn.text}
        for turn in prompt.turns
        if turn.role != Role.ROLE_SYSTEM
    ]
    system = "\n\n".join(turn.text for turn in prompt.turns if turn.role == Role.ROLE_SYSTEM)
    try:
        async with await client.messages.create(
            model=exchange.endpoint.name,
            messages=messages,
            system=system or anthropic.omit,
            max_tokens=prompt.max_output_tokens or DEFAULT_OUTPUT_TOKENS,
            stop_sequences=list(prompt.stop) or anthropic.omit,
            stream=True,
        ) as events:
            async for event in events:
                if event.type == "message_start" and (usage := event.message.usage):
                    parts = (
                        usage.input_tokens,
                        usage.cache_read_input_tokens,
                        usage.cache_creation_input_tokens,
                    )
                    exchange.input_tokens += sum(part or 0 for part in parts)
                elif event.type == "content_block_delta" and event.delta.type == "text_delta":
                    exchange.add(index, event.delta.text)
                elif event.type == "message_delta":
                    exchange.finish(index, truncated=event.delta.stop_reason == "max_tokens")
                    exchange.output_tokens += event.usage.output_tokens if event.usage else 0
    except anthropic.APIStatusError as error:
        raise exchange.fault(error.response, str(error.body)) from None
    except anthropic.APIError as error:
        raise exchange.fault(None, error.message) from None
