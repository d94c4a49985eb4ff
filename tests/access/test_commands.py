"""`genesis token`, and a named token on the node's own machine."""

import json

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.client import Client
from genesis_cluster.client.applied import check_destination
from genesis_cluster.client.quick_call import capsule_if_running
from genesis_cluster.config import Settings
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.faculties.backup import cipher
from genesis_cluster.frontends.cli.app import run
from genesis_cluster.node import launcher
from genesis_cluster.node.access.token_store import TokenStore
from genesis_cluster.node.placement import chosen_token, is_elsewhere
from genesis_cluster.node.record import NodeRecord, hold_home, write_record
from genesis_cluster.v1.goal_pb2 import Goal
from tests.backup.homes import back_up, restore
from tests.instance import PYTEST, Instance, shapes
from tests.memories import GITHUB_TOKEN, bytes_under


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("GENESIS_HOME", str(tmp_path / "home"))
    return Home(tmp_path / "home")


@pytest.fixture
def command(home, capsys):
    def json_of(*arguments, code=0):
        assert run([*arguments, "--json"]) == code
        return json.loads(capsys.readouterr().out)

    return json_of


def test_tokens_are_created_listed_and_revoked_without_a_node(command, home, capsys):
    owners = command("token")
    secret = command("token", "create", "ci", "--role", "work", "--project", "b", "--project", "a")["token"]
    [listed] = command("token", "list")["tokens"]
    assert (listed["name"], listed["role"], listed["projects"]) == ("ci", "work", ["a", "b"])
    assert run(["token", "list"]) == 0 and "a, b" in capsys.readouterr().out
    assert secret.removeprefix("genesis_").encode() not in bytes_under(home.path)
    assert TokenStore(home).path.stat().st_mode & 0o777 == 0o600
    assert command("token", "revoke", "ci")["revoked"]
    assert (TokenStore(home).find(secret), command("token", "list")["tokens"]) == (None, [])
    assert command("token") == owners


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("create CI --role read", "token_exists"),
        ("create Owner --role read", "bad_token_name"),
        ("create a/b --role read", "bad_token_name"),
        (f"create {GITHUB_TOKEN} --role read", "secret_refused"),
        ("create a --role king", "bad_usage"),
        ("create a", "bad_usage"),
        ("create a --role admin --project shop", "bad_request"),
        ("create a --role read --project=", "bad_request"),
        ("revoke owner", "unknown_token"),
    ],
    ids=lambda text: text[:24],
)
def test_bad_input_is_refused(command, arguments, code):
    command("token", "create", "ci", "--role", "read")
    assert command("token", *arguments.split(), code=2)["error"]["code"] == code
    assert len(command("token", "list")["tokens"]) == 1


def test_a_damaged_list_is_named_and_left_as_it_is(command, home):
    home.create()
    TokenStore(home).path.write_bytes(b"\xff{")
    assert command("token", "create", "a", "--role", "read", code=3)["error"]["code"] == "damaged_tokens"
    assert TokenStore(home).path.read_bytes() == b"\xff{"


def test_tokens_come_back_with_a_restore(command, home, tmp_path, monkeypatch):
    monkeypatch.setattr(cipher, "MEBIBYTES", 1)
    secret = command("token", "create", "ci", "--role", "work")["token"]
    restore(tmp_path / "copy", back_up(home.path, tmp_path / "file").file)
    assert TokenStore(Home(tmp_path / "copy")).find(secret).name == "ci"


def test_a_named_token_in_the_nodes_home_keeps_to_its_role(command, home, monkeypatch):
    secret = command("token", "create", "ci", "--role", "work")["token"]
    monkeypatch.setenv("GENESIS_TOKEN", secret)
    assert command("token") == {"token": secret}
    for words in ("token list", "token create a --role admin", "token revoke ci", "down", "up"):
        assert "role admin" in command(*words.split(), code=2)["error"]["message"]
    with pytest.raises(InputError, match="role admin"):
        Client().down()
    TokenStore(home).revoke("ci", "owner")
    assert command("token", "list", code=2)["error"]["code"] == "bad_token"


def test_a_named_token_never_becomes_the_owners_nor_replaces_a_running_node(team, monkeypatch, capsys):
    member = team.member("read")
    settings = Settings(token=member.secret, listen="127.0.0.1:1")
    assert (chosen_token(settings), is_elsewhere(team.home, settings)) == ("", True)
    record = NodeRecord(0, "another build", "", team.status.grpc_address)
    with hold_home(team.home), Client(team.home.path, settings) as client:
        write_record(team.home, record)
        assert launcher.ensure_node(team.home, settings, pytest.fail) == record
        assert list(client.goals()) == []
        with pytest.raises(InputError, match="needs the role work"):
            client.memory("shop").remember("Something new")

        team.stored_goal("shop", asked_by="ada")
        monkeypatch.setenv("GENESIS_HOME", str(team.home.path))
        monkeypatch.setenv("GENESIS_TOKEN", member.secret)
        assert run(["goals"]) == 0 and " ada " in capsys.readouterr().out
        team.store.revoke(member.name, "owner")
        with pytest.raises(EnvironmentFault, match="revoked"):
            capsule_if_running(team.home, None, "anything")
    assert team.home.token.read_text() == team.owner.secret


@pytest.mark.long
def test_a_team_shares_a_real_node(own_genesis, tmp_path):
    node, laptop, repo = own_genesis, Instance(tmp_path / "laptop"), shapes(tmp_path / "shop")
    early = node.json("token", "create", "ada", "--role", "work", "--project", "shop")["token"]
    status, owners = node.json("up", "--listen", "127.0.0.1:0", GENESIS_WORKERS="1"), node.json("token")
    remote = {"GENESIS_NODE": status["tls_address"], "GENESIS_CERT": str(node.home / "tls.crt")}
    ada = remote | {"GENESIS_TOKEN": early}
    bob = {"GENESIS_TOKEN": node.json("token", "create", "bob", "--role", "work")["token"]}

    solved = laptop.json("solve", "--repo", repo, "--test", PYTEST, **ada)
    (tmp_path / "fix.diff").write_text(solved["patch"])
    verify = ("verify", "--repo", repo, "--test", PYTEST, "--patch", tmp_path / "fix.diff")
    judged = [node.json(*verify, **bob), node.json(*verify, **remote | bob)]
    assert [goal["asked_by"] for goal in (solved, *judged)] == ["ada", "bob", "bob"]
    mounting = laptop.json(*verify, code=2, GENESIS_MOUNTS=str(tmp_path / "fix.diff"), **ada)
    assert mounting["error"]["code"] == "permission_denied"
    assert laptop.json("trust", "allow", "network", code=2, **ada)["error"]["code"] == "permission_denied"
    assert [each["asked_by"] for each in node.json("audit")["actions"]] == ["owner", "owner"]

    node.json("token", "revoke", "ada")
    assert laptop.json("goals", code=2, **ada)["error"]["code"] == "bad_token"
    assert (node.json("status")["pid"], node.json("token")) == (status["pid"], owners)


def test_a_teammates_goal_is_applied_only_in_the_folder_that_it_names(home, tmp_path, monkeypatch):
    (named := tmp_path / "named").mkdir()
    monkeypatch.chdir(tmp_path)
    check_destination(home, Goal(repo=str(named), asked_by="owner"))
    with pytest.raises(InputError, match="ada asked for"):
        check_destination(home, goal := Goal(repo=str(named), asked_by="ada"))
    monkeypatch.chdir(named)
    check_destination(home, goal)
