"""A real `ray up`, over SSH, onto a head and two workers that cannot see the client's disk."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.deployment.hosts import ROOT, Network
from tests.deployment.projects import with_its_own_virtualenv
from tests.instance import Instance, eventually

pytestmark = [pytest.mark.deployment, pytest.mark.timeout(900)]


@pytest.fixture
def network(tmp_path):
    network = Network(tmp_path / "net")
    yield network
    network.close()


def start_sshd(host, public_key):
    (host.folder / "authorized").write_text(public_key)
    options = [
        "UsePAM=no",
        "StrictModes=no",
        "PasswordAuthentication=no",
        f"AuthorizedKeysFile={host.folder}/authorized",
    ]
    host.run("ssh-keygen -q -t ed25519 -N '' -f host_key")
    host.run(f"/usr/sbin/sshd -f /dev/null -h ~/host_key {' '.join(f'-o {option}' for option in options)}")


def test_ray_up_gives_a_cluster_that_solves_a_goal_on_a_worker(network):
    head, *workers = map(network.add, ("head", "worker1", "worker2"))
    key = network.client / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for host in network.hosts:
        start_sshd(host, key.with_suffix(".pub").read_text())

    config = yaml.safe_load((ROOT / "deploy/own-machines.yaml").read_text())
    config["provider"] |= {"head_ip": head.address, "worker_ips": [worker.address for worker in workers]}
    config["auth"] = {"ssh_user": "root", "ssh_private_key": str(key)}
    # There is nothing to download from here, so each host has a link to this environment instead.
    config["setup_commands"] = [each for each in config["setup_commands"] if "install.sh" not in each]
    config["head_setup_commands"] = []
    (network.client / "cluster.yaml").write_text(yaml.safe_dump(config))
    variables = {
        "HOME": str(network.client),
        "RAY_TMPDIR": str(network.client),
        "RAY_UP_enable_autoscaler_v2": "0",
    }
    command = [
        Path(sys.executable).with_name("ray"),
        "up",
        "-y",
        "--no-config-cache",
        "--disable-usage-stats",
    ]
    subprocess.run(
        [*command, network.client / "cluster.yaml"], cwd=ROOT, env=os.environ | variables, check=True
    )
    eventually(lambda: "3 local.cluster.node" in head.run("ray status", check=False), 300)

    home = head.home / ".local/share/genesis"
    remote = {"GENESIS_NODE": f"{head.address}:7443", "GENESIS_CERT": str(home / "tls.crt")}
    remote["GENESIS_TOKEN"] = (home / "token").read_text()
    client, repo = Instance(network.client / "home"), with_its_own_virtualenv(network.client / "shapes")
    assert "No such file" in workers[0].run(f"ls {repo}", check=False)
    result = client.json("solve", "--repo", repo, "--apply", **remote)
    assert result["status"] == "verified"
    assert "width * height" in (repo / "src/shapes/__init__.py").read_text()

    hosts = {(actor["kind"], actor["host"]) for actor in client.json("status", **remote)["actors"]}
    assert {host for kind, host in hosts if kind not in ("sandbox", "evaluator")} == {head.address}
    assert {kind for kind, host in hosts if host != head.address} == {"sandbox", "evaluator"}
    assert ("sandbox", head.address) not in hosts
    assert any(
        list(worker.home.glob(".cache/genesis/worker/trees/*/files/site/units.py")) for worker in workers
    )
