"""A request in the other protocol: text, images and tool calls. Content that would be lost is refused."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from genesis_cluster.errors import InputError
from genesis_cluster.frontends.gateway.conversation import Json, Protocol, blocks_of, text_of

# Anthropic requires a limit, and OpenAI does not.
DEFAULT_OUTPUT_TOKENS = 8192

SIGNED_BLOCKS = "anthropic_content"
"""In a chat message: the same reply as Anthropic wrote it, with its thinking."""

_THINKING = ("thinking", "redacted_thinking")
_CHOICES = {"auto": "auto", "none": "none", "required": "any"}


def translate(body: Json, to: Protocol) -> Json:
    with well_formed():
        translated = _to_openai(body) if to == "openai" else _to_anthropic(body)
    return present(translated)


def present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, "", [])}


@contextmanager
def well_formed() -> Iterator[None]:
    """Around code that takes the request's shape on trust."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            "bad_request", f"the request is malformed ({error!r:.80})\nCheck it against the protocol."
        ) from None


def arguments_in(text: str) -> Json:
    """Anthropic's protocol has no place for arguments that do not parse."""
    try:
        arguments = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return arguments if isinstance(arguments, dict) else {}


def _to_openai(body: Json) -> Json:
    if (body.get("output_config") or {}).get("format"):
        raise untranslatable("output_config.format")
    system = [{"role": "system", "content": body["system"]}] if body.get("system") else []
    choice = body.get("tool_choice") or {}
    return {
        "messages": [each for message in system + body["messages"] for each in _openai_messages(message)],
        "tools": [_openai_tool(tool) for tool in body.get("tools") or []],
        "tool_choice": {"type": "function", "function": {"name": choice["name"]}}
        if choice.get("type") == "tool"
        else {theirs: ours for ours, theirs in _CHOICES.items()}.get(choice.get("type", "")),
        "parallel_tool_calls": False if choice.get("disable_parallel_tool_use") else None,
        "stop": body.get("stop_sequences"),
        **{name: body.get(name) for name in ("model", "max_tokens", "stream", "temperature", "top_p")},
    }


def _openai_messages(message: Json) -> Iterator[Json]:
    blocks = blocks_of(message)
    text = _text(message, "image", "tool_use", "tool_result", *_THINKING)
    results = [block for block in blocks if block["type"] == "tool_result"]
    for result in results:
        output = ("Error: " if result.get("is_error") else "") + _text(result)
        yield {"role": "tool", "tool_call_id": result["tool_use_id"], "content": output}
    calls = [
        {
            "id": block["id"],
            "type": "function",
            "function": {"name": block["name"], "arguments": json.dumps(block["input"], ensure_ascii=False)},
        }
        for block in blocks
        if block["type"] == "tool_use"
    ]
    if calls:
        yield {"role": "assistant", "content": text or None, "tool_calls": calls}
    elif any(block["type"] == "image" for block in blocks):
        parts = [_openai_part(block) for block in blocks if block["type"] in ("text", "image")]
        yield {"role": message["role"], "content": parts}
    elif text or not results:
        yield {"role": message["role"], "content": text}


def _openai_part(block: Json) -> Json:
    if block["type"] == "text":
        return {"type": "text", "text": block["text"]}
    source = block["source"]
    if source["type"] not in ("url", "base64"):
        raise untranslatable("an uploaded image")
    url = source.get("url") or f"data:{source['media_type']};base64,{source['data']}"
    return {"type": "image_url", "image_url": {"url": url}}


def _openai_tool(tool: Json) -> Json:
    if "input_schema" not in tool:
        raise untranslatable(f"the tool {tool.get('type')!r:.60}")
    described = {"name": tool["name"], "description": tool.get("description", "")}
    return {"type": "function", "function": described | {"parameters": tool["input_schema"]}}


def _to_anthropic(body: Json) -> Json:
    if (body.get("n") or 1) != 1:
        raise untranslatable("`n` above 1")
    if (body.get("response_format") or {}).get("type", "text") != "text":
        raise untranslatable("response_format")
    system: list[str] = []
    messages: list[Json] = []
    for message in body["messages"]:
        if message["role"] in ("system", "developer") and not messages:
            system.append(_text(message))
        elif blocks := _anthropic_blocks(message):
            role = "assistant" if message["role"] == "assistant" else "user"
            # The results of one reply's calls must all be in one message.
            if not messages or messages[-1]["role"] != role:
                messages.append({"role": role, "content": []})
            messages[-1]["content"] += blocks
    tools, stop = [_anthropic_tool(tool) for tool in body.get("tools") or []], body.get("stop")
    return {
        "model": body.get("model"),
        "system": "\n\n".join(system),
        "messages": messages,
        "tools": tools,
        "tool_choice": _anthropic_choice(body) if tools else None,
        # OpenAI caches unasked. Here that costs extra, which pays only in a conversation that goes on.
        "cache_control": {"type": "ephemeral"} if tools else None,
        "max_tokens": body.get("max_completion_tokens") or body.get("max_tokens") or DEFAULT_OUTPUT_TOKENS,
        "stop_sequences": [stop] if isinstance(stop, str) else stop,
        "stream": body.get("stream"),
    }


def _anthropic_blocks(message: Json) -> list[Json]:
    if SIGNED_BLOCKS in message:
        return list(message[SIGNED_BLOCKS])
    if message["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": _text(message)}]
    _refuse_other_than(message, "text", "image_url")
    # Anthropic refuses a block of blank text.
    parts = [part for part in blocks_of(message) if part["type"] != "text" or part["text"].strip()]
    blocks = [_anthropic_part(part) for part in parts]
    for call in message.get("tool_calls") or []:
        name, arguments = call["function"]["name"], arguments_in(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    return blocks


def _anthropic_part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "text", "text": part["text"]}
    url = part["image_url"]["url"]
    if inline := re.match(r"data:([^;,]+);base64,", url):
        source = {"type": "base64", "media_type": inline[1], "data": url[inline.end() :]}
        return {"type": "image", "source": source}
    return {"type": "image", "source": {"type": "url", "url": url}}


def _anthropic_tool(tool: Json) -> Json:
    if "function" not in tool:
        raise untranslatable(f"the tool {tool.get('type')!r:.60}")
    function = tool["function"]
    return {
        "name": function["name"],
        "description": function.get("description") or "",
        "input_schema": function.get("parameters") or {"type": "object"},
    }


def _anthropic_choice(body: Json) -> Json:
    wanted = body.get("tool_choice") or "auto"
    if isinstance(wanted, dict):
        choice: Json = {"type": "tool", "name": wanted["function"]["name"]}
    else:
        choice = {"type": _CHOICES[wanted]}
    if body.get("parallel_tool_calls") is False and wanted != "none":
        choice["disable_parallel_tool_use"] = True
    return choice


def _text(holder: Json, *handled: str) -> str:
    _refuse_other_than(holder, "text", *handled)
    return text_of(holder)


def _refuse_other_than(holder: Json, *types: str) -> None:
    for block in blocks_of(holder):
        if block["type"] not in types:
            raise untranslatable(f"content of type {block['type']!r:.60}")


def untranslatable(what: str) -> InputError:
    return InputError(
        "untranslatable",
        f"the gateway's model speaks another protocol, and {what} is not translated\n"
        "Leave it out, or give `genesis gateway` a --model of this protocol.",
    )
