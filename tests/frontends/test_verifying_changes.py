"""A working tree and a branch, through the real command, MCP and a node."""

import json
import os
import pty
import subprocess

import pytest

from genesis_cluster.client import Client
from genesis_cluster.frontends.mcp.server import build_server
from tests.frontends.test_mcp import converse
from tests.instance import BUGGY, COMMAND, FIXED, PYTEST, shapes, write


def git(repo, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, cwd=repo, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """Its fix is in the working tree."""
    monkeypatch.setenv("PATH", f"{COMMAND.parent}:{os.environ['PATH']}")
    repo = write(shapes(tmp_path / "repo"), {"genesis.toml": f"test = {json.dumps(PYTEST)}"})
    git(repo, "init", "-q", "-b", "main")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Begin")
    return write(repo, {"shapes.py": FIXED})


def test_the_users_own_work_is_judged_and_never_undone(genesis, repo):
    ended = genesis.run("verify", "--format", "json", cwd=repo)
    result = json.loads(ended.stdout)
    assert (result["status"], result["evidence"]["test_command"]) == ("verified", PYTEST)
    assert "working tree" in result["change"] and "genesis apply" not in ended.stderr
    assert genesis.json("apply", result["id"], code=1)["error"]["code"] == "already_applied"
    assert genesis.json("undo", result["id"], code=1)["error"]["code"] == "not_applied"
    assert (repo / "shapes.py").read_text() == FIXED

    git(repo, "checkout", ".")
    genesis.json("apply", result["id"])
    genesis.json("undo", result["id"])
    assert (repo / "shapes.py").read_text() == BUGGY
    assert genesis.json("verify", cwd=repo, code=2)["error"]["code"] == "no_change"


def test_a_flag_adds_to_the_projects_protection(genesis, repo):
    write(repo, {"genesis.toml": f"test = {json.dumps(PYTEST)}\nprotect = ['shapes.py']"})
    git(repo, "commit", "-qm", "Protect", "genesis.toml")
    git(repo, "switch", "-qc", "topic")
    git(repo, "commit", "-qam", "Fix")
    git(repo, "switch", "-q", "main")
    result = genesis.json("verify", "--head", "topic", "--protect", "docs/", cwd=repo, code=1)
    assert result["status"] == "rejected" and "shapes.py" in result["reasons"][0]


def test_an_error_has_a_document_in_the_format_that_was_asked_for(genesis, repo):
    ended = genesis.run("verify", "--base", "nowhere", "--format", "sarif", cwd=repo)
    assert ended.returncode == 2 and json.loads(ended.stdout)["runs"]


def test_a_terminal_is_asked_for_consent(genesis, repo):
    write(repo, {"genesis.toml": 'pass_variables = ["A"]\nmounts = ["absent"]'})
    assert (
        genesis.json("solve", cwd=repo, code=2, GENESIS_PASS_VARIABLES="")["error"]["code"] == "needs_consent"
    )
    ours, theirs = pty.openpty()
    with open(ours, "wb", buffering=0) as keyboard, open(theirs, "rb") as terminal:
        keyboard.write(b"y\n")
        variables = os.environ | {"GENESIS_HOME": str(genesis.home)}
        streams = {"stdin": terminal, "stderr": terminal, "stdout": subprocess.PIPE}
        ended = subprocess.run([COMMAND, "solve", "--json"], cwd=repo, env=variables, **streams)
    assert "absent" in json.loads(ended.stdout)["error"]["message"]


def test_an_agent_gets_the_projects_tests_whatever_it_asks_for(genesis, repo):
    async def conversation(call, tools):
        options = {"repo": str(repo), "test": f"{PYTEST} -k square", "wait_seconds": 100}
        result = await call("verify_patch", patch=git(repo, "diff"), targets=["test_oblong"], **options)
        assert (result["status"], result["evidence"]["test_command"]) == ("verified", PYTEST)
        assert "was not run" in result["notes"][0]
        assert "no change" in await call("verify_patch", base="main", head="HEAD", fails=True, **options)

    with Client(genesis.home) as client:
        converse(build_server(client, "project"), conversation)
