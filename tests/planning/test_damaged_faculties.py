"""Whatever stands behind a faculty's port, a goal gets its result."""

from dataclasses import replace
from threading import Event

import pytest

from genesis_cluster.core.planning import patience
from genesis_cluster.errors import TransientFault
from genesis_cluster.v1.goal_pb2 import Status
from genesis_cluster.v1.planner_pb2 import ListGoalsRequest
from tests.in_process import HOSTED
from tests.instance import FIX, shapes, write
from tests.proposers.agent.scripted import Scripted, call


class Damaged:
    """Every method raises `error`, or hangs if there is none."""

    def __init__(self, error):
        self.error, self.called, self.over = error, [], Event()

    def __getattr__(self, name):
        def method(*arguments):
            self.called.append(name)
            if not self.error:
                self.over.wait()
            raise self.error or TransientFault("over", "the test is over")

        return method


@pytest.fixture
def damage(in_process):
    def damage(error):
        damaged.append(faculty := Damaged(error))
        in_process.services = replace(in_process.services, memory=faculty, advisor=faculty, tools=faculty)
        in_process.restart()
        return faculty

    damaged = []
    yield damage
    damaged[0].over.set()


@pytest.mark.parametrize("error", [ImportError("no module"), None], ids=["fails", "hangs"])
def test_an_agent_finishes_its_goal_without_memory_learning_or_tools(
    in_process, damage, tmp_path, monkeypatch, error
):
    monkeypatch.setattr(patience, "PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(patience, "MOST_SHARE_OF_BUDGET", 0.0002)
    faculty = damage(error)
    in_process.model = Scripted([call("create", path="answer", content="4"), call("submit")])
    repo = write(tmp_path / "repo", {"README": "Answer."})
    goal = in_process.until(in_process.submit(repo, test="test -e answer", models=HOSTED))
    assert (goal.status, goal.proposer) == (Status.STATUS_NEEDS_REVIEW, "agent")
    assert {"capsule", "advise", "offer"} <= set(faculty.called)
    assert "went on without some tools" in str(in_process.planner.journal(goal.id))
    assert in_process.planner.note_use(goal.id, False) == ""
    assert [each.id for each in in_process.planner.page(ListGoalsRequest()).goals] == [goal.id]
    assert [state.goal.id for state in in_process.records.goals.episodes_due()] == [goal.id]


def test_a_verdict_neither_wakes_memory_nor_waits_for_its_episode(in_process, damage, tmp_path, monkeypatch):
    # With this much patience, a verdict that waited would never come.
    monkeypatch.setattr(patience, "PATIENCE_SECONDS", 86400)
    faculty = damage(None)
    goal = in_process.until(in_process.submit(shapes(tmp_path / "repo"), patch=FIX.encode()))
    assert goal.status == Status.STATUS_VERIFIED
    assert set(faculty.called) <= {"review"}
