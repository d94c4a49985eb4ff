"""Which repository an MCP server works on, wherever it was started."""

import subprocess
from unittest.mock import MagicMock

import pytest
from mcp.types import ListRootsResult, Root

from genesis_cluster.config import Settings
from genesis_cluster.frontends.mcp.server import build_server
from genesis_cluster.v1.memory_pb2 import Brief
from tests.frontends.test_mcp import converse
from tests.instance import write


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A repository in a home folder that is itself one, and in which the server starts."""
    shop = write(tmp_path / "user" / "my shop é", {"src/a.py": ""})
    for folder in (shop, shop.parent):
        subprocess.run(["git", "init", "-q", folder], check=True)
    monkeypatch.setenv("HOME", str(shop.parent))
    monkeypatch.chdir(shop.parent)
    return shop


@pytest.fixture
def client(tmp_path):
    client = MagicMock(settings=Settings())
    client.home.path = tmp_path / "genesis"
    client.projects.of = lambda folder: folder.name
    client.memory = lambda project: MagicMock(digest=lambda: Brief(text=project))
    return client


def offering(*folders):
    async def list_roots(context):
        return ListRootsResult(roots=[Root(uri=folder.as_uri()) for folder in folders])

    return {"list_roots_callback": list_roots}


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_server_started_in_the_home_folder_uses_the_clients_root(shop, client, mode, compact):
    async def conversation(call, tools):
        async def ask(tool):
            return await (call("genesis", action=tool) if compact else call(tool))

        assert (await ask("digest"))["text"] == shop.name
        assert (await ask("project_profile"))["root"] == str(shop)

    server = build_server(client, None, compact=compact)
    converse(server, conversation, mode=mode, **offering(shop / "src", shop, shop.parent))


@pytest.mark.parametrize("start", ["home", "/"])
def test_without_a_root_it_refuses_until_it_is_told_where_to_work(shop, client, monkeypatch, start):
    async def conversation(call, tools):
        for tool in ("digest", "solve", "verify_patch", "project_profile"):
            assert "Give `repo`" in await call(tool, fails=True)
        assert "home folder" in await call("solve", repo="~", fails=True)
        assert (await call("digest", repo=str(shop)))["text"] == shop.name
        assert (await call("digest", project="named"))["text"] == "named"
        assert (await call("scan_code", code="a = 1"))["syntax"] == "valid"

    monkeypatch.chdir(shop.parent if start == "home" else start)
    converse(build_server(client, None), conversation)


def test_several_roots_are_not_guessed_among_but_the_servers_own_repository_wins(shop, client, monkeypatch):
    other = write(shop.parent / "other", {"b.py": ""})

    async def conversation(call, tools):
        assert str(other) in await call("digest", fails=True)
        monkeypatch.chdir(shop / "src")
        assert (await call("digest"))["text"] == shop.name

    converse(build_server(client, None), conversation, **offering(shop, other))
