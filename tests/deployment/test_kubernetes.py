"""The manifests, on a real API server with no kubelet and no KubeRay operator. No pod runs."""

import os
import shutil
import subprocess

import pytest
import yaml

from tests.deployment.hosts import ROOT
from tests.instance import eventually

pytestmark = pytest.mark.deployment


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kube")
    (folder / "tokens").write_text("secret,admin,admin,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", folder / "key"], check=True, capture_output=True)
    options = f"""
        --etcd-servers=http://127.0.0.1:2379 --cert-dir={folder} --token-auth-file={folder}/tokens
        --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
        --service-account-key-file={folder}/key --service-account-signing-key-file={folder}/key
        --service-account-issuer=test --service-cluster-ip-range=10.96.0.0/24
    """
    commands = (["etcd", "--data-dir", folder / "etcd"], ["kube-apiserver", *options.split()])
    servers = [
        subprocess.Popen(command, stderr=(folder / command[0]).with_suffix(".log").open("w"))
        for command in commands
    ]

    def kubectl(*arguments, text=None):
        access = [
            "--server=https://127.0.0.1:6443",
            "--token=secret",
            f"--certificate-authority={folder}/apiserver.crt",
        ]
        command = ["kubectl", *access, f"--cache-dir={folder}/cache", *arguments]
        return subprocess.run(command, input=text, capture_output=True, text=True)

    try:
        eventually(lambda: kubectl("get", "--raw=/readyz").returncode == 0)
        for step in (
            ("create", "-f", os.environ["RAYCLUSTER_CRD"]),
            ("create", "-f", str(ROOT / "k8s/base/namespace.yaml")),
            ("create", "serviceaccount", "default", "-n", "genesis"),
        ):
            assert (ended := kubectl(*step)).returncode == 0, ended.stderr
        eventually(lambda: kubectl("get", "rayclusters").returncode == 0)
        yield kubectl
    finally:
        for server in servers:
            server.kill()
            server.wait()


def built(overlay, tmp_path):
    shutil.copytree(ROOT / "k8s", tmp_path / "k8s")
    (tmp_path / "k8s/base/secrets.env").write_text("genesis_token=a\nauth_token=b\n")
    return subprocess.run(
        ["kustomize", "build", tmp_path / "k8s" / overlay], check=True, capture_output=True, text=True
    ).stdout


def dry_run(kubectl, text):
    return kubectl(
        "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-", text=text
    )


@pytest.mark.parametrize(("overlay", "groups"), [("cpu", 2), ("gpu", 3)])
def test_the_server_accepts_an_overlay_and_its_pods_as_restricted(kubectl, tmp_path, overlay, groups):
    text = built(overlay, tmp_path)
    assert (ended := dry_run(kubectl, text)).returncode == 0, ended.stderr
    [spec] = [each["spec"] for each in yaml.safe_load_all(text) if each["kind"] == "RayCluster"]
    templates = [group["template"] for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"])]
    assert len(templates) == groups
    for template in templates:
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "p", "namespace": "genesis"},
            "spec": template["spec"],
        }
        assert (ended := dry_run(kubectl, yaml.safe_dump(pod))).returncode == 0, ended.stderr
    del pod["spec"]["securityContext"]
    assert "violates PodSecurity" in dry_run(kubectl, yaml.safe_dump(pod)).stderr


def test_the_server_would_notice_a_misspelt_field(kubectl, tmp_path):
    text = built("cpu", tmp_path).replace("maxReplicas", "mostReplicas")
    assert "unknown field" in dry_run(kubectl, text).stderr
