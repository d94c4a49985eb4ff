import shutil
from threading import Event, Thread

import pytest

from genesis_cluster.base.integrity import LOCKED, MANIFEST, ROOT, Manifest, lock
from genesis_cluster.node.main import stop_if_changed
from genesis_cluster.v1.goal_pb2 import Status
from tests.instance import FIX, shapes, write

JUDGE = "genesis_cluster/core/evaluation/verdict.py"
POLICY = "genesis_cluster/faculties/trust/policy.py"
PROMPTS = "genesis_cluster/core/proposers/rewrite/prompts.py"


@pytest.fixture
def site(tmp_path):
    others = [f"{name}__init__.py" if name.endswith("/") else name for name in LOCKED]
    site = write(tmp_path / "site", dict.fromkeys([JUDGE, POLICY, PROMPTS, *others], "pass\n"))
    assert lock(site) == []
    return site


def test_changed_missing_and_added_files_are_named_until_they_are_locked_again(site):
    added = "genesis_cluster/core/sandbox/probe/extra.pth"
    litter = ["genesis_cluster/base/__pycache__/trust.pyc", "genesis_cluster/base/.trust.py.swp"]
    write(site, dict.fromkeys([PROMPTS, *litter], "fail\n"))
    assert Manifest(site).changed() == []
    write(site, {JUDGE: "fail\n", added: ""})
    (site / POLICY).unlink()
    (site / "genesis_cluster/faculties/trust/policy").symlink_to(site)
    changed = [JUDGE, added, "genesis_cluster/faculties/trust/policy", POLICY]
    assert Manifest(site).changed() == changed
    assert lock(site) == changed
    assert Manifest(site).changed() == []


def test_a_locked_path_that_is_missing_is_an_error_with_or_without_a_manifest(site):
    shutil.rmtree(site / "genesis_cluster/core/sandbox")
    with pytest.raises(SystemExit, match="core/sandbox/"):
        lock(site)
    (site / MANIFEST).unlink()
    write(site, {"pyproject.toml": "", "hatch_build.py": ""})
    assert "core/sandbox/" in Manifest(site).objection()


def test_only_a_checkout_may_run_without_a_manifest(site):
    (site / MANIFEST).unlink()
    assert "pip install" in Manifest(site).objection()
    write(site, {"pyproject.toml": "", "hatch_build.py": ""})
    assert (Manifest(site).changed(), Manifest(site).objection()) == ([MANIFEST], "")
    (site / MANIFEST).write_bytes(b"\xff damaged")
    assert MANIFEST in Manifest(site).objection()
    assert "make install" in Manifest(site).objection()


def test_a_running_node_stops_although_the_manifest_was_rewritten_too(site):
    stopping = Event()
    watch = Thread(target=stop_if_changed, args=(Manifest(site), 0.01, stopping), daemon=True)
    write(site, {JUDGE: "fail\n"})
    lock(site)
    watch.start()
    assert stopping.wait(60)


def test_a_changed_installation_issues_no_verdict(in_process, site, tmp_path):
    in_process.services.evaluator._manifest = Manifest(site)
    write(site, {JUDGE: "fail\n"})
    goal = in_process.until(in_process.submit(shapes(tmp_path / "repo"), patch=FIX.encode()))
    assert goal.status != Status.STATUS_VERIFIED
    assert goal.fault.code == "not_intact"
    assert JUDGE in goal.fault.message


def test_the_command_names_an_edit_and_no_node_starts(own_genesis, tmp_path):
    site = tmp_path / "site"
    shutil.copytree(ROOT / "genesis_cluster", site / "genesis_cluster")
    lock(site)
    installed = {"PYTHONPATH": str(site)}
    assert own_genesis.json("self", "check", **installed) == {"intact": True, "changed": []}
    with (site / JUDGE).open("a") as judge:
        judge.write("# edited\n")
    assert own_genesis.json("self", "check", code=1, **installed) == {"intact": False, "changed": [JUDGE]}
    error = own_genesis.json("up", code=3, **installed)["error"]
    assert error["code"] == "not_intact"
    assert JUDGE in error["message"]
    (site / "genesis_cluster/base/secrets/privacy.py").unlink()
    assert "privacy.py" in own_genesis.json("up", code=3, **installed)["error"]["message"]
    assert not own_genesis.home.joinpath("node.json").exists()
