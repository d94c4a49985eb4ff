"""Real sandboxes, and a few of the real tasks."""

import json
import os
from contextlib import nullcontext
from threading import Event

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.client.improvements import freeze_stage
from genesis_cluster.config import Settings
from genesis_cluster.core.sandbox.isolation.backends import open_sandbox
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.faculties.improvement import certification
from genesis_cluster.faculties.improvement.certification import Certifier
from genesis_cluster.faculties.improvement.comparison import Examination
from genesis_cluster.faculties.improvement.relay import Relay
from genesis_cluster.faculties.improvement.staging import TEST_COMMAND, staged
from genesis_cluster.faculties.improvement.tasks import HELD_OUT, held_out_tasks
from genesis_cluster.faculties.improvement.versions import PROPOSERS, Versions
from genesis_cluster.v1.goal_pb2 import Goal, Status
from tests.improvement.patches import FAMILIES, PROMPTS, appending, replacing, small_checkout
from tests.in_process import ScriptedModel

pytestmark = pytest.mark.slow

TASKS = {task.name: task for task in held_out_tasks()}


@pytest.fixture(scope="module")
def certifier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certifier")
    home = Home(folder / "home")
    with staged(small_checkout(folder / "checkout"), None) as stage:
        workspace = freeze_stage(home, Settings.model_construct(), stage).workspace
        yield Certifier(Versions(home), stage, workspace, nullcontext, lambda message: None)


@pytest.fixture
def suite(certifier, tmp_path):
    sandbox = open_sandbox(certifier.workspace.limits.isolation, tmp_path)
    return Suite(sandbox, Tree.of_folder(certifier.stage.root), certifier.workspace, Event())


def passed(certifier, status=Status.STATUS_VERIFIED, **evidence):
    usual = {"snapshot": certifier.workspace.snapshot, "test_command": TEST_COMMAND}
    return Goal(
        id="abcd1234", status=status, evidence=usual | {"protected": {"passed": 1, "total": 1}} | evidence
    )


def test_each_task_fails_a_test_until_it_is_solved():
    assert len(TASKS) >= 25
    for task in TASKS.values():
        tests = [line.strip() for line in task.tests.splitlines() if "assert" in line]
        exec(task.solution + "\n".join(tests), {})
        with pytest.raises((AssertionError, LookupError, ZeroDivisionError)):
            exec(task.program + "\n".join(tests), {})


def test_a_version_that_solves_fewer_tasks_is_not_signed(certifier, monkeypatch):
    monkeypatch.setattr(certification, "held_out_tasks", lambda: [TASKS["fahrenheit"], TASKS["is_leap"]])
    worse = replacing(FAMILIES, "    (operators.change_operator, 0.6),\n", "")
    _, refusals = certifier.certify(passed(certifier), worse)
    assert refusals == ["regression: the search proposer solves 1 of 2 held-out tasks, down from 2"]
    assert certifier.versions.all() == []


def test_no_version_is_signed_without_its_tests_its_invariants_or_a_model_for_its_prompts(certifier):
    harmless = appending("# A remark.")
    for goal, changes in [
        (passed(certifier, Status.STATUS_REJECTED), harmless),
        (passed(certifier, protected={"passed": 1, "total": 2}), harmless),
        (passed(certifier, protected={}), harmless),
        (passed(certifier, test_command="true"), harmless),
        (passed(certifier, snapshot="another"), harmless),
        (passed(certifier), appending("import os")),
    ]:
        assert certifier.certify(goal, changes)[1]
    with pytest.raises(InputError, match="--model"):
        certifier.certify(passed(certifier), appending("# A remark.", PROMPTS))
    assert certifier.versions.all() == []


def test_prompts_are_compared_through_a_lent_model_and_a_fix_must_pass_unseen_cases(suite):
    chunks, shift = TASKS["chunks"], TASKS["shift"]
    fitted = "def shift(text, by):\n    return 'bcd' if by == 1 else 'abc'\n"

    def reply(prompt):
        if "def chunks" in str(prompt):
            return f"```python\n{chunks.solution}```"
        return f"```python\n{shift.solution if 'Be general' in str(prompt) else fitted}```"

    model = ScriptedModel(reply)
    model.context_tokens = 32_000
    examination = Examination(suite, [chunks, shift], model, lambda message: None)
    contest = examination.contest("rewrite", replacing(PROMPTS, "Fix the bug.", "Be general.").after)
    assert (contest.before, contest.after, contest.lost) == (1, 2, 0)
    assert shift.hidden[0].split(",")[0].replace('"', "'") not in "".join(map(str, model.prompts))


def test_the_agent_is_compared_too_and_a_model_that_solves_nothing_proves_nothing(suite):
    task = TASKS["fahrenheit"]
    edit = "<edit><path>program.py</path><search>5 - 32</search><replace>5 + 32</replace></edit>"
    model = ScriptedModel(
        lambda prompt: f"{edit}<submit/>" if "it ran" in str(prompt) else "<run>printf 'it %s' ran</run>"
    )
    examination = Examination(suite, [task], model, lambda message: None)
    contest = examination.contest("agent", appending("Agent = None", f"{PROPOSERS}agent/proposer.py").after)
    assert (contest.before, contest.after, contest.lost) == (1, 0, 1)
    model.reply = "I cannot."
    with pytest.raises(EnvironmentFault, match="stronger model"):
        examination.contest("agent", [])


def test_the_code_under_test_runs_confined_and_cannot_read_the_tasks(suite, certifier, tmp_path):
    assert not list(certifier.stage.root.rglob(HELD_OUT.name))
    spy = f"""
import contextlib, json, sys
for attempt in (lambda: print(open({str(HELD_OUT)!r}).read()), lambda: open({str(tmp_path / "out")!r}, "w")):
    with contextlib.suppress(OSError):
        attempt()
open(sys.argv[2], "w").write({json.dumps(["solved"])!r})
raise SystemExit
"""
    examination = Examination(suite, [TASKS["clamp"]], None, print)
    [fix], ended = examination._fixes("search", appending(spy, "genesis_cluster/__init__.py").after, None)
    assert (fix, ended.output.strip()) == ("solved", "")
    assert not examination._is_right(TASKS["clamp"], fix)
    assert not (tmp_path / "out").exists()


def test_the_relay_follows_no_link_waits_on_no_pipe_and_asks_once_for_one_prompt(tmp_path):
    relay, outside = Relay(model := ScriptedModel()), tmp_path / "outside"
    outside.touch()
    (tmp_path / "prompt-0").symlink_to(outside)
    os.mkfifo(tmp_path / "prompt-1")
    for name in ("prompt-2", "prompt-3"):
        (tmp_path / name).touch()
    (tmp_path / "reply-2.draft").symlink_to(outside)
    assert [relay.answer(tmp_path, number) for number in range(5)] == [False, False, True, True, False]
    assert (len(model.prompts), outside.read_bytes()) == (1, b"")
