"""Learning through a real planner, evaluator and sandboxes."""

import difflib
import math

import pytest

from genesis_cluster.stored.learning_pb2 import Priors
from genesis_cluster.v1.dream_pb2 import RetireSchemaRequest, Stage
from genesis_cluster.v1.goal_pb2 import Status
from genesis_cluster.v1.memory_pb2 import GetMemoryRequest
from genesis_cluster.v1.workspace_pb2 import FileState
from tests.instance import BEYOND_SEARCH, shapes, write
from tests.learning.projects import FIRST, FIRST_FIXED, SECOND
from tests.office import HOSTED

PATCH = "".join(
    difflib.unified_diff(
        FIRST["app.py"].splitlines(True), FIRST_FIXED.splitlines(True), "a/app.py", "b/app.py"
    )
)


def hidden(office, check):
    test = f"from app import *\ndef test_more():\n    assert {check}\n"
    return office.crew.judge.hold_tests([FileState(path="test_more.py", content=test.encode())])


@pytest.fixture
def teach(office, tmp_path):
    return lambda **fields: office.until(
        office.submit(write(tmp_path / "first", FIRST), patch=PATCH.encode(), **fields)
    )


@pytest.fixture
def ask(office, tmp_path):
    budget = {"max_candidates": 10}
    return lambda **fields: office.until(
        office.submit(write(tmp_path / "second", SECOND), budget=budget, **fields)
    )


def test_a_fix_that_spells_out_a_value_from_a_secret_file_is_not_learned(office, teach, tmp_path):
    write(tmp_path / "first", {".env": "QUEUE_PASSWORD=post\n"})
    assert not office.planner.note_use(teach().id, False)


def test_an_applied_fix_is_made_again_in_another_project_until_it_is_undone(office, teach, ask):
    taught = teach()
    assert not office.experience.library.all()
    schema_id = office.planner.note_use(taught.id, False)
    assert not ask(faculties={"schemas": False}).patch
    goal = ask()
    assert (goal.status, goal.proposer, goal.schema) == (Status.STATUS_VERIFIED, "schema", schema_id)
    assert goal.usage.candidates == 1
    assert '+    return label, deliver(address, channel="post")' in goal.patch

    office.planner.note_use(goal.id, False)
    office.planner.note_use(goal.id, False)
    schema = office.experience.library.find(schema_id)
    assert (schema.stage, schema.confidence, schema.project) == (Stage.STAGE_PROMOTED, 0.75, "first")
    assert (schema.tried, schema.passed) == (1, 1)
    office.planner.note_use(goal.id, True)
    assert office.experience.library.find(schema_id).stage == Stage.STAGE_TRIAL
    office.planner.note_use(taught.id, True)
    assert not ask().patch


def test_hidden_tests_that_pass_accept_a_fix_and_those_that_fail_teach_nothing(office, teach, ask):
    assert teach(hidden_tests=hidden(office, "notify('z') == 1")).status == Status.STATUS_REJECTED
    assert not office.experience.library.all()
    taught = teach(hidden_tests=hidden(office, "notify('z') == 'post:z'"))
    assert ask(hidden_tests=hidden(office, "False")).status == Status.STATUS_REJECTED
    [schema] = office.experience.library.all()
    assert [each.source for each in schema.precedents] == [f"goal {taught.id}"]

    office.experience.library.retire(RetireSchemaRequest(id=schema.id[:4]))
    office.planner.note_use(taught.id, False)
    assert not office.experience.library.in_use()


def test_surprise_is_measured_against_the_expectation_and_strengthens_the_episode(office, tmp_path, ask):
    def episode(goal, project):
        return office.memory.get(GetMemoryRequest(project=project, id=f"goal-{goal.id}"))

    won, lost = office.until(office.submit(shapes(tmp_path / "shapes"))), ask(faculties={"surprise": False})
    assert won.surprise == pytest.approx(-math.log2(won.expectation.chosen.success))
    assert lost.surprise == pytest.approx(-math.log2(1 - lost.expectation.chosen.success))
    assert (won.expectation.basis, lost.expectation.basis) == (0, 1)
    assert (episode(won, "shapes").surprise, episode(lost, "second").surprise) == (won.surprise, 0)
    office.experience.review(office.records.goals.find(won.id))
    assert office.experience.progress().calibration.goals == 2


def test_priors_change_the_order_of_the_search_but_not_its_likelihoods(office, tmp_path):
    def tried(**fields):
        goal = office.until(office.submit(write(tmp_path / "r", BEYOND_SEARCH), **fields))
        return [each for event in office.records.goals.journal(goal.id) for each in event.batch_tried.tried]

    usual = tried()
    office.experience.set_priors(Priors(families={usual[0].kind: 1 / 3, usual[-1].kind: 3}))
    tilted = tried(faculties={"priors": True})
    assert [each.key for each in tilted] != [each.key for each in usual]
    assert {each.key: each.likelihood for each in tilted} == {each.key: each.likelihood for each in usual}
    assert [each.key for each in tried()] == [each.key for each in usual]


def test_the_prompt_that_gave_the_patch_gets_the_credit(office, tmp_path):
    goal = office.until(office.submit(write(tmp_path / "r", BEYOND_SEARCH), models=HOSTED))
    assert goal.proposer == "rewrite"
    [credited] = [each for each in office.experience.progress().askings if each.successes]
    assert (credited.model, credited.prompt) == ("scripted", office.model.prompts[0].name)
