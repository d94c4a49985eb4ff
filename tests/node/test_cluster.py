"""A node that joins a Ray of one machine, and a client that reaches it with TLS."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from genesis_cluster.node.runtime import make_runtime, node_environment, remove_runtime
from tests.deployment.projects import with_its_own_virtualenv
from tests.instance import Instance, eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    runtime = make_runtime()
    variables = node_environment(runtime)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--head --block --port={port} --num-cpus=2 --include-dashboard=false --temp-dir={runtime}"
    options += f" --object-store-memory={200 << 20} --min-worker-port=0 --max-worker-port=0"
    command = [Path(sys.executable).with_name("ray"), "start", *options.split()]
    ray = subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL)
    node = Instance(tmp_path_factory.mktemp("node"))
    try:
        eventually((runtime / "ray_current_cluster").exists)
        settings = {"GENESIS_WORKERS": "1", "GENESIS_SPARE_SECONDS": "3", "GENESIS_TOKEN": "chosen"}
        status = node.json(
            "up", "--address", f"127.0.0.1:{port}", "--listen", "127.0.0.1:0", **variables | settings
        )
        remote = {"GENESIS_NODE": status["tls_address"], "GENESIS_CERT": str(node.home / "tls.crt")}
        yield Instance(tmp_path_factory.mktemp("client")), remote | {"GENESIS_TOKEN": "chosen"}
    finally:
        node.run("down")
        for process in (*psutil.Process(ray.pid).children(recursive=True), ray):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        ray.wait()
        remove_runtime(runtime)


@pytest.mark.parametrize(("sandbox", "test"), [("auto", ()), ("landlock", ("--test", ".venv/bin/pytest"))])
@pytest.mark.long
def test_a_goal_needs_nothing_of_the_clients_disk_and_the_pool_follows_the_queue(
    cluster, tmp_path, sandbox, test
):
    client, remote = cluster

    def workers():
        return sum(actor["kind"] == "sandbox" for actor in client.json("status", **remote)["actors"])

    repo = with_its_own_virtualenv(tmp_path / "shapes")
    goal = client.json("solve", "--repo", repo, *test, "--detach", GENESIS_SANDBOX=sandbox, **remote)
    for folder in (repo, tmp_path / "store"):
        os.rename(folder, f"{folder}-away")
    eventually(lambda: workers() == 2)
    result = client.json("watch", goal["id"], **remote)
    assert (result["status"], str(tmp_path) in result["evidence"]["test_command"]) == ("verified", False)
    eventually(lambda: workers() == 1)
    assert [actor["kind"] for actor in client.json("status", **remote)["actors"]].count("evaluator") == 1
    assert not (client.home / "node.json").exists()


@pytest.mark.parametrize(
    ("change", "code", "error"),
    [
        ({"GENESIS_TOKEN": "wrong"}, 2, "bad_token"),
        ({"GENESIS_TOKEN": ""}, 2, "bad_setting"),
        ({"GENESIS_CERT": ""}, 3, "node_untrusted"),
        ({"GENESIS_CERT": __file__}, 2, "bad_setting"),
        ({"GENESIS_NODE": "no port"}, 2, "bad_setting"),
    ],
)
@pytest.mark.long
def test_a_remote_node_needs_its_token_and_a_certificate_that_is_trusted(cluster, change, code, error):
    client, remote = cluster
    assert client.json("memory", "status", code=code, **remote | change)["error"]["code"] == error


@pytest.mark.long
def test_a_client_cannot_stop_a_remote_node_by_habit_or_get_vllm_without_a_gpu(cluster, tmp_path):
    client, remote = cluster
    assert client.json("down", code=2, **remote)["error"]["code"] == "remote_node"
    refusal = client.json(
        "solve", "--repo", tmp_path, "--test", "true", "--model", "vllm:a/b", code=3, **remote
    )
    assert "GPU" in refusal["error"]["message"] or "not installed" in refusal["error"]["message"]


@pytest.mark.long
def test_a_served_node_survives_a_mistyped_port_and_keeps_its_place_after_a_crash(own_genesis):
    first = own_genesis.json("up", "--listen", "127.0.0.1:0")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refusal = own_genesis.json("up", "--listen", f"127.0.0.1:{taken.getsockname()[1]}", code=3)
    assert (refusal["error"]["code"], own_genesis.json("status")["pid"]) == ("port_taken", first["pid"])
    os.kill(first["pid"], signal.SIGKILL)
    eventually(lambda: not psutil.pid_exists(first["pid"]))
    assert own_genesis.json("up")["tls_address"]
    assert (
        own_genesis.json("down", code=2, GENESIS_NODE="https://elsewhere")["error"]["code"] == "bad_setting"
    )
