"""Anthropic's Messages protocol. It has no seed, no temperature, and one sample to a request."""

import asyncio
import json

import anthropic
import httpx2
from anthropic.types import MessageParam, TextBlockParam, ToolParam, ToolResultBlockParam, ToolUseBlockParam

from genesis_cluster.core.models.providers.exchange import TIMEOUT, Exchange, arguments_of
from genesis_cluster.internal.model_pb2 import Role, Turn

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
    messages = [_message(turn) for turn in prompt.turns if turn.role != Role.ROLE_SYSTEM]
    tools: list[ToolParam] = [
        {"name": tool.name, "description": tool.description, "input_schema": json.loads(tool.schema)}
        for tool in prompt.tools
    ]
    system = "\n\n".join(turn.text for turn in prompt.turns if turn.role == Role.ROLE_SYSTEM)
    try:
        async with await client.messages.create(
            model=exchange.endpoint.name,
            messages=messages,
            system=system or anthropic.omit,
            tools=tools or anthropic.omit,
            # Writing to the cache costs extra, which pays only in a conversation that goes on.
            cache_control={"type": "ephemeral"} if tools else anthropic.omit,
            max_tokens=prompt.max_output_tokens or DEFAULT_OUTPUT_TOKENS,
            stop_sequences=[stop for stop in prompt.stop if stop.strip()] or anthropic.omit,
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
                elif event.type == "content_block_start" and event.content_block.type == "tool_use":
                    exchange.add_call(
                        index, event.index, event.content_block.id, event.content_block.name, ""
                    )
                elif event.type == "content_block_delta" and event.delta.type == "input_json_delta":
                    exchange.add_call(index, event.index, "", "", event.delta.partial_json)
                elif event.type == "message_delta":
                    exchange.finish(index, event.delta.stop_reason)
                    exchange.output_tokens += event.usage.output_tokens if event.usage else 0
    except anthropic.APIStatusError as error:
        raise exchange.fault(error.response, str(error.body), error.body) from None
    except anthropic.APIError as error:
        raise exchange.fault(None, error.message) from None


def _message(turn: Turn) -> MessageParam:
    blocks: list[ToolResultBlockParam | TextBlockParam | ToolUseBlockParam] = [
        {
            "type": "tool_result",
            "tool_use_id": result.call_id,
            "content": result.text,
            "is_error": result.failed,
        }
        for result in turn.results
    ]
    if turn.text.strip():
        blocks.append({"type": "text", "text": turn.text})
    for call in turn.calls:
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call)})
    content = blocks if turn.calls or turn.results else turn.text
    if turn.role == Role.ROLE_USER:
        return {"role": "user", "content": content}
    return {"role": "assistant", "content": content}
