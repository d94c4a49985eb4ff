"""Candidates that revise tests or delete files, and the limit on what a hosted model may spend."""

from dataclasses import replace

import pytest

from genesis_cluster.core.planning.admission import admit
from genesis_cluster.core.planning.machine import step
from genesis_cluster.core.planning.proposer_registry import PROPOSERS
from genesis_cluster.internal.search_pb2 import Candidate, Edit
from genesis_cluster.stored.goal_pb2 import Event
from genesis_cluster.v1.goal_pb2 import Status
from tests.in_process import HOSTED
from tests.instance import BUGGY, FIXED, TESTS, write

FILES = {"shapes.py": BUGGY, "test_shapes.py": TESTS, "unused.py": ""}


def rewritten(path, text):
    return Edit(path=path, end=len(FILES.get(path, "")), replacement=text.encode())


class Offers:
    def __init__(self, *candidates):
        self.left, self.heard = list(candidates), []

    def propose(self, limit, cancel):
        return [Candidate(edits=sorted(self.left.pop(0), key=lambda e: e.path))] if self.left else None

    def observe(self, candidate, trial):
        self.heard.append(trial.message)


def test_the_agent_may_move_and_add_tests_but_not_drop_a_failing_one(in_process, tmp_path, monkeypatch):
    cheat = [rewritten("test_shapes.py", TESTS.partition("def test_oblong")[0])]
    honest = [
        rewritten("shapes.py", FIXED),
        Edit(path="test_shapes.py", deletes=True),
        rewritten("test_area.py", f"{TESTS}\ndef test_line():\n    assert area(4, 0) == 0\n"),
        Edit(path="unused.py", deletes=True),
    ]
    agent = Offers(cheat, honest)
    for name, role in PROPOSERS.items():
        opened = agent if name == "agent" else Offers()
        monkeypatch.setitem(PROPOSERS, name, replace(role, open=lambda _, opened=opened: opened))
    monkeypatch.setattr("genesis_cluster.core.planning.hosting.tasks.masked_proposer", lambda it, _: it)
    goal = in_process.until(in_process.submit(write(tmp_path / "repo", FILES), models=HOSTED))
    assert (goal.status, goal.proposer) == (Status.STATUS_VERIFIED, "agent"), goal
    assert goal.evidence.added == ["test_area.py::test_line"]
    assert [s.path for s in in_process.planner.changes(goal.id).after if s.absent] == [
        "test_shapes.py",
        "unused.py",
    ]
    assert any("test_oblong" in message for message in agent.heard)


@pytest.mark.parametrize(
    ("provider", "budget", "limit"),
    [
        ("ANTHROPIC", {}, 2_000_000),
        ("OPENAI", {"max_tokens": 9_000_000}, 9_000_000),
        ("OLLAMA", {}, 0),
        ("OLLAMA big:cloud", {}, 2_000_000),
    ],
)
def test_a_hosted_model_has_a_limit_that_the_result_names(in_process, tmp_path, provider, budget, limit):
    provider, _, name = provider.partition(" ")
    models = {"endpoints": [{"provider": f"PROVIDER_{provider}", "name": name}]}
    spec = in_process.spec(write(tmp_path / "repo", FILES), models=models, budget=budget)
    state = admit("abcdefgh", spec, in_process.records)
    assert state.spec.budget.max_tokens == limit
    if limit:
        for event in (Event(started={}), Event(out_of_tokens={"proposer": "agent"}), Event(out_of_time={})):
            state, _ = step(state, event)
        assert f"{limit:,} tokens" in state.goal.reasons[0]
        assert ("the default" in state.goal.reasons[0]) == (not budget)
