from dataclasses import replace

import pytest

from genesis_cluster.base.storage.database import Database
from genesis_cluster.config import NodeSettings, Settings
from genesis_cluster.core.ports import Problem
from genesis_cluster.faculties.learning.schemas.generalising import generalise
from genesis_cluster.faculties.mind.temperament import gauges, impressions
from genesis_cluster.faculties.mind.temperament.advisor import TemperamentAdvisor
from genesis_cluster.faculties.trust.gate import Gate
from genesis_cluster.internal.testing_pb2 import Acceptance, TestReport
from genesis_cluster.v1.dream_pb2 import Precedent
from genesis_cluster.v1.goal_pb2 import Status
from genesis_cluster.v1.workspace_pb2 import Changes
from tests.in_process import HOSTED
from tests.instance import BEYOND_SEARCH, write
from tests.learning.projects import FIRST, FIRST_FIXED, SECOND
from tests.proposers.agent.scripted import call
from tests.proposers.agent.test_agent import answer, planned, problem_for

LONG_WORK = {"batch_tried": {"proposer": "search"}, "spent": {"seconds": 3000}}
BOTH = {"models": ["small"], "larger": "big"}


def starts(policy):
    return {lane.proposer: lane.seconds for lane in policy.lanes}


@pytest.fixture
def schema(life):
    """One that has been applied once, and a problem that it matches."""
    before, after = (
        [{"path": "app.py", "content": t.encode(), "mode": 0o644}] for t in (FIRST["app.py"], FIRST_FIXED)
    )
    schema = generalise(Changes(before=before, after=after))
    life.experience.library.cite([(schema, Precedent(source="first", accepted=True))])
    test = {"id": "t", "outcome": "OUTCOME_FAILED", "message": "ImportError: cannot import name 'send'"}
    survey = TestReport(tests=[test | {"coverage": {"app.py": {"numbers": [1, 4]}}}])
    files = {path: text.encode() for path, text in SECOND.items()}
    return schema, Problem("", files, Acceptance(targets=["t"]), survey, 0, "pytest")


def test_a_neutral_record_leaves_the_policy_as_it_is(life, schema):
    life.solved()
    life.unsolved()
    steered, plain = life.policies(schema[1], description="faster", **BOTH)
    assert steered == plain and steered.schemas


def test_frustration_puts_the_larger_model_in_the_smaller_ones_place(life):
    life.unsolved(3)
    steered, plain = life.policies(**BOTH)
    assert starts(plain) == {"search": 0, "rewrite": 20, "agent": 200}
    assert starts(steered) == {
        "search": 0,
        "rewrite-larger": 20,
        "agent-larger": 200,
        "rewrite": 170,
        "agent": 350,
    }
    assert (steered.expectation.chosen.plan, steered.expectation.alternatives[0].plan) == (
        "escalated",
        "usual",
    )
    assert life.gauge("frustration").last.text.endswith("began with the larger model, big")


def test_frustration_says_so_when_it_has_no_larger_model_to_turn_to(life):
    fault = {"faulted": {"proposer": "rewrite", "fault": {"code": "model_unreachable"}}}
    for _ in range(3):
        life.ended(fault, models=["big"])
    for larger, told in ((None, "no larger_model is set"), ("big", "big is quarantined")):
        steered, plain = life.policies(models=["small"], larger=larger)
        assert steered.lanes == plain.lanes and life.gauge("frustration").last.text.endswith(told)


def test_low_confidence_halves_the_head_start_of_edit_search(life):
    for _ in range(4):
        life.ended(*life.found("rewrite"), models=["small"])
    steered, plain = life.policies()
    assert steered == plain and not life.gauge("confidence").HasField("last")
    assert starts(life.policies(models=["small"])[0]) == {"search": 0, "rewrite": 10, "agent": 190}
    assert life.gauge("confidence").last.text.endswith("from 20 s to 10 s")


def test_caution_keeps_to_promoted_schemas(life, schema):
    schema, problem = schema
    for _ in range(2):
        life.advisor.note_use(life.solved(), True)
    steered, _ = life.policies(problem)
    assert not steered.schemas and "schema" not in starts(steered)
    assert schema.id in life.gauge("caution").last.text
    life.experience.library.cite([(schema, Precedent(source="second", accepted=True))])
    assert life.policies(problem)[0].schemas


def test_a_quarantined_schema_is_left_out_until_it_is_released(life, schema):
    schema, problem = schema
    for _ in range(3):
        life.ended(*life.found("schema", schema.id, "STATUS_REJECTED"))
    assert not life.policies(problem, faculties=Settings().faculties())[0].schemas
    life.advisor.release(f"schema:{schema.id}")
    assert life.policies(problem)[0].schemas


def test_low_energy_caps_the_agents_plan(life):
    life.ended(LONG_WORK)
    steered, _ = life.policies(models=["small"], description="add a command")
    assert life.gauge("energy").last.text.endswith("capped at 3 steps")
    fresh = problem_for("add a command")
    tired, steps = replace(fresh, policy=steered), [("create", f"{name}.txt") for name in "abcd"]
    assert "accepted" in answer(planned(*steps), fresh)
    assert "too many steps: 3 at most" in answer(planned(*steps), tired)
    assert "accepted" in answer(planned(*steps[:3]), tired)
    first = [planned(steps[0]), call("create", path="a.txt", content="a"), call("done")]
    assert "too many steps: 2 at most" in answer([*first, planned(*steps[1:])], tired)


@pytest.mark.parametrize(
    ("settings", "goal", "escalated", "capped"),
    [
        ({}, {}, True, True),
        ({"mind_without": ["emotions"]}, {}, False, True),
        ({"mind_without": ["energy"]}, {}, True, False),
        ({"profile": "minimal"}, {}, False, False),
        ({"mind": False}, {}, False, False),
        ({}, {"faculties": {"mind": False, "temperament": True}}, False, False),
        ({}, {"faculties": Settings().faculties()}, False, False),
        ({}, {"experiment": "e1"}, False, False),
    ],
)
def test_each_switch_turns_off_its_own_decisions(life, settings, goal, escalated, capped):
    for _ in range(3):
        life.ended(LONG_WORK)
    life.restart(**settings)
    steered, plain = life.policies(**BOTH, **goal)
    assert (steered.lanes != plain.lanes, bool(steered.most_steps)) == (escalated, capped)


def test_a_bug_in_the_mind_costs_a_goal_nothing(life, monkeypatch):
    monkeypatch.setattr(gauges, "emotions", None)
    monkeypatch.setattr(impressions, "of_ending", None)
    life.solved()
    steered, plain = life.policies(**BOTH)
    assert steered == plain and len(life.experience.outcomes()) == 1


def test_after_real_failures_the_larger_model_solves_the_next_goal(in_process, tmp_path, monkeypatch):
    monkeypatch.setattr("genesis_cluster.faculties.mind.temperament.leaning.FRUSTRATED", 0.3)
    gate = Gate(trusted := Database(in_process.home.trust))
    advisor = TemperamentAdvisor(
        in_process.home, NodeSettings(), in_process.learned, in_process.experience, in_process.records, gate
    )
    in_process.services = replace(in_process.services, advisor=advisor)
    in_process.restart()
    repo = write(tmp_path / "shapes", BEYOND_SEARCH)
    assert not in_process.until(in_process.submit(repo, budget={"max_candidates": 1})).patch
    models = HOSTED | {"larger": {"name": "big"}}
    goal = in_process.until(in_process.submit(repo, models=models, faculties={"temperament": True}))
    assert (goal.status, goal.proposer) == (Status.STATUS_VERIFIED, "rewrite-larger")
    assert "I solved 1 of my last 2 goals" in advisor.temperament().narrative
    trusted.close()
