"""A node whose faculties are damaged or switched off still solves, verifies and lists goals."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from importlib import import_module

import pytest

from genesis_cluster.base.faculty_registry import FACULTIES, faculty_of_command, require
from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import FORMAT_KEY, Database
from genesis_cluster.config import load_settings
from genesis_cluster.core.planning.records import Records
from genesis_cluster.errors import InputError
from genesis_cluster.frontends.cli.commands import COMMANDS
from tests.instance import FIX, eventually, shapes, write
from tests.tools.helpers import FORGED, STAND_IN, alive, calls, configure


def assert_solves(genesis, repo, *options, **variables):
    solved = genesis.json("solve", "--repo", repo, *options, **variables)
    assert solved["status"] == "verified"
    assert solved["id"] in [goal["id"] for goal in genesis.json("goals", **variables)["goals"]]
    return solved


def assert_verifies(genesis, repo, **variables):
    patch = write(repo.parent, {"fix.patch": FIX}) / "fix.patch"
    assert genesis.json("verify", "--repo", repo, "--patch", patch, **variables)["status"] == "verified"


@pytest.mark.long
def test_damaged_stores_and_an_actor_that_hangs_or_dies_stop_no_goal(own_genesis, tmp_path):
    repo, home = shapes(tmp_path / "repo"), own_genesis.home
    Home(home).create()
    write(home, {f"{store}/data.mdb": b"x" * 20_000 for store in ("trust", "dreams", "memory")})
    newer = Database(home / "learning")
    with newer.write() as transaction:
        transaction.put(FORMAT_KEY, b"99")
    newer.close()
    assert_solves(own_genesis, repo)
    assert_verifies(own_genesis, repo)
    assert own_genesis.json("approvals", code=3)["error"]["code"] == "damaged_store"
    assert own_genesis.json("learning", code=3)["error"]["code"] == "newer_format"

    # Learning is at work again as soon as its own store is, though trust's is still damaged.
    for store in ("learning", "memory"):
        (home / store / "data.mdb").unlink()
    own_genesis.json("learning")

    faculties = own_genesis.pid_of("faculties")
    os.kill(faculties, signal.SIGSTOP)
    try:
        assert_solves(own_genesis, repo, "--max-seconds", 40)
    finally:
        os.kill(faculties, signal.SIGKILL)
    assert_solves(own_genesis, repo)
    # No goal that ended meanwhile was lost to learning or memory.
    with closing(Records(Home(home))) as records:
        eventually(lambda: not records.goals.episodes_due())


@pytest.mark.long
def test_with_every_faculty_off_goals_work_and_nothing_else_starts(own_genesis, tmp_path):
    repo, off = shapes(tmp_path / "repo"), {"GENESIS_WITHOUT": "all"}
    own_genesis.json("apply", assert_solves(own_genesis, repo, **off)["id"], **off)
    assert_verifies(own_genesis, repo, **off)
    # The node refuses too, to a client that does not have the setting.
    assert own_genesis.json("schemas", "list", code=2)["error"]["code"] == "faculty_off"
    kinds = {actor["kind"] for actor in own_genesis.json("status")["actors"]}
    assert kinds == {"planner", "evaluator", "sandbox"}
    assert not [name for name in ("memory", "learning", "trust") if (own_genesis.home / name).exists()]


@pytest.mark.long
def test_an_agent_reaches_its_tools_across_actors_and_lends_them_its_model(own_genesis, tmp_path, stand_in):
    server = stand_in().answers(200, {"data": []})
    for reply in (
        "<s__look_up><word>square</word></s__look_up>",
        "<forge_tool>double a number</forge_tool>",
        FORGED,
        "<double><n>21</n></double>",
        "<create><path>answer</path><content>4</content></create>",
        "<submit/>",
    ):
        server.says(reply)
    Home(own_genesis.home).create()
    configure(own_genesis.home, s=STAND_IN | {"tools": ["look-up"]})
    model = {"GENESIS_MODEL": "openai:x", "OPENAI_BASE_URL": server.url, "GENESIS_CONTEXT_TOKENS": "6000"}
    repo = write(tmp_path / "repo", {"README": "Answer."})
    solving = own_genesis.start(
        "solve", "--repo", repo, "--test", "test -e answer", "--json", GENESIS_WITHOUT="memory", **model
    )
    waiting = next(line for line in solving.stderr if "genesis approve" in line)
    own_genesis.json("approve", waiting.partition("genesis approve ")[2].partition("`")[0])
    assert json.loads(solving.communicate()[0])["proposer"] == "agent"
    assert calls(own_genesis.home) == [{"word": "square"}]
    assert "\n42\n" in server.bodies[5]["messages"][-1]["content"]
    own_genesis.json("down")
    assert alive(own_genesis.home) == []


@pytest.mark.parametrize("command", ["chat hello", "run -- true", "self ask why"])
def test_a_command_says_which_switch_is_against_it_and_starts_no_node(own_genesis, command):
    write(own_genesis.home, {"config.toml": 'without = ["Memory", "command_logs", "introspection"]'})
    ended = own_genesis.run(*command.split())
    assert ended.returncode == 2
    assert f"`{faculty_of_command(command.split())}`, which is switched off" in ended.stderr
    assert not (own_genesis.home / "node.log").exists()


def test_a_faculty_is_off_with_one_that_it_needs_and_an_unknown_name_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("GENESIS_WITHOUT", "trust")
    settings = load_settings(Home(tmp_path))
    assert [name for name in FACULTIES if not settings.has(name)] == ["trust", "tools", "mind", "improvement"]
    assert not settings.for_node().mind
    with pytest.raises(InputError, match="Take trust out"):
        require("tools", settings.without)
    monkeypatch.setenv("GENESIS_WITHOUT", "memroy")
    with pytest.raises(InputError, match="some of memory, learning"):
        load_settings(Home(tmp_path))


def test_the_registry_names_commands_and_services_that_exist():
    for faculty in FACULTIES.values():
        assert {command.split()[0] for command in faculty.commands} <= set(COMMANDS)
        # Only one level of needs is followed.
        assert not any(FACULTIES[name].needs for name in faculty.needs)
        for name, module in faculty.services.items():
            assert hasattr(import_module(f"genesis_cluster.node.rpc.{module}"), name)


def test_the_node_and_the_planner_start_without_importing_a_faculty():
    modules = "node.main, genesis_cluster.core.planning.solving, genesis_cluster.node.rpc.memory"
    program = f"import sys, genesis_cluster.{modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "genesis_cluster.actors.planner" in loaded
    assert [m for m in loaded if m.startswith(("genesis_cluster.faculties", "genesis_cluster.peers"))] == []
