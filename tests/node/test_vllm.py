"""Supervision and routing, with Ray's logical GPUs and a stand-in for vLLM that serves a real model."""

import json
import os
import re
import shlex
import signal
import sys
from pathlib import Path

import httpx2
import psutil
import pytest

from genesis_cluster.core.models.spec import HubModel
from genesis_cluster.core.models.weights import cached_weights
from tests.instance import PYTEST, eventually, need, shapes, write
from tests.models.vllm_builds import environment

STAND_IN = Path(__file__).parents[1] / "models/vllm_stand_in.py"
TASK = """
budget: {candidates: 1, tokens: 130}
tasks: [{id: a, version: 1, goal: Return the number., development: [{input: 1, output: 1}]}]
"""


def alive(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def tokens_read_by(server):
    headers = {"authorization": f"Bearer {server['key']}"}
    text = httpx2.get(f"http://127.0.0.1:{server['port']}/metrics", headers=headers, trust_env=False).text
    return float(re.search(r"(?m)^llamacpp:prompt_tokens_total (\S+)", text)[1])


def test_without_vllm_asking_for_it_is_exit_3_and_starts_no_node(own_genesis, tmp_path):
    options = ("--repo", shapes(tmp_path / "r"), "--model", "vllm:a/b")
    refusal = own_genesis.json("solve", *options, code=3, GENESIS_VLLM=str(tmp_path / "none"))
    assert "install-vllm" in refusal["error"]["message"]
    assert not own_genesis.json("status")["running"]


@pytest.mark.long
def test_replicas_get_their_own_gpus_share_the_load_and_are_restarted_and_freed(own_genesis, tmp_path):
    need(weights := cached_weights(HubModel("HuggingFaceTB/SmolLM2-135M-Instruct")), "SmolLM2-135M-Instruct")
    genesis, record = own_genesis, tmp_path / "record"
    words = ["env", f"WEIGHTS={weights}", f"RECORD={record}", sys.executable, str(STAND_IN)]
    write(tmp_path, {"vllm": f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n', "task.yaml": TASK, "record": ""})
    (tmp_path / "vllm").chmod(0o755)
    write(
        genesis.home,
        {"config.toml": f'vllm = "{tmp_path}/vllm"\ngpus = 4\nvllm_gpus = 2\nvllm_replicas = 2\n'},
    )

    def servers(count):
        eventually(lambda: len(record.read_text().splitlines()) == count)
        return list(map(json.loads, record.read_text().splitlines()))

    def ask(trials):
        options = ("--strategy", "single", "--trials", trials, "--json")
        return json.loads(
            genesis.run("experiment", "run", tmp_path / "task.yaml", *options, GENESIS_MODEL="").stdout
        )

    options = ("--repo", shapes(tmp_path / "r"), "--test", PYTEST, "--model", "vllm:too/large")
    assert "CUDA out of memory" in genesis.json("solve", *options, code=3)["error"]["message"]

    # No model is named, so it is the default. It can start only because the failed one's GPUs were freed.
    assert ask(1)["model"] == "Qwen/Qwen3-8B"
    first, second = servers(2)
    assert sorted(f"{first['gpus']},{second['gpus']}".split(",")) == ["0", "1", "2", "3"]
    assert (
        first["tensor_parallel_size"] == "2"
        and first["enable_prefix_caching"]
        and first["enable_auto_tool_choice"]
    )
    eventually(
        lambda: all(trial["usage"]["model_tokens"] for trial in ask(2)["trials"]) and tokens_read_by(second)
    )
    assert tokens_read_by(first)

    os.kill(first["pid"], signal.SIGKILL)
    os.kill(psutil.Process(second["pid"]).parents()[2].pid, signal.SIGKILL)
    assert ask(1)["trials"][0]["usage"]["model_tokens"]
    every = servers(4)
    assert not any(alive(server[part]) for server in every[:2] for part in ("pid", "engine"))
    genesis.run("down")
    eventually(lambda: not any(alive(server[part]) for server in every for part in ("pid", "engine")), 10)


@pytest.mark.long
def test_a_cpu_build_needs_no_gpu_and_runs_once(own_genesis, tmp_path):
    need(weights := cached_weights(HubModel("HuggingFaceTB/SmolLM2-135M-Instruct")), "SmolLM2-135M-Instruct")
    genesis, record = own_genesis, tmp_path / "record"
    words = ["env", f"WEIGHTS={weights}", f"RECORD={record}", sys.executable, str(STAND_IN)]
    folder = environment(tmp_path / "build", "0.35.0+cpu", f'exec {shlex.join(words)} "$@"')
    write(genesis.home, {"config.toml": f'vllm = "{folder}"\ngpus = 0\nvllm_replicas = 2\n'})
    write(tmp_path, {"task.yaml": TASK})
    assert "a CPU build" in genesis.run("doctor", cwd=tmp_path, GENESIS_MODEL="vllm").stdout

    # So small a model may fail the task.
    options = ("--strategy", "single", "--trials", 1, "--json")
    ended = genesis.run("experiment", "run", tmp_path / "task.yaml", *options, GENESIS_MODEL="vllm:a/b")
    report = json.loads(ended.stdout)
    assert report["model"] == "a/b" and report["trials"][0]["usage"]["model_tokens"]
    [server] = map(json.loads, record.read_text().splitlines())
    assert (server["gpus"], server["binding"], server["enforce_eager"]) == ("", "nobind", True)
    genesis.run("down")
    eventually(lambda: not alive(server["pid"]) and not alive(server["engine"]), 10)
