"""Against vLLM itself. REAL_VLLM names its environment, and the model must be in the hub's cache."""

import json
import os
from pathlib import Path

import httpx2
import openai
import psutil
import pytest
from huggingface_hub import try_to_load_from_cache

from tests.instance import BEYOND_SEARCH, PYTEST, eventually, write

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
UNIT = {"type": "object", "properties": {"unit": {"enum": ["celsius", "fahrenheit"]}}, "required": ["unit"]}
# Without `strict`, vLLM forces the name alone.
TOOL = {
    "type": "function",
    "function": {"name": "weather", "strict": True, "parameters": UNIT | {"additionalProperties": False}},
}
HTTP = httpx2.Client(trust_env=False, timeout=600)

pytestmark = [
    pytest.mark.long,
    pytest.mark.timeout(3600),
    pytest.mark.skipif(not os.environ.get("REAL_VLLM"), reason="needs REAL_VLLM"),
]


def processes_of(genesis):
    """The shell that watches vLLM comes first."""
    [pid] = (
        each["pid"] for each in genesis.json("status")["actors"] if each["name"].startswith("model-vllm")
    )
    return psutil.Process(pid).children(recursive=True)


def listeners(processes):
    found = ((each, link) for each in processes for link in each.net_connections())
    return [(each, link.laddr) for each, link in found if link.status == psutil.CONN_LISTEN]


def gone(processes):
    return not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in processes)


def test_vllm_serves_a_goal_and_a_tool_call_behind_its_key_and_is_restarted(own_genesis, tmp_path):
    if not isinstance(weights := try_to_load_from_cache(MODEL, "model.safetensors"), str):
        pytest.skip(f"needs `hf download {MODEL}`")
    genesis, model = own_genesis, f"vllm:{Path(weights).parent}"
    write(genesis.home, {"config.toml": f'vllm = "{os.environ["REAL_VLLM"]}"\nvllm_tool_parser = "hermes"\n'})

    # So small a model may well not mend it.
    options = ("--repo", write(tmp_path / "r", BEYOND_SEARCH), "--test", PYTEST, "--model", model)
    ended = genesis.run("solve", *options, "--max-tokens", 1200, "--max-seconds", 600, "--json")
    assert ended.returncode in (0, 1), ended.stdout + ended.stderr
    assert json.loads(ended.stdout)["usage"]["model_tokens"]

    url = genesis.json("gateway", "--model", model, "--shadow", cwd=tmp_path)["url"]
    token = genesis.run("token").stdout.strip()
    chat = openai.OpenAI(base_url=f"{url}/v1", api_key=token, http_client=HTTP).chat.completions

    def ask(text, **options):
        messages = [{"role": "user", "content": text}]
        return chat.create(model="any", messages=messages, temperature=0, max_tokens=90, **options).choices[0]

    forced = {"type": "function", "function": {"name": "weather"}}
    [call] = ask("How warm is it, in celsius?", tools=[TOOL], tool_choice=forced).message.tool_calls
    assert call.function.name == "weather"
    assert json.loads(call.function.arguments)["unit"] in UNIT["properties"]["unit"]["enum"]

    processes = processes_of(genesis)
    assert {address.ip for _, address in listeners(processes)} == {"127.0.0.1"}
    words, key = processes[0].cmdline(), processes[0].environ()["VLLM_API_KEY"]
    port = int(words[words.index("--port") + 1])
    body = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}
    for route in ("/v1/chat/completions", "/invocations", "/tokenize"):
        offers = [{}, {"authorization": "Bearer other"}, {"authorization": f"Bearer {key}"}]
        answers = [HTTP.post(f"http://127.0.0.1:{port}{route}", json=body, headers=each) for each in offers]
        assert [answer.status_code for answer in answers] == [401, 401, 200], route

    next(each for each, address in listeners(processes) if address.port == port).kill()
    eventually(lambda: gone(processes))
    assert "Paris" in ask("What is the capital of France?").message.content
    processes = processes_of(genesis)
    genesis.run("down")
    eventually(lambda: gone(processes))
