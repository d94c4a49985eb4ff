import threading

import pytest

from genesis_cluster.core.planning import planner as planner_module
from genesis_cluster.core.planning import records as records_module
from genesis_cluster.core.planning.proposer_registry import PROPOSERS, Role
from genesis_cluster.core.planning.token_budget import BudgetedModel, TokenBudget, TokensSpent
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.internal.model_pb2 import Completion, Prompt
from genesis_cluster.internal.search_pb2 import Candidate, Edit
from genesis_cluster.v1.goal_pb2 import State, Status
from genesis_cluster.v1.planner_pb2 import ListGoalsRequest
from tests.in_process import HOSTED, ScriptedModel
from tests.instance import BEYOND_SEARCH, FIX, MODEL_FIX, eventually, shapes, write


@pytest.fixture
def hard(tmp_path):
    return write(tmp_path / "hard", BEYOND_SEARCH)


def test_the_model_repairs_what_the_search_cannot_and_its_tokens_are_counted(in_process, hard):
    goal = in_process.until(in_process.submit(hard, models=HOSTED))
    assert goal.proposer == "rewrite", goal
    assert "pentagon" in goal.patch
    calls = len(in_process.model.prompts)
    assert goal.usage.model_tokens == 340 * calls
    assert goal.usage.input_tokens == {"openai:scripted": 300 * calls}
    assert goal.usage.output_tokens == {"openai:scripted": 40 * calls}


@pytest.mark.long
def test_code_that_stops_conftest_from_loading_is_repaired_by_the_search(in_process, tmp_path):
    files = {
        "sizes.py": "SIZES = (1, 2)\nLARGEST = SIZES[2]\n",
        "conftest.py": "import sizes\n",
        "test_sizes.py": "from sizes import *\ndef test_largest(): assert LARGEST == max(SIZES) == 2\n",
    }
    goal = in_process.until(in_process.submit(write(tmp_path / "sizes", files)))
    assert goal.status == Status.STATUS_VERIFIED, goal
    assert "+LARGEST = SIZES[" in goal.patch


def test_a_token_budget_that_buys_nothing_makes_no_call(in_process, hard):
    goal = in_process.until(in_process.submit(hard, models=HOSTED, budget={"max_tokens": 10}))
    assert (goal.status, in_process.model.prompts) == (Status.STATUS_BUDGET_EXCEEDED, [])
    assert "--max-tokens" in goal.reasons[0]


def test_a_call_is_cut_to_what_the_budget_has_left():
    model, token_budget = ScriptedModel(), TokenBudget(limit=1000, spent=650)
    prompt = Prompt(turns=[{"text": "fix"}], max_output_tokens=500, samples=4)
    BudgetedModel(model, token_budget).complete(prompt, threading.Event())
    assert model.prompts[0].samples == 1
    assert 0 < model.prompts[0].max_output_tokens < 350
    with pytest.raises(TokensSpent):
        BudgetedModel(model, token_budget).complete(prompt, threading.Event())


def test_the_time_limit_interrupts_a_run(in_process, tmp_path):
    goal = in_process.until(
        in_process.submit(shapes(tmp_path / "slow", pause=600), budget={"max_seconds": 0.5})
    )
    assert goal.status == Status.STATUS_BUDGET_EXCEEDED


def test_one_seed_gives_one_order_of_candidates(in_process, hard):
    goals = [in_process.submit(hard, seed=5) for _ in range(2)]
    assert [in_process.until(goal).status for goal in goals] == [Status.STATUS_FAILED] * 2
    assert in_process.tried(goals[0]) == in_process.tried(goals[1]) != []


def test_a_resumed_goal_runs_no_candidate_twice_and_waits_for_its_key(in_process, hard):
    in_process.model.complete = lambda prompt, cancel, on_text=None: cancel.wait() and Completion()
    models = {"endpoints": [{"provider": "PROVIDER_OPENAI", "key_name": "KEY"}]}
    goal_id = in_process.submit(hard, {"KEY": "first-secret"}, models=models)
    eventually(lambda: in_process.keys_seen)
    in_process.restart()

    assert in_process.until(goal_id, State.STATE_WAITING).missing_keys == ["KEY"]
    assert not in_process.planner.busy()
    assert b"first-secret" not in (in_process.home.goals / "data.mdb").read_bytes()
    in_process.model = ScriptedModel()
    in_process.planner.supply_keys(goal_id, {"KEY": "second-secret"})

    assert "pentagon" in in_process.until(goal_id).patch
    assert in_process.keys_seen[-1] == {"KEY": "second-secret"}
    tried = in_process.tried(goal_id)
    assert len(tried) == len(set(tried)) > 1


def test_a_bug_in_one_proposer_leaves_the_others_at_work(in_process, hard):
    in_process.model.complete = lambda *_: 1 / 0
    goal = in_process.until(in_process.submit(hard, models=HOSTED))
    assert goal.status == Status.STATUS_FAILED
    assert not goal.HasField("fault")
    assert "ZeroDivisionError" in goal.reasons[-1]


def test_a_goal_submitted_twice_exists_once(in_process, tmp_path):
    spec = in_process.spec(shapes(tmp_path / "repo"), patch=FIX.encode())
    first, second = (in_process.planner.submit("abcdefgh", spec, {}) for _ in range(2))
    assert first.created == second.created
    assert len(in_process.planner.page(ListGoalsRequest()).goals) == 1


def test_goals_are_listed_in_pages(in_process, tmp_path):
    repo = shapes(tmp_path / "repo")
    ids = [in_process.submit(repo, models={"endpoints": [{"key_name": "ABSENT"}]}) for _ in range(3)]
    first = in_process.planner.page(ListGoalsRequest(page_size=2))
    rest = in_process.planner.page(ListGoalsRequest(page_size=2, page_token=first.next_page_token))
    assert [goal.id for goal in (*first.goals, *rest.goals)] == ids[::-1]
    assert rest.next_page_token == ""


def test_a_checkpoint_that_cannot_be_stored_is_reported_and_the_goal_then_goes_on(
    in_process, tmp_path, monkeypatch
):
    def full(event, state):
        raise EnvironmentFault("disk_full", "the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(in_process.records.goals, "checkpoint", full)
        goal_id = in_process.submit(shapes(tmp_path / "repo"), patch=FIX.encode())
        with pytest.raises(EnvironmentFault, match="disk is full"):
            in_process.until(goal_id)
    assert in_process.until(goal_id).status == Status.STATUS_VERIFIED


def test_a_peers_goal_that_has_stalled_goes_on_without_a_watcher(in_process, tmp_path, monkeypatch, caplog):
    def full(event, state):
        raise EnvironmentFault("disk_full", "the disk is full")

    spec = in_process.spec(shapes(tmp_path / "repo"), patch=FIX.encode())
    state = planner_module.admit("lentgoal", spec, in_process.records)
    state.borrower = state.experiment = "ann"
    with monkeypatch.context() as patch:
        patch.setattr(in_process.records.goals, "checkpoint", full)
        in_process.planner.take_on(state, {})
        eventually(lambda: "is stalled" in caplog.text)

    def has_begun():
        in_process.planner.follow_clients()
        return in_process.records.goals.find("lentgoal").version

    eventually(has_begun)
    assert in_process.planner.cancel("lentgoal").state == State.STATE_DONE


def test_old_snapshots_are_collected_and_patches_are_kept(in_process, tmp_path, monkeypatch):
    goal = in_process.until(in_process.submit(shapes(tmp_path / "repo"), patch=FIX.encode()))
    snapshot = goal.evidence.snapshot
    in_process.planner.tidy()
    monkeypatch.setattr(planner_module, "UPLOAD_GRACE_SECONDS", 0)
    in_process.planner.tidy()
    assert in_process.planner.missing_blobs([snapshot]) == []

    monkeypatch.setattr(records_module, "SNAPSHOT_SECONDS", -10)
    in_process.planner.tidy()
    assert in_process.planner.missing_blobs([snapshot]) == [snapshot]
    assert b"width * height" in in_process.planner.changes(goal.id).after[0].content


@pytest.mark.parametrize(
    "spoil",
    [
        lambda spec: setattr(spec.workspace, "snapshot", "0" * 64),
        lambda spec: setattr(spec.workspace.environment, "test_command", " "),
        lambda spec: setattr(spec.workspace.environment, "root", "relative"),
        lambda spec: setattr(spec.budget, "max_seconds", float("nan")),
        lambda spec: setattr(spec, "description", "x" * 100_001),
        lambda spec: setattr(spec, "patch", b"not a diff"),
    ],
)
def test_a_bad_request_starts_no_goal(in_process, tmp_path, spoil):
    spec = in_process.spec(shapes(tmp_path / "repo"))
    spoil(spec)
    with pytest.raises(InputError):
        in_process.planner.submit("abcdefgh", spec, {})
    assert not in_process.planner.page(ListGoalsRequest()).goals


def test_a_proposer_needs_only_its_place_in_the_registry(in_process, hard, monkeypatch):
    class Appending:
        def __init__(self, problem):
            [(self.path, self.text)] = [(p, t) for p, t in problem.files.items() if not p.startswith("test")]

        def propose(self, limit, cancel):
            text = self.text + b"\n\n" + MODEL_FIX.split("```")[1].removeprefix("python").encode()
            return [Candidate(edits=[Edit(path=self.path, end=len(self.text), replacement=text)])]

        def observe(self, candidate, trial):
            pass

    monkeypatch.setitem(PROPOSERS, "appending", Role(lambda inputs: Appending(inputs.problem)))
    goal = in_process.until(in_process.submit(hard))
    assert (goal.proposer, goal.status) == ("appending", Status.STATUS_VERIFIED), goal
