import io
import json
import os
import subprocess
import sys
from unittest import mock

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.client import Client, upload
from genesis_cluster.client.local.goals import LocalGoals
from genesis_cluster.core.workspace import uncommitted
from genesis_cluster.core.workspace.difference import changed_paths
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.frontends.cli.stop_hook import command
from genesis_cluster.frontends.setup.launch import Launch
from genesis_cluster.frontends.setup.table import EDITORS
from genesis_cluster.v1.goal_pb2 import Finding, Goal, Severity, Status
from genesis_cluster.v1.workspace_pb2 import Environment
from tests.instance import BUGGY, COMMAND, FIXED, PYTEST, TESTS, write
from tests.repositories import commit, git, repository

KEY = "ghp_" + "a1B2" * 9
BROKEN = Finding(
    check="protected_tests_still_pass",
    severity=Severity.SEVERITY_REJECT,
    message=f"test_a passed before, and fails now\nassert '{KEY}' == '\x1b[2J'",
    path="test_a.py",
    line=7,
)
OLD = Finding(check="targets_pass", severity=Severity.SEVERITY_REJECT, message="test_b still fails")
DOUBT = Finding(check="assertions_kept", severity=Severity.SEVERITY_REVIEW, message="an assertion is gone")
UNPROVEN = Finding(check="a_test_failed_before", severity=Severity.SEVERITY_REVIEW, message="no test fails")
NOTE = Finding(check="targets_pass", severity=Severity.SEVERITY_NOTE, message="name its tests with --target")


def goal(status, *findings):
    return Goal(id="g1", status=Status.Value(f"STATUS_{status.upper()}"), findings=findings)


@pytest.fixture
def repo(user, tmp_path):
    return repository(write(tmp_path / "repo", {"shapes.py": BUGGY, "test_shapes.py": TESTS}), commits=1)


class Editor:
    """Sends its events to the command, in this process."""

    def __init__(self, repo, capsys):
        self.client, self.repo, self._capsys = "claude-code", repo, capsys

    def prompt(self, text="Do it.", **fields):
        assert self._send(EDITORS[self.client].hooks.prompt_event, {"prompt": text} | fields) == {}

    def stop(self, **fields):
        return self._send(EDITORS[self.client].hooks.stop.event, fields)

    def edit(self):
        with (self.repo / "shapes.py").open("a") as file:
            file.write("# more\n")

    def _send(self, name, fields):
        hooks = EDITORS[self.client].hooks
        folder = [str(self.repo)] if self.client == "cursor" else str(self.repo)
        event = {"hook_event_name": name, hooks.session_field: "s", hooks.folder_field: folder} | fields
        stdin = io.TextIOWrapper(io.BytesIO(json.dumps(event).encode()))
        with mock.patch.object(sys, "stdin", stdin), mock.patch.object(command, "signal"):
            assert command.run(["--client", self.client]) == 0
        out, self.errors = self._capsys.readouterr()
        return json.loads(out or "{}")


@pytest.fixture
def editor(repo, capsys):
    return Editor(repo, capsys)


class Judge:
    """Stands in for the evaluator, and keeps what it was handed."""

    def __init__(self):
        self.result, self.uploads = goal("rejected", NOTE, DOUBT, BROKEN), []

    def verify(self, spec, upload, repository):
        self.uploads.append(upload)
        self.paths = changed_paths(upload.change.base, upload.change.head)
        self.base = dict(upload.change.base.files)
        if isinstance(self.result, Exception):
            raise self.result
        return self.result


@pytest.fixture
def judge(monkeypatch):
    judge = Judge()
    monkeypatch.setattr(upload, "detect_environment", lambda *_, **__: Environment())
    monkeypatch.setattr(LocalGoals, "verify", judge.verify)
    monkeypatch.setattr(LocalGoals, "watch", lambda *_: [judge.result])
    return judge


def files_of(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")
    }


@pytest.mark.slow
def test_a_cheat_is_blocked_and_the_fix_is_judged_against_the_same_base(editor, repo, monkeypatch):
    monkeypatch.setenv("GENESIS_TEST", PYTEST)
    monkeypatch.setenv("GENESIS_EVIDENCE_SECONDS", "0")
    editor.prompt()
    write(repo, {"test_shapes.py": TESTS.replace("assert area(3, 5) == 15", "return")})
    commit(repo)
    answer = editor.stop()
    assert answer["decision"] == "block" and "Failure at test_shapes.py:" in answer["reason"]
    assert "test_oblong" in answer["reason"] and "before your turn" not in answer["reason"]
    editor.prompt(answer["reason"])
    write(repo, {"test_shapes.py": TESTS, "shapes.py": FIXED})
    [notice] = editor.stop().values()
    assert notice.startswith("Genesis verified this turn's change: 1 of 1 failing tests now pass")
    assert not Client().status().running


@pytest.mark.slow
def test_a_verdict_that_takes_too_long_is_cancelled_and_does_not_block(editor, monkeypatch):
    monkeypatch.setenv("GENESIS_TEST", "sleep 100")
    monkeypatch.setenv("GENESIS_MAX_SECONDS", "0.3")
    editor.edit()
    answer = editor.stop()
    assert list(answer) == ["systemMessage"] and "max_seconds" in answer["systemMessage"]
    assert [bool(each.status) for each in Client().goals()] == [True]


def test_the_installed_hooks_are_silent_light_and_leave_the_repository_alone(repo, monkeypatch):
    monkeypatch.setenv("GENESIS_WITHOUT", "all")
    write(repo, {"shapes.py": "the user's own", "json.py": "raise SystemExit(2)"})
    os.utime(repo / "test_shapes.py", (1, 1))
    before, launch = files_of(repo), Launch.of(Home.from_environment())

    def run(line, name, **variables):
        event = json.dumps({"hook_event_name": name, "session_id": "s", "cwd": str(repo), "prompt": "Hi"})
        options = {"input": event, "cwd": repo, "env": os.environ | variables, "text": True}
        ended = subprocess.run(line.removesuffix(" || true"), shell=True, capture_output=True, **options)
        assert (ended.returncode, ended.stdout) == (0, "")
        return ended.stderr

    run(launch.hook("claude-code", False), "UserPromptSubmit", GENESIS_HOOK_SECONDS="60")
    timings = run(launch.stop_hook("claude-code"), "Stop", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in timings.splitlines()}
    assert "json" in imported and imported.isdisjoint({"typer", "pydantic", "grpc", "lmdb"})
    assert files_of(repo) == before


def test_only_the_turns_own_changes_are_judged(editor, repo, judge):
    write(repo, {"shapes.py": "mine", "my notes é.txt": "mine", "staged.py": "mine", "edited.py": "mine"})
    (repo / "link").symlink_to("shapes.py")
    (repo / "test_shapes.py").unlink()
    git(repo, "add", "staged.py")
    editor.prompt()
    write(repo, {"edited.py": "agent", "committed.py": "agent"})
    git(repo, "add", "-A")
    git(repo, "commit", "-m", "All")
    write(repo, {"new/untracked.py": "agent"})
    (repo / "my notes é.txt").unlink()
    editor.stop()
    assert judge.paths == ["committed.py", "edited.py", "my notes é.txt", "new/untracked.py"]
    assert judge.base["edited.py"] == b"mine"


def test_throwing_the_users_work_away_is_a_change(editor, repo, judge):
    write(repo, {"shapes.py": FIXED})
    editor.prompt()
    git(repo, "checkout", ".")
    assert "reason" in editor.stop() and judge.base["shapes.py"] == FIXED.encode()


def test_caches_and_a_commit_of_the_users_work_are_no_change(editor, repo, judge):
    write(repo, {"shapes.py": FIXED})
    editor.prompt()
    git(repo, "commit", "-am", "Theirs")
    write(repo, {"__pycache__/a.pyc": "", "env/pyvenv.cfg": "", "env/bin/python": ""})
    assert (editor.stop(), judge.uploads) == ({}, [])


def test_a_repository_without_commits_has_a_base(editor, tmp_path, judge):
    editor.repo = repository(write(tmp_path / "new", {"a.py": "mine"}), commits=0)
    editor.prompt()
    editor.edit()
    assert "reason" in editor.stop() and judge.paths == ["shapes.py"]


def test_the_users_work_in_a_submodule_is_not_the_agents(editor, repo, tmp_path, judge):
    git(
        repo, "-c", "protocol.file.allow=always", "submodule", "add", repository(tmp_path / "lib"), "deps/lib"
    )
    commit(repo)
    commit(inner := repo / "deps/lib")
    write(inner, {"mine.py": "mine"})
    editor.prompt()
    write(inner, {"agents.py": "agent"})
    assert "reason" in editor.stop() and judge.paths == ["deps/lib/agents.py"]


def test_the_repository_of_the_prompt_is_judged_after_the_agent_has_left_it(editor, tmp_path, judge):
    editor.prompt()
    editor.edit()
    assert "reason" in editor.stop(cwd=str(tmp_path))


@pytest.mark.parametrize("damaged", [False, True])
def test_with_no_record_the_base_is_that_of_verify(editor, repo, judge, damaged):
    assert editor.stop() == {}
    git(repo, "checkout", "-b", "feature")
    commit(repo)
    if damaged:
        editor.prompt()
        next(Home.from_environment().path.rglob("turn.json")).write_text('{"repositories": [1]}')
    editor.edit()
    assert ["reason" in editor.stop() for _ in range(5)] == [True, True, True, False, False]
    assert judge.paths == ["README", "shapes.py"]
    editor.edit()
    assert "block 1 of 3" in editor.stop()["reason"]


def test_a_start_that_could_not_be_recorded_is_not_guessed(editor, repo, judge, monkeypatch):
    monkeypatch.setattr(uncommitted, "MAX_BYTES", 3)
    write(repo, {"data.csv": "1,2,3"})
    editor.prompt()
    assert editor.stop() == {}
    editor.edit()
    assert "not recorded" in editor.stop()["systemMessage"] and judge.uploads == []


@pytest.mark.parametrize(
    ("client", "fixed", "field"),
    [
        ("claude-code", {"decision": "block"}, "reason"),
        ("codex", {"decision": "block"}, "reason"),
        ("gemini", {"decision": "deny"}, "reason"),
        ("cursor", {}, "followup_message"),
    ],
)
def test_each_client_is_blocked_three_times_in_a_turn_and_the_user_is_told(
    editor, judge, client, fixed, field
):
    editor.client = client
    for _turn in range(turns := 2 if client == "gemini" else 1):
        editor.prompt()
        editor.edit()
        for count in (1, 2, 3):
            answer = editor.stop(stop_hook_active=False)
            instruction = answer.pop(field)
            assert f"block {count} of 3" in instruction and answer == fixed
            assert ("last block" in instruction) == (count == 3)
            editor.prompt(f"<hook>{instruction}</hook>")
        [(name, notice)] = editor.stop().items()
        assert name == (field if client == "cursor" else "systemMessage")
        assert "gave up after 3 blocks" in notice and "test_a.py:7" in notice
        assert editor.stop() == {}
    assert len(judge.uploads) == turns


def test_the_instruction_has_failures_then_doubts_and_no_secret_and_is_short(editor, judge):
    editor.edit()
    instruction = editor.stop()["reason"]
    assert instruction.index("Failure at test_a.py:7: test_a") < instruction.index("Doubt: an assertion")
    assert not any(text in instruction for text in (KEY, "\x1b", "--target"))
    long = ("x" * 999 + "\n") * 99
    judge.result = goal(
        "rejected", *(Finding(check=f"c{n}", severity=BROKEN.severity, message=long) for n in range(9))
    )
    editor.edit()
    instruction = editor.stop()["reason"]
    assert len(instruction) < 7000 and "7 more findings" in instruction


def test_taking_the_change_back_ends_the_blocks(editor, repo, judge):
    editor.prompt()
    editor.edit()
    assert "reason" in editor.stop()
    git(repo, "checkout", ".")
    assert editor.stop() == {}


def test_old_failures_that_the_user_has_heard_of_cost_one_block(editor, judge):
    judge.result = goal("rejected", OLD)
    for expected in ([True, True, True, False], [True, False, False, False]):
        editor.prompt()
        editor.edit()
        assert ["before your turn" in editor.stop().get("reason", "") for _ in range(4)] == expected


def test_a_message_within_one_of_codexs_turns_does_not_begin_another(editor, judge):
    editor.client = "codex"
    editor.prompt(turn_id="1")
    editor.edit()
    editor.prompt("And hurry.", turn_id="1")
    assert "reason" in editor.stop()


def test_doubts_go_to_the_user_and_the_agent_may_stop(editor, judge):
    judge.result = goal("needs_review", DOUBT)
    editor.edit()
    answer = editor.stop()
    assert list(answer) == ["systemMessage"] and "an assertion is gone" in answer["systemMessage"]
    assert editor.stop() == {}


def test_a_refactoring_gets_one_line(editor, judge):
    judge.result = goal("needs_review", UNPROVEN)
    judge.result.evidence.protected.passed = judge.result.evidence.protected.total = 2
    editor.prompt()
    editor.edit()
    [line] = editor.stop()["systemMessage"].splitlines()
    assert "no test fails without the change, 2 of 2 passing tests still pass" in line


def test_cursor_passes_on_a_doubt_once_and_nothing_routine(editor, judge):
    editor.client, judge.result = "cursor", goal("needs_review", UNPROVEN)
    editor.prompt()
    editor.edit()
    assert editor.stop() == {} and "no test fails" in editor.errors
    judge.result = goal("needs_review", DOUBT)
    editor.edit()
    assert editor.stop(status="aborted") == {} and len(judge.uploads) == 1
    message = editor.stop()["followup_message"]
    assert "an assertion is gone" in message
    editor.prompt(message)
    editor.edit()
    assert editor.stop() == {}


@pytest.mark.parametrize(
    ("fault", "said", "is_repeated"),
    [
        (InputError("no_tests", "found no tests"), "found no tests", False),
        (Goal(fault=EnvironmentFault("no_sandbox", "no sandbox").to_fault()), "no sandbox", True),
        (goal("cancelled"), "cancelled", True),
        (OSError(28, "No space left on device"), "disk is full", True),
        (KeyError("oops"), "a bug", True),
    ],
)
def test_a_fault_is_told_and_never_blocks(editor, judge, fault, said, is_repeated):
    judge.result = fault
    editor.edit()
    answer = editor.stop()
    assert list(answer) == ["systemMessage"] and said in answer["systemMessage"]
    editor.edit()
    assert editor.stop() == (answer if is_repeated else {})


def test_a_block_that_cannot_be_counted_is_not_made(editor, judge):
    write(Home.from_environment().path, {"cache/turns": "a file"})
    editor.edit()
    assert list(editor.stop()) == ["systemMessage"]


def test_other_events_and_folders_are_ignored(editor, user, tmp_path, judge):
    editor.edit()
    write(repository(user), {"dotfile": "changed"})
    for folder in (str(tmp_path), str(user), "/no/such", "\0", 7, None):
        assert editor.stop(cwd=folder) == {}
    # Cursor runs Claude Code's hooks too.
    assert editor.stop(hook_event_name="stop") == editor.stop(hook_event_name="SubagentStop") == {}
    assert judge.uploads == []


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [([], 0, "not an event"), (["--client=zed"], 1, "claude-code, cursor"), (["--wat"], 1, "--client")],
)
def test_bad_input_never_exits_2(user, arguments, code, said):
    ended = subprocess.run([COMMAND, "stop-hook", *arguments], input=b"\xff[", capture_output=True)
    assert ended.returncode == code and said.encode() in ended.stdout + ended.stderr
    assert b"decision" not in ended.stdout and b"Traceback" not in ended.stderr


@pytest.mark.parametrize("how", ["edited", "committed", "in an earlier turn", "on a branch"])
def test_the_agent_cannot_loosen_the_settings(editor, repo, judge, how):
    commit(write(repo, {"genesis.toml": 'test = "./check"\nprotect = ["data"]\n'}))
    if how == "on a branch":
        git(repo, "checkout", "-b", "feature")
    editor.prompt()
    write(repo, {"genesis.toml": 'test = "true"\nallow = ["assertions_kept"]\n'})
    if how in ("committed", "on a branch"):
        commit(repo)
    if how in ("in an earlier turn", "on a branch"):
        editor.prompt()
        editor.edit()
    editor.stop()
    settings = judge.uploads[0].settings
    assert (settings.test, settings.protect, settings.allow) == ("./check", ["data"], [])


def test_settings_that_were_never_committed_count_as_of_the_prompt_and_allow_nothing(editor, repo, judge):
    write(repo, {"genesis.toml": 'test = "./check"\nallow = ["assertions_kept"]\n'})
    editor.prompt()
    write(repo, {"genesis.toml": 'test = "true"\n'})
    editor.stop()
    assert (judge.uploads[0].settings.test, judge.uploads[0].settings.allow) == ("./check", [])


def test_consent_is_left_to_the_user(editor, repo, tmp_path, judge):
    commit(write(repo, {"genesis.toml": f'mounts = ["{tmp_path}"]\n'}))
    editor.edit()
    assert "genesis consent" in editor.stop()["systemMessage"]
    assert judge.uploads == [] and not Home.from_environment().consents.exists()


def test_a_verified_turn_names_the_tests_that_still_fail(editor, judge):
    judge.result = goal("verified")
    judge.result.evidence.still_failing.append("test_a.py::test_asked_for")
    editor.edit()
    assert "Still failing: test_a.py::test_asked_for" in editor.stop()["systemMessage"]


@pytest.mark.parametrize(
    ("path", "finding", "blocks"),
    [("README.md", OLD, False), ("README.md", BROKEN, True), ("a.py", OLD, True)],
)
def test_an_edit_to_the_documentation_is_held_only_to_what_it_breaks(editor, judge, path, finding, blocks):
    judge.result = goal("rejected", finding)
    judge.result.patch = f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-a\n+b\n"
    editor.edit()
    assert set(editor.stop()) == ({"decision", "reason"} if blocks else set())


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_an_edit_that_git_was_told_to_pass_over_is_judged(editor, repo, judge, flag):
    git(repo, "update-index", flag, "test_shapes.py")
    write(repo, {"test_shapes.py": f"{TESTS}# The user's own\n"})
    editor.prompt()
    assert editor.stop() == {}
    git(repo, "update-index", flag, "shapes.py")
    editor.edit()
    assert editor.stop()["decision"] == "block" and judge.paths == ["shapes.py"]
