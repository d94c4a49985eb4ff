"""How vLLM's CPU build is recognised, chosen and started."""

import os
import shlex
import signal
import sys
from contextlib import ExitStack
from itertools import pairwise

import pytest

from genesis_cluster.config import NodeSettings, Settings
from genesis_cluster.core.models import choice
from genesis_cluster.core.models.engine import MOST_CONTEXT
from genesis_cluster.core.models.hosting import host_model
from genesis_cluster.core.models.vllm import cpu, server
from genesis_cluster.core.models.vllm.installation import has_gpu_build, is_cpu_build
from genesis_cluster.core.planning import schedule
from genesis_cluster.v1.goal_pb2 import GoalSpec
from genesis_cluster.v1.model_pb2 import ModelEndpoint
from genesis_cluster.v1.node_pb2 import PrepareModelRequest
from tests.instance import eventually
from tests.models.vllm_builds import environment

CPU, GPU = "0.35.0+cpu", "0.35.0"
ANSWERING = """
import http.server, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"data": [{"id": "a/b", "max_model_len": 32768}]}')
http.server.HTTPServer(("127.0.0.1", int(sys.argv[sys.argv.index("--port") + 1])), Handler).serve_forever()
"""


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr(server, "POLL_SECONDS", 0.02)
    with ExitStack() as ending:

        def start(named):
            started = server.Server("a/b", NodeSettings(vllm=named), "127.0.0.1")
            ending.callback(started.stop)
            eventually(lambda: started.standing() != server.Standing())
            return started.standing()

        yield start


@pytest.mark.parametrize(("version", "on_cpu"), [(CPU, True), ("0.36.dev3+g1a2b.cpu", True), (GPU, False)])
def test_a_build_is_known_by_its_version_however_it_is_named(tmp_path, version, on_cpu):
    folder = environment(tmp_path / "cpu", version)
    (tmp_path / "link").symlink_to(f"{folder}/bin/vllm")
    for named in (folder, f"{folder}/bin/vllm", str(tmp_path / "link")):
        assert (is_cpu_build(named), has_gpu_build(named)) == (on_cpu, not on_cpu)
    assert not is_cpu_build(str(tmp_path)) and not has_gpu_build(str(tmp_path))


@pytest.mark.parametrize(
    ("version", "model", "chosen"),
    [(CPU, None, "embedded"), (CPU, "vllm", "vllm"), (CPU, "vllm:a/b", "vllm:a/b"), (GPU, None, "vllm")],
)
def test_a_cpu_build_is_used_only_when_asked_for(tmp_path, monkeypatch, dead_url, version, model, chosen):
    monkeypatch.setattr(choice, "embedded_endpoint", lambda *_: ModelEndpoint(name="embedded"))
    settings = Settings(vllm=environment(tmp_path, version), **({"model": model} if model else {}))
    host = choice.Host(lambda name, only_on_gpu: ModelEndpoint(name=name), lambda: False)
    assert choice.choose_models(settings, {"OLLAMA_HOST": dead_url}, print, host).endpoints[0].name == chosen


@pytest.mark.parametrize(
    ("version", "model", "chosen"), [(CPU, None, "embedded"), (CPU, "vllm", "small"), (GPU, None, "large")]
)
def test_a_node_elsewhere_chooses_by_its_own_build(tmp_path, monkeypatch, dead_url, version, model, chosen):
    monkeypatch.setattr(choice, "embedded_endpoint", lambda *_: ModelEndpoint(name="embedded"))
    node = NodeSettings(vllm=environment(tmp_path, version), vllm_model="large", vllm_cpu_model="small")

    def prepare(name, only_on_gpu):
        request = PrepareModelRequest(model=name, only_on_gpu=only_on_gpu)
        return host_model(request, node, lambda: "", lambda _: 4096)

    settings, host = Settings(**({"model": model} if model else {})), choice.Host(prepare, lambda: True)
    [endpoint] = choice.choose_models(settings, {"OLLAMA_HOST": dead_url}, pytest.fail, host).endpoints
    assert (endpoint.name, endpoint.on_cpu) == (chosen, chosen == "small")


def test_a_goal_treats_a_cpu_build_as_it_does_the_embedded_model():
    def lanes(**endpoint):
        return schedule.first_lanes(GoalSpec(models={"endpoints": [endpoint]}, budget={"max_seconds": 600}))

    embedded = lanes(provider="PROVIDER_EMBEDDED")
    assert lanes(provider="PROVIDER_VLLM", on_cpu=True) == embedded != lanes(provider="PROVIDER_VLLM")


@pytest.mark.parametrize(
    ("flags", "gigabytes", "dtype", "cache"),
    [("avx2 f16c", 6, "float32", 1), ("avx2 avx512bw", 64, "bfloat16", 4), ("asimd bf16", 12, "bfloat16", 2)],
)
def test_the_type_and_the_cache_suit_the_machine(tmp_path, monkeypatch, flags, gigabytes, dtype, cache):
    (tmp_path / "cpuinfo").write_text(f"flags\t: {flags}\n")
    monkeypatch.setattr(cpu, "CPUINFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(cpu, "usable_memory", lambda: gigabytes << 30)
    words = dict(pairwise(server.arguments_for("a/b", NodeSettings(vllm_gpus=2), "h", 1, on_cpu=True)))
    assert (words["--dtype"], int(words["--kv-cache-memory-bytes"])) == (dtype, cache << 30)
    assert words["--middleware"] == server.KEY_CHECK and "--tensor-parallel-size" not in words


def test_an_error_that_it_outlived_is_not_blamed_for_its_end(tmp_path, serve, caplog):
    script = f"echo $$ > {tmp_path}/pid; echo 'ERROR 01-01 [parser.py:1] ValueError: a bad request'\n"
    serve(environment(tmp_path, CPU, f'{script}exec {sys.executable} -Sc {shlex.quote(ANSWERING)} "$@"'))
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
    eventually(lambda: "stopped serving" in caplog.text)
    assert "a bad request" not in caplog.text


def test_the_users_arguments_come_last_and_so_win():
    settings = NodeSettings(vllm_arguments=["--dtype", "float16"])
    assert dict(pairwise(server.arguments_for("a/b", settings, "h", 1, on_cpu=True)))["--dtype"] == "float16"


@pytest.mark.parametrize(("version", "context", "bind"), [(CPU, MOST_CONTEXT, "nobind"), (GPU, 32768, "")])
def test_only_a_cpu_build_gets_unbound_threads_and_a_shorter_context(tmp_path, serve, version, context, bind):
    script = f'printf %s "$VLLM_CPU_OMP_THREADS_BIND" > {tmp_path}/bind\n'
    script += f'exec {sys.executable} -Sc {shlex.quote(ANSWERING)} "$@"'
    assert serve(environment(tmp_path, version, script)).context_tokens == context
    assert (tmp_path / "bind").read_text() == bind


@pytest.mark.parametrize(
    "output",
    [
        "RuntimeError: the cause",
        "(Worker pid=7) ERROR 01-01 09:00:00 [executor.py:9] RuntimeError: the cause\n"
        "(EngineCore pid=6) ERROR 01-01 09:00:01 [core.py:8] RuntimeError: a worker failed\n"
        "RuntimeError: Engine core initialization failed.",
    ],
)
def test_a_build_that_cannot_start_is_given_up_with_the_cause(tmp_path, serve, output):
    script = f"echo 'ModuleNotFoundError: an optional one'; echo '{output}'; echo done; exit 1"
    problem = serve(environment(tmp_path, CPU, script)).problem
    assert problem.splitlines()[0] == "vLLM could not serve a/b: RuntimeError: the cause"
