"""The Responses route, before each kind of upstream. Both sides are checked against the SDKs' types."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from openai.types.responses import Response, ResponseStreamEvent

from tests.gateway.protocols import ANTHROPIC, OPENAI, SCHEMA, output_of, user
from tests.models import published as p

READ = {"type": "function", "name": "read", "parameters": SCHEMA, "strict": False}
UPSTREAMS = ["chat", "anthropic", "responses"]


def start(serve, upstream, **facts):
    return serve(
        ANTHROPIC if upstream == "anthropic" else OPENAI, responses_api=upstream == "responses", **facts
    )


def thinks_and_calls(server, upstream, name, arguments):
    if upstream == "chat":
        deltas = {"reasoning_content": "c2ln"}, "Looking.", p.chat_call("c1", name, arguments)
        return server.streams(*p.chat_stream(*deltas, stop="tool_calls"))
    if upstream == "anthropic":
        blocks = p.thinking(), p.text_block("Looking."), p.tool_use("c1", name, arguments)
        return server.streams(*p.messages_stream(*blocks, stop="tool_use"))
    items = p.reasoning_item("c2ln"), p.message_item("Looking."), p.call_item("c1", name, arguments)
    return server.streams(*p.responses_stream(*items))


def says(server, upstream, text):
    if upstream == "anthropic":
        return server.streams(*p.messages_stream(p.text_block(text)))
    return server.streams(
        *(p.chat_stream(text) if upstream == "chat" else p.responses_stream(p.message_item(text)))
    )


def sent(served, upstream):
    kind = {"chat": p.CHAT_REQUEST, "anthropic": p.MESSAGES_REQUEST, "responses": p.RESPONSES_REQUEST}
    return p.conforms(
        served.upstream.bodies[-1], kind[upstream], ["reasoning_content"] * (upstream == "chat")
    )


def streamed(served, items, tools=(READ,)):
    reply = served.post("/v1/responses", json={"model": "m", "input": items, "tools": tools, "stream": True})
    events = [json.loads(line[5:]) for line in reply.text.splitlines() if line.startswith("data:")]
    assert [event["sequence_number"] for event in events] == list(range(len(events))) != []
    return [p.conforms(event, ResponseStreamEvent) for event in events][-1]["response"]


def result(text="seen"):
    return {"type": "function_call_output", "call_id": "c1", "output": text}


@pytest.mark.parametrize("upstream", UPSTREAMS)
def test_a_tool_loop_keeps_its_reasoning_its_memory_and_its_receipts(serve, upstream):
    served = start(serve, upstream)
    served.memory.append("Tabs are banned.")
    says(thinks_and_calls(served.upstream, upstream, "read", {"path": "x"}), upstream, "Done.")
    api = OPENAI.client(served.url, served.token).responses
    with api.stream(model="theirs", input="Go.", instructions="Be brief.", tools=[READ]) as events:
        first = events.get_final_response()
    assert (first.output_text, first.output[-1].arguments) == ("Looking.", '{"path": "x"}')
    assert "Tabs are banned." in str(sent(served, upstream))

    fields = ("parsed", "parsed_arguments")
    output = json.loads(first.model_dump_json(exclude_none=True, by_alias=True))["output"]
    output = [{name: value for name, value in item.items() if name not in fields} for item in output]
    assert streamed(served, [user("Go."), *output, result()])["output"][0]["content"][0]["text"] == "Done."
    again = str(sent(served, upstream))
    assert "'c2ln'" in again and "'seen'" in again and "Tabs are banned." in again
    assert [(r.protocol, r.input_tokens, r.output_tokens) for r in served.receipts()] == [
        ("responses", 9, 500)
    ] * 2


def test_a_whole_reply_and_structured_output_are_translated(serve):
    served = start(serve, "chat")
    OPENAI.script(served.upstream, stream=False, calls=[("c1", "read", {})])
    form = {"type": "json_schema", "name": "n", "schema": SCHEMA}
    body = {"model": "m", "input": "Go.", "tools": [READ], "text": {"format": form}}
    reply = p.conforms(served.post("/v1/responses", json=body).json(), Response)
    assert [item["type"] for item in reply["output"]] == ["message", "function_call"]
    assert sent(served, "chat")["response_format"]["json_schema"] == {"name": "n", "schema": SCHEMA}


def test_free_text_tools_and_namespaces_become_functions_and_come_back_as_they_were(serve):
    served, patch = start(serve, "chat"), {"type": "custom", "name": "patch"}
    tools = [
        {"type": "namespace", "name": "files", "description": "", "tools": [patch]},
        {"type": "web_search"},
    ]
    served.upstream.streams(*p.chat_stream(p.chat_call("c1", "files__patch", {"input": "a\nb"})))
    [call] = streamed(served, "Go.", tools)["output"]
    assert (call["type"], call["namespace"], call["name"], call["input"]) == (
        "custom_tool_call",
        "files",
        "patch",
        "a\nb",
    )
    image = {"type": "input_image", "image_url": "data:image/png;base64,AA=="}
    streamed(served, [user("Go."), call, result([image]) | {"type": "custom_tool_call_output"}], tools)
    body = sent(served, "chat")
    assert [message["role"] for message in body["messages"]] == ["user", "assistant", "tool", "user"]
    assert body["messages"][1]["tool_calls"][0]["function"]["name"] == body["tools"][0]["function"]["name"]


def test_a_tool_that_the_callers_search_found_can_be_called(serve):
    served, tools = (
        start(serve, "chat"),
        [{"type": "tool_search", "execution": "client", "parameters": SCHEMA}],
    )
    served.upstream.streams(*p.chat_stream(p.chat_call("c1", "tool_search", {"path": "x"}))).says("Found.")
    [call] = streamed(served, "Go.", tools)["output"]
    assert (call["type"], call["arguments"]) == ("tool_search_call", {"path": "x"})
    streamed(
        served, [user("Go."), call, {"type": "tool_search_output", "call_id": "c1", "tools": [READ]}], tools
    )
    assert [tool["function"]["name"] for tool in sent(served, "chat")["tools"]] == ["tool_search", "read"]


def test_reasoning_that_the_upstream_refuses_is_left_out(serve):
    served = start(serve, "anthropic")
    thinks_and_calls(served.upstream, "anthropic", "read", {}).refuses(
        400, "Invalid `signature` in `thinking`"
    )
    says(served.upstream, "anthropic", "Done.")
    output = streamed(served, "Go.")["output"]
    assert streamed(served, [user("Go."), *output, result()])["status"] == "completed"
    assert ["c2ln" in str(body) for body in served.upstream.bodies] == [False, True, False]


@pytest.mark.parametrize("upstream", ["chat", "responses"])
def test_a_stream_that_breaks_fails_the_response(serve, upstream):
    served = start(serve, upstream)
    events = p.chat_stream("half") if upstream == "chat" else p.responses_stream(p.message_item("half"))
    served.upstream.streams(*events[:-2])
    assert (streamed(served, "Go.")["status"], served.receipts()[0].status) == ("failed", 502)


def test_a_call_that_was_cut_short_is_not_handed_over(serve):
    served = start(serve, "chat")
    served.upstream.streams(*p.chat_stream(p.chat_call("c1", "read", {}), stop="length"))
    response = streamed(served, "Go.")
    assert (response["output"], response["incomplete_details"]) == ([], {"reason": "max_output_tokens"})


def test_old_output_is_compacted(serve):
    served, items = start(serve, "responses"), [user("Go.")]
    says(served.upstream, "responses", "Done.")
    for step in range(8):
        items += [p.call_item(f"c{step}", "read", {}), result(output_of(step)) | {"call_id": f"c{step}"}]
    streamed(served, items)
    outputs = [item["output"] for item in sent(served, "responses")["input"] if "output" in item]
    assert "genesis log" in outputs[0] and outputs[-1] == output_of(7)


def test_what_cannot_be_translated_is_a_clear_refusal(serve):
    served = start(serve, "chat")
    for body in (
        {"input": "Go.", "previous_response_id": "resp_1"},
        {"input": 3},
        {"messages": []},
        {"input": [{"type": "function_call"}]},
        {"input": [{"type": "item_reference", "id": "a"}]},
        {"input": "Go.", "tools": [3]},
        {"input": "Go.", "text": {"format": "json"}},
        {"input": "Go.", "tools": [{"type": "local_shell"}]},
    ):
        assert served.post("/v1/responses", json=body).status_code == 400
    assert not served.upstream.bodies


def test_the_other_protocols_reach_a_model_that_takes_tools_only_through_responses(serve, caller):
    served = start(serve, "responses", thinks=True)
    thinks_and_calls(served.upstream, "responses", "read", {"path": "x"})
    heard = served.ask(caller, [user("Go."), *caller.exchange({"old": "text"})], True, tools=caller.tools)
    assert (heard.text, heard.calls, heard.tokens) == ("Looking.", [("c1", "read", {"path": "x"})], (9, 500))
    assert sent(served, "responses")["input"][-1] == result("text") | {"call_id": "old"}


PATCH = "*** Begin Patch\n*** Add File: made.txt\n+by codex\n*** End Patch\n"
COMMAND = {"cmd": "echo by codex > made.txt"}


@pytest.mark.long
@pytest.mark.parametrize(
    ("upstream", "known_as", "tool", "arguments"),
    [
        *((upstream, "ours", "exec_command", COMMAND) for upstream in UPSTREAMS),
        ("chat", "gpt-5.5", "apply_patch", {"input": PATCH}),
        ("anthropic", None, "exec", {"input": f"await tools.exec_command({json.dumps(COMMAND)})"}),
    ],
)
def test_codex_edits_a_file_through_the_gateway(serve, tmp_path, upstream, known_as, tool, arguments):
    """Codex offers other tools for each name of a model."""
    if not (codex := shutil.which("codex")):
        pytest.skip("needs codex")
    served, work = start(serve, upstream), tmp_path / "work"
    work.mkdir()
    says(thinks_and_calls(served.upstream, upstream, tool, arguments), upstream, "All done.")
    provider = f'model_providers.genesis={{name="Genesis",base_url="{served.url}/v1",env_key="GENESIS_KEY"}}'
    options = ["-c", 'model_provider="genesis"', "-c", provider, *(["-m", known_as] if known_as else [])]
    folders = [str(Path(shutil.which("node") or codex).parent), os.defpath]
    ended = subprocess.run(
        [codex, "exec", "--skip-git-repo-check", "--sandbox", "workspace-write", *options, "Make the file."],
        cwd=work,
        env={"HOME": str(tmp_path), "PATH": os.pathsep.join(folders), "GENESIS_KEY": served.token},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert (ended.returncode, ended.stdout.strip()) == (0, "All done."), ended.stderr
    assert (work / "made.txt").exists(), ended.stderr
    assert "c2ln" in str(served.upstream.bodies[1] if upstream == "responses" else sent(served, upstream))
    assert [receipt.status for receipt in served.receipts()] == [200, 200]
