"""What was under way in a released home goes on."""

import os
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.compatibility.editor import capsule, run_hook
from tests.compatibility.past import AT_REST, IN_USE, SYSTEM_PYTHON, answers_of, unpack
from tests.instance import BUGGY, NO_PLUGINS, Instance, eventually, need, write
from tests.stand_in import StandIn

pytestmark = pytest.mark.long


@dataclass
class Resumed:
    genesis: Instance
    folder: Path
    goals: list
    webhook: StandIn

    def ended(self):
        return sorted(notice["id"] for notice in self.webhook.bodies if notice["event"] == "goal_ended")


@pytest.fixture(scope="module", params=IN_USE, ids=lambda release: release.name)
def resumed(request, tmp_path_factory):
    folder, webhook = tmp_path_factory.mktemp("sample"), StandIn().answers(200, {})
    threading.Thread(target=webhook.serve_forever, args=(0.01,), daemon=True).start()
    unpack(request.param, folder)
    (folder / "backups").mkdir()
    genesis = Instance(folder / "home")
    try:
        genesis.json("up", WEBHOOK_URL=webhook.url, **AT_REST)
        yield Resumed(genesis, folder, answers_of(request.param)["goals"]["goals"], webhook)
    finally:
        genesis.run("down")
        webhook.shutdown()
        webhook.server_close()


def test_the_unfinished_goal_finishes_and_the_channels_tell_only_what_is_new(resumed):
    need(SYSTEM_PYTHON.exists(), SYSTEM_PYTHON)
    verdict, unfinished, *_ = resumed.goals
    assert unfinished["state"] == "waiting"
    result = resumed.genesis.json("watch", unfinished["id"], OPENAI_API_KEY="x")
    assert result["status"] == "verified" and "crates.py" in result["patch"]
    assert resumed.genesis.events(unfinished["id"]).count("surveyed") == 1
    eventually(lambda: unfinished["id"] in resumed.ended())
    earlier = {goal["id"] for goal in resumed.goals}
    assert [each for each in resumed.ended() if each in earlier] == sorted([verdict["id"], unfinished["id"]])


def test_memory_hears_of_the_verdict_that_was_given_without_a_node(resumed):
    verdict = resumed.goals[0]
    assert verdict["change"] and verdict["evidence"]["strength"]
    eventually(lambda: verdict["id"] in resumed.genesis.run("memory", "export", "--project", "depot").stdout)
    assert "test_one_more" in resumed.genesis.run("log", verdict["evidence"]["log"], "--grep", "test_").stdout


def test_the_schedule_goes_on(resumed):
    assert eventually(lambda: list((resumed.folder / "backups").glob("*.backup")))
    assert resumed.genesis.json("backup")["schedule"]["running"]


def test_the_named_token_keeps_its_role_and_its_project(resumed):
    token, genesis = {"GENESIS_TOKEN": (resumed.folder / "user/shop-ci.token").read_text()}, resumed.genesis
    assert genesis.json("memory", "search", "PostgreSQL", "--project", "shop", **token)["hits"]
    for refused in (
        ("add", "We use port 1", "--project", "shop"),
        ("search", "year", "--project", "billing"),
    ):
        assert genesis.json("memory", *refused, code=2, **token)["error"]["code"] == "permission_denied"


def test_the_editors_hooks_give_a_capsule_and_block_a_broken_test(resumed):
    user, shop = resumed.folder / "user", resumed.folder / "shop"
    environment = os.environ | NO_PLUGINS | {"GENESIS_EVIDENCE_SECONDS": "0"}
    assert "Orders are kept in PostgreSQL" in eventually(lambda: capsule(user, shop, environment))
    write(shop, {"shapes.py": BUGGY})
    answer = run_hook(user, "Stop", shop, environment)
    assert answer["decision"] == "block" and "test_oblong" in answer["reason"]
