import json
from threading import Event

import pytest

from genesis_cluster.core.models.routing import Breakers, open_model
from genesis_cluster.errors import CapabilityFault, DeterministicFault
from genesis_cluster.internal.model_pb2 import ROLE_ASSISTANT, Prompt, Tool, ToolCall, ToolResult, Turn
from genesis_cluster.v1.model_pb2 import PROVIDER_ANTHROPIC, PROVIDER_OPENAI, ModelEndpoint

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
CALLS = [ToolCall(id="a", name="read", arguments='{"path": "x"}'), ToolCall(id="b", name="list")]


def ask(*servers, provider=PROVIDER_OPENAI, description="Reads.", arguments='{"cut off', result="no"):
    prompt = Prompt(
        tools=[Tool(name="read", description=description, schema=json.dumps(SCHEMA))],
        turns=[
            Turn(text="go"),
            Turn(role=ROLE_ASSISTANT, calls=[ToolCall(id="old", name="read", arguments=arguments)]),
            Turn(results=[ToolResult(call_id="old", text=result, failed=True)], text="hurry"),
        ],
    )
    endpoints = [
        ModelEndpoint(provider=provider, name="m", base_url=s.url, context_tokens=500) for s in servers
    ]
    return open_model(endpoints, {}, Breakers(), None).complete(prompt, Event())


def piece(index, call_id=None, **function):
    return {"choices": [{"delta": {"tool_calls": [{"index": index, "id": call_id, "function": function}]}}]}


@pytest.mark.parametrize("second_slot", [1, 0])
def test_openai_calls_are_put_together_from_their_pieces(stand_in, second_slot):
    server = stand_in().streams(
        piece(0, "a", name="read", arguments='{"path"'),
        piece(0, arguments=': "x"}'),
        piece(second_slot, "b", name="list"),
        {"choices": [{"delta": {}, "finish_reason": "tool_calls"}]},
    )
    completion = ask(server)
    assert list(completion.samples[0].calls) == CALLS and completion.output_tokens > 0
    [body] = server.bodies
    assert body["tools"][0]["function"] == {"name": "read", "description": "Reads.", "parameters": SCHEMA}
    old = {"id": "old", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    assert body["messages"][1:] == [
        {"role": "assistant", "content": None, "tool_calls": [old]},
        {"role": "tool", "tool_call_id": "old", "content": "no"},
        {"role": "user", "content": "hurry"},
    ]


def test_calls_are_read_from_an_answer_that_is_not_streamed(stand_in):
    calls = [
        {"id": "a", "type": "function", "function": {"name": "read", "arguments": {"path": "x"}}},
        {"id": "b", "type": "function", "function": {"name": "list", "arguments": ""}},
    ]
    server = stand_in().answers(200, {"choices": [{"message": {"tool_calls": calls}}]})
    assert list(ask(server).samples[0].calls) == CALLS


def test_anthropic_calls_are_put_together_from_their_pieces(stand_in):
    def start(index, call_id, name):
        block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        return {"type": "content_block_start", "index": index, "content_block": block}

    def more(text):
        return {
            "type": "content_block_delta",
            "index": 1,
            "delta": {"type": "input_json_delta", "partial_json": text},
        }

    end = {"type": "message_delta", "delta": {"stop_reason": "tool_use"}}
    server = stand_in().streams(
        start(1, "a", "read"), more('{"path"'), more(': "x"}'), start(2, "b", "list"), end
    )
    assert list(ask(server, provider=PROVIDER_ANTHROPIC, arguments='{"path": "y"}').samples[0].calls) == CALLS
    [body] = server.bodies
    assert body["tools"] == [{"name": "read", "description": "Reads.", "input_schema": SCHEMA}]
    assert [message["content"] for message in body["messages"][1:]] == [
        [{"type": "tool_use", "id": "old", "name": "read", "input": {"path": "y"}}],
        [
            {"type": "tool_result", "tool_use_id": "old", "content": "no", "is_error": True},
            {"type": "text", "text": "hurry"},
        ],
    ]


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "m does not support tools"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice'),
        (500, "tools param requires --jinja flag"),
    ],
)
def test_refused_tools_are_reported_at_once_without_failover(stand_in, status, message):
    server, fallback = stand_in().refuses(status, message), stand_in().says("hi")
    with pytest.raises(DeterministicFault) as raised:
        ask(server, fallback)
    assert (raised.value.code, len(server.bodies), fallback.bodies) == ("tools_refused", 1, [])


@pytest.mark.parametrize("part", ["description", "arguments", "result"])
def test_tools_calls_and_results_count_towards_the_context(stand_in, part):
    with pytest.raises(CapabilityFault):
        ask(stand_in().says("hi"), **{part: "word " * 500})
