"""What the command does without a node."""

import json
import re
import subprocess
import sys

import pytest
import typer

from genesis_cluster.frontends.cli.app import app
from genesis_cluster.frontends.cli.commands import COMMANDS
from tests.instance import COMMAND, shapes


def test_help_imports_neither_ray_nor_a_model_library():
    ended = subprocess.run(
        [sys.executable, "-X", "importtime", COMMAND, "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in ended.stderr.splitlines()}
    assert "solve" in ended.stdout
    assert "typer" in imported
    assert not imported & {"ray", "grpc", "numpy", "openai", "anthropic", "xllamacpp", "huggingface_hub"}


def test_help_imports_no_command():
    ended = subprocess.run([sys.executable, "-v", COMMAND, "--help"], capture_output=True, text=True)
    imported = set(re.findall(r"^import 'genesis_cluster\.frontends\.cli\.(\S+)'", ended.stderr, re.M))
    assert "commands" in imported
    assert not imported & {entry.source.partition(":")[0] for entry in COMMANDS.values()}


def test_help_sums_each_command_up_as_its_own_help_does():
    genesis = typer.main.get_command(app)
    for name, entry in COMMANDS.items():
        genesis.load(name)
        assert genesis.commands[name].help.partition("\n\n")[0].split() == entry.summary.split()


def test_help_begins_with_what_a_newcomer_needs_and_ends_with_the_options(own_genesis):
    needed = ["verify", "solve", "show", "apply", "undo", "setup", "doctor"]
    _, _, first, examples, *others, options = own_genesis.run("--help").stdout.split("\n\n")
    assert re.findall(r"^  (\S+)", first, re.M) == needed
    assert "  genesis verify  " in examples
    assert re.findall(r"^  (\S+)", "\n".join([first, *others]), re.M) == list(COMMANDS)
    assert "--version" in options


@pytest.mark.parametrize("command", [["solve"], ["schemas", "list"]])
def test_help_shows_no_value_after_a_flag(own_genesis, command):
    assert re.search(r"--json +Print", own_genesis.run(*command, "--help").stdout)


def test_bash_completes_commands_and_options(own_genesis):
    script = own_genesis.run(_GENESIS_COMPLETE="source_bash").stdout
    for words in ("genesis memory sea", "genesis solve --hid"):
        script += f"COMP_WORDS=({words}); COMP_CWORD=2; _genesis_completion {COMMAND}; echo $COMPREPLY\n"
    ended = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert ended.stdout.split() == ["search", "--hidden-tests"]


def test_looking_at_an_instance_starts_no_node(own_genesis):
    assert own_genesis.json("token") == own_genesis.json("token")
    assert (own_genesis.home / "token").stat().st_mode & 0o777 == 0o600
    assert own_genesis.json("doctor")["ok"]
    assert own_genesis.json("down") == {"running": False, "stopped": False}
    status = own_genesis.json("status")
    assert (status["running"], status["grpc_address"], status["actors"]) == (False, None, [])
    assert not (own_genesis.home / "node.log").exists()


def test_models_use_sets_the_default(own_genesis):
    own_genesis.json("models", "use", "ollama:coder")
    listed = own_genesis.json("models", "list", GENESIS_MODEL="")["models"]
    assert [model["spec"] for model in listed if model["default"]] == ["ollama:coder"]


def test_doctor_lists_each_suite_with_what_it_lacks(own_genesis, tmp_path):
    (tmp_path / "repo/web").mkdir(parents=True)
    (tmp_path / "repo/genesis.toml").touch()
    manifest = '{"scripts": {"test": "touch ran"}, "devDependencies": {"absent": "1"}}'
    (tmp_path / "repo/web/package.json").write_text(manifest)
    report = own_genesis.json("doctor", cwd=tmp_path / "repo")
    [suite] = report["suites"]
    assert (suite["language"], suite["folder"], suite["command"]) == ("JavaScript", "web", "npm test")
    assert suite["obstacles"][-1]["cause"] == "not in node_modules: absent"
    checks = {check["name"]: check for check in report["checks"]}
    assert checks["suite"]["level"] == "note" and "`npm install` in web" in checks["suite"]["detail"]
    assert checks["sockets"]["level"] == "ok" and not (tmp_path / "repo/web/ran").exists()


def test_doctor_names_a_broken_setting(own_genesis):
    report = own_genesis.json("doctor", code=3, GENESIS_SEED="many")
    assert [check["name"] for check in report["checks"] if check["level"] == "fail"] == ["settings"]


@pytest.mark.parametrize(
    ("arguments", "variables", "code", "cause"),
    [
        (["solve", "--repo", "nowhere"], {}, 2, "nowhere"),
        (["solve", "--max-seconds", "soon"], {}, 2, "--max-seconds"),
        (["solve", "--max-seconds", "-1"], {}, 2, "--max-seconds"),
        (["solve", "--model", "gpt"], {}, 2, "gpt"),
        (["solve", "--test", ""], {}, 2, "empty"),
        (["solve", "--apply", "--detach"], {}, 2, "--detach"),
        (["solve", "--hidden-tests", "nowhere"], {}, 2, "does not exist"),
        (["solve", "caf\udce9"], {}, 2, "UTF-8"),
        (["solve"], {"GENESIS_MAX_REPO_FILES": "1"}, 2, "max_repo_files"),
        (["solve", "--model", "openai:x"], {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}, 3, "127.0.0.1:1"),
        (["verify", "--patch", "absent.diff"], {}, 2, "absent.diff"),
        (["verify"], {}, 2, "--patch"),
        (["slove"], {}, 2, "slove"),
    ],
)
def test_bad_input_gets_its_cause_and_a_next_step(own_genesis, tmp_path, arguments, variables, code, cause):
    error = own_genesis.json(*arguments, code=code, cwd=shapes(tmp_path / "repo"), **variables)["error"]
    assert cause in error["message"]
    assert "\n" in error["message"]
    assert not (own_genesis.home / "node.log").exists()


PRESS_DURING_IMPORT = """
import os, signal, sys, time
module, how = sys.argv.pop(1), sys.argv.pop(1)

def press(*_):
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(60)

class Finder:
    def find_spec(self, name, *_):
        if name == module and how == "in a finalizer":
            type("Litter", (), {"__del__": press})()
            time.sleep(60)
        elif name == module:
            try:
                press()
            except KeyboardInterrupt:
                raise ImportError("as an extension module does") from None

sys.meta_path.insert(0, Finder())
from genesis_cluster.frontends.cli.main import main
main()
"""


@pytest.mark.parametrize(
    ("module", "how"),
    [
        ("typer", "disguised"),
        ("genesis_cluster.client.client", "disguised"),
        ("genesis_cluster.client.client", "in a finalizer"),
    ],
)
def test_ctrl_c_while_the_command_loads_is_exit_130_without_a_traceback(tmp_path, module, how):
    command = [sys.executable, "-c", PRESS_DURING_IMPORT, module, how, "status", "--json"]
    ended = subprocess.run(command, env={"GENESIS_HOME": str(tmp_path)}, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (130, "error: interrupted\n")
    assert json.loads(ended.stdout)["error"]["code"] == "interrupted"
