import json
import signal
import sys
import tomllib

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.frontends.cli.main import main
from tests.instance import COMMAND, write


@pytest.fixture
def run(user, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["genesis", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        out = capsys.readouterr().out
        return ending.value.code, json.loads(out) if "--json" in arguments else out

    return run


@pytest.fixture
def settings(user):
    return write(user, {".kimi/mcp.json": "{}"}) / ".kimi/mcp.json"


def test_nothing_is_written_without_consent(run, settings):
    code, out = run("setup", "--preview", "--yes")
    assert code == 0 and f"would update {settings}" in out and '"mcp"' in out
    code, document = run("setup", "--json")
    assert (code, document["error"]["code"]) == (2, "needs_consent")
    assert run("setup")[0] == 2
    assert settings.read_text() == "{}" and not Home.from_environment().path.exists()


@pytest.mark.parametrize(("reply", "code"), [("y", 0), ("", 1)])
def test_a_terminal_is_asked(run, settings, monkeypatch, reply, code):
    for stream in (sys.stdin, sys.stdout):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda question: reply)
    assert run("setup")[0] == code
    assert ("genesis" in settings.read_text()) == (reply == "y")


def test_set_up_names_what_it_left_alone_and_starts_no_node(run, user, settings):
    broken = write(user, {".junie/mcp/mcp.json": "{"}) / ".junie/mcp/mcp.json"
    code, out = run("setup", "--yes")
    assert code == 1 and f"left {broken} alone" in out and f"updated {settings}" in out
    assert {path.name for path in Home.from_environment().path.iterdir()} == {"cache", "setup"}
    known = run("setup", "--list", "--json")[1]["clients"]
    assert [each["id"] for each in known if each["connected"]] == ["kimi"]
    code, document = run("setup", "--revert", "--json")
    assert (code, [each["action"] for each in document["files"]]) == (0, ["update"])
    assert settings.read_text() == "{}"


def test_a_named_client_is_set_up_though_it_is_not_installed(run, user):
    assert "No client was found" in run("setup")[1]
    assert run("setup", "Claude Code", "--yes", "--no-hooks")[0] == 0
    assert [path.name for path in user.iterdir()] == [".claude.json"]


def test_a_snippet_is_in_its_clients_own_format(run):
    entry = {
        "command": str(COMMAND),
        "args": ["mcp"],
        "env": {"GENESIS_HOME": str(Home.from_environment().path)},
    }
    assert tomllib.loads(run("export-config", "codex")[1]) == {"mcp_servers": {"genesis": entry}}
    assert json.loads(run("export-config")[1]) == {"mcpServers": {"genesis": entry}}
    hooks = json.loads(run("export-config", "cursor", "--hook")[1])
    assert hooks["version"] == 1 and "hook cursor" in hooks["hooks"]["beforeSubmitPrompt"][0]["command"]
    code, document = run("export-config", "notepad", "--json")
    assert code == 2 and "claude-code" in document["error"]["message"]
