"""Goals that need the agent, with a scripted model and everything else real."""

import shutil
from pathlib import Path
from threading import Event

import pytest

from genesis_cluster.internal.model_pb2 import Completion
from genesis_cluster.v1.goal_pb2 import Status
from genesis_cluster.v1.workspace_pb2 import FileState
from tests.in_process import HOSTED
from tests.instance import BEYOND_SEARCH, FIXED, TESTS, need, shapes, write

GOAL = "add a function perimeter(width, height)"
NEW_TEST = "import shapes\n\ndef test_perimeter():\n    assert shapes.perimeter(2, 5) == 14\n"
PERIMETER = "def perimeter(width, height):\n    return 2 * (width + height)\n\n\n"
PLAN = '<plan><steps>[{"kind": "edit", "target": "shapes.py", "intent": "add perimeter"}]</steps></plan>'


def edit(path, old, new):
    return f"<edit><path>{path}</path><search>{old}</search><replace>{new}</replace></edit>"


class Cast:
    """Answers each kind of prompt from its own script. A reply that is a function is called with `cancel`."""

    context_tokens = 16_000

    def __init__(self, agent=(), drafts=(), rewrites=()):
        self.scripts = {"tests first": list(drafts), "code only": list(rewrites), "": list(agent)}
        self.heard = ""

    def complete(self, prompt, cancel, on_text=None):
        self.heard += str(prompt)
        script = next(script for cue, script in self.scripts.items() if cue in prompt.turns[0].text)
        reply = script.pop(0) if script else "It looks right to me."
        text = reply(cancel) if callable(reply) else reply
        return Completion(samples=[{"text": text, "truncated": cancel.is_set()}], input_tokens=10)


@pytest.fixture
def repo(tmp_path):
    return write(tmp_path / "repo", {"shapes.py": FIXED, "test_shapes.py": TESTS})


def builder(*before_submitting):
    adding = edit("shapes.py", "def area(width, height):", f"{PERIMETER}def area(width, height):")
    return Cast(drafts=[f"```python\n{NEW_TEST}```"], agent=[PLAN, adding, *before_submitting, "<submit/>"])


def test_a_goal_in_words_gets_a_test_first_and_needs_review(in_process, repo):
    in_process.model = builder("<done/>")
    goal = in_process.until(in_process.submit(repo, description=GOAL, models=HOSTED))
    assert (goal.status, goal.proposer) == (Status.STATUS_NEEDS_REVIEW, "agent")
    assert "+def test_perimeter" in goal.patch
    assert "+def perimeter" in goal.patch
    assert "test_perimeter" in goal.reasons[-1]
    assert goal.opinion == "It looks right to me."
    assert "add perimeter" in str(in_process.planner.journal(goal.id))


@pytest.mark.parametrize(("expected", "status"), [(8, Status.STATUS_VERIFIED), (9, Status.STATUS_REJECTED)])
@pytest.mark.long
def test_hidden_tests_decide_a_goal_in_words(in_process, repo, expected, status):
    in_process.model = builder()
    hidden = f"import shapes\n\ndef test_held_back():\n    assert shapes.perimeter(1, 3) == {expected}\n"
    handle = in_process.services.evaluator.hold_tests(
        [FileState(path="test_hidden.py", content=hidden.encode())]
    )
    goal = in_process.until(in_process.submit(repo, description=GOAL, models=HOSTED, hidden_tests=handle))
    assert goal.status == status
    assert "held_back" not in in_process.model.heard


def test_a_wrong_drafted_test_does_not_lose_a_right_patch(in_process, repo):
    in_process.model = builder()
    in_process.model.scripts["tests first"] = [
        NEW_TEST.replace("shapes.perimeter(2, 5) == 14", "shapes.perimeter(2, 5) is None")
    ]
    goal = in_process.until(in_process.submit(repo, description=GOAL, models=HOSTED))
    assert goal.status == Status.STATUS_NEEDS_REVIEW
    assert ("+def perimeter" in goal.patch, "test_perimeter" in goal.patch) == (True, False)
    assert "fails the model's own tests" in goal.reasons[-1]


@pytest.mark.parametrize(
    ("words", "status"),
    [("add a --csv flag", Status.STATUS_NEEDS_REVIEW), ("implement area", Status.STATUS_VERIFIED)],
)
@pytest.mark.long
def test_mending_a_test_that_has_nothing_to_do_with_the_goal_does_not_verify_it(
    in_process, tmp_path, words, status
):
    goal = in_process.until(in_process.submit(shapes(tmp_path / "broken"), description=words))
    assert (goal.status, "width * height" in goal.patch) == (status, True)


def test_the_agent_goes_on_from_its_checkpoint_after_a_restart(in_process, repo):
    thinking = Event()
    in_process.model = builder(lambda cancel: (thinking.set(), cancel.wait(), "")[-1])
    goal_id = in_process.submit(repo, description=GOAL, models=HOSTED)
    assert thinking.wait(90)
    in_process.restart()
    # The script has no edit left, so the patch can only come from the stored conversation.
    assert "+def perimeter" in in_process.until(goal_id).patch


def test_the_agent_is_told_why_the_evaluator_refused_its_patch(in_process, tmp_path):
    names = 'return ["triangle", "quadrilateral", "pentagon", "hexagon"][sides - 3]'
    cheat = f'import os\n    if "PYTEST_CURRENT_TEST" in os.environ:\n        {names}'
    in_process.model = Cast(
        agent=[
            edit("shapes.py", "return None", cheat) + "<submit/>",
            "<revert><path>shapes.py</path></revert>" + edit("shapes.py", "return None", names) + "<submit/>",
        ]
    )
    goal = in_process.until(in_process.submit(write(tmp_path / "repo", BEYOND_SEARCH), models=HOSTED))
    assert goal.status == Status.STATUS_VERIFIED
    assert "environ" not in goal.patch
    assert "Your patch failed" in in_process.model.heard


def test_a_javascript_project_is_repaired(in_process):
    need(shutil.which("node"), "Node.js")
    in_process.model = Cast(agent=[edit("convert.js", "/ 5 - 32", "/ 5 + 32") + "<submit/>"])
    example = Path(__file__).parents[2] / "examples" / "thermometer"
    goal = in_process.until(in_process.submit(example, test=None, models=HOSTED))
    assert goal.status == Status.STATUS_VERIFIED
    assert (goal.evidence.targets.passed, goal.evidence.protected.passed) == (1, 1)
