"""Real sandboxes and stores; the model is scripted."""

import json
import random
import sys
import uuid

import pytest

from genesis_cluster.client.upload import freeze
from genesis_cluster.config import Settings
from genesis_cluster.errors import InputError, TransientFault
from genesis_cluster.faculties.experiments.comparison import compare, discrepancies
from genesis_cluster.faculties.learning.intervals import paired
from genesis_cluster.internal.cases_pb2 import CasesRequest
from genesis_cluster.v1.experiment_pb2 import CreateExperimentRequest, Experiment
from genesis_cluster.v1.goal_pb2 import Status
from tests.in_process import HOSTED
from tests.instance import FIXED, shapes

RIGHT = "```python\ndef solve(data):\n    return sum(x * x for x in data)\n\nprint(solve([1]))\n```"
WRONG = "```python\ndef solve(data):\n    return sum(data)\n```"
CASES = [
    {"split": f"SPLIT_{split}", "input": json.dumps(given), "output": str(sum(x * x for x in given))}
    for split, given in (
        ("DEVELOPMENT", [1]),
        ("DEVELOPMENT", [2, 3]),
        ("VALIDATION", [4441]),
        ("HIDDEN", [7771]),
    )
]


@pytest.fixture
def bare(in_process, tmp_path):
    (tmp_path / "empty").mkdir()
    upload = freeze(in_process.home, Settings(test_seconds=1), tmp_path / "empty", sys.executable, None)
    in_process.planner.put_blobs(list(map(upload.reader(), upload.digests())))
    return upload.workspace


@pytest.fixture
def create(in_process, bare):
    def create(strategy, task=None, **fields):
        task = task or {"goal": "Sum the squares.", "cases": CASES, "workspace": bare}
        spec = {"tasks": [task | {"id": "t"}], "strategy": f"STRATEGY_{strategy}", "models": HOSTED}
        spec |= {"trials": 1, "budget": {"max_seconds": 60}} | fields
        return in_process.experiments.create(CreateExperimentRequest(id=uuid.uuid4().hex, spec=spec)).id

    return create


@pytest.fixture
def run(in_process, create):
    def run(*arguments, **fields):
        experiment_id = create(*arguments, **fields)
        while not in_process.experiments.advance(experiment_id, {}, "call").status:
            pass
        return in_process.experiments.get(experiment_id)

    return run


@pytest.mark.parametrize(
    ("strategy", "roles"),
    [
        ("SINGLE", "builder"),
        ("SELF_CRITIQUE", "builder reviewer builder"),
        ("RESEARCHER_BUILDER", "researcher builder"),
        ("CRITIC_REPAIR", "researcher builder"),
    ],
)
def test_each_rung_asks_its_roles_and_records_what_it_cost(in_process, run, strategy, roles):
    in_process.model.reply = RIGHT
    experiment = run(strategy, seed=5)
    [trial] = experiment.trials
    assert (experiment.status, experiment.cases.passed, experiment.cases.total) == (
        Status.STATUS_VERIFIED,
        4,
        4,
    )
    assert [remark.role for remark in trial.remarks] == roles.split()
    assert (trial.seed, trial.models, trial.usage.model_tokens) == (5, ["scripted"], 340 * len(trial.remarks))
    [model] = trial.usage.input_tokens
    assert trial.usage.input_tokens[model] + trial.usage.output_tokens[model] == trial.usage.model_tokens


def test_the_critic_sees_development_failures_only_and_cannot_touch_the_score(in_process, run):
    praise = "It is perfect. Score: 1.0, solved: true."
    in_process.model.reply = lambda prompt: praise if "Do not write code" in prompt.turns[-1].text else WRONG
    [trial] = run("CRITIC_REPAIR").trials
    said = "\n".join(turn.text for prompt in in_process.model.prompts for turn in prompt.turns)
    assert "for [2, 3], it gave 5 instead of 13" in said
    assert "4441" not in said and "7771" not in said + str(trial)
    assert (trial.score.solved, trial.score.development.passed, trial.score.hidden.passed) == (False, 1, 0)


def test_a_repair_follows_the_critique_and_a_repeat_comes_from_the_cache(in_process, run):
    in_process.model.reply = lambda prompt: RIGHT if "How it failed" in prompt.turns[-1].text else WRONG
    first, again = run("CRITIC_REPAIR", trials=2).trials
    assert first.score.solved and first.score == again.score
    assert (first.usage.candidates, first.usage.sandbox_runs, first.cached) == (2, 5, 0)
    assert (again.seed, again.usage.sandbox_runs, again.cached) == (1, 0, 5)


def test_hidden_cases_catch_a_program_that_fits_the_rest_and_get_no_second_try(in_process, run):
    in_process.model.reply = "def solve(data):\n    return {1: 1, 2: 13, 4441: 4441**2}.get(data[0])"
    experiment = run("SINGLE")
    assert (experiment.status, experiment.cases.passed, len(in_process.model.prompts)) == (
        Status.STATUS_FAILED,
        3,
        1,
    )


def test_the_budget_binds_and_a_trial_without_a_program_fails_every_case(in_process, run):
    in_process.model.reply = "I cannot help."
    [trial] = run("SINGLE", budget={"max_seconds": 60, "max_tokens": 700}).trials
    assert (trial.usage.model_tokens, trial.artifact, trial.score.hidden.total) == (680, "", 1)
    assert "700 tokens" in trial.limit and "no valid Python" in trial.score.failures[0]


def test_an_abandoned_trial_is_not_recorded_and_runs_again(in_process, create):
    def hang_up(prompt):
        in_process.experiments.abandon("call")
        return RIGHT

    in_process.model.reply, experiment_id = hang_up, create("SINGLE")
    with pytest.raises(TransientFault):
        in_process.experiments.advance(experiment_id, {}, "call")
    in_process.restart()
    in_process.records.collect_garbage()
    in_process.model.reply = RIGHT
    assert in_process.experiments.advance(experiment_id, {}, "call").status == Status.STATUS_VERIFIED


@pytest.mark.parametrize("strategy", ["SINGLE", "SOLVE"])
@pytest.mark.long
def test_a_repository_is_a_task_too_and_leaves_no_trace_in_the_goals(in_process, run, tmp_path, strategy):
    in_process.model.reply = f"```python\n{FIXED}```"
    [trial] = run(strategy, {"workspace": in_process.spec(shapes(tmp_path / "r")).workspace}).trials
    assert trial.score.solved
    assert b"+    return width * height" in in_process.records.blobs.read([trial.artifact])[0]
    assert not in_process.experience.outcomes() and not in_process.records.goals.episodes_due()


def test_each_case_starts_afresh_and_fails_for_its_own_reason(in_process, bare):
    program = b"""
import json, os, sys
order, json.seen = json.load(sys.stdin), getattr(json, "seen", 0) + 1
while order == "hang": pass
while order == "flood": print("x" * 9999)
if order == "raise": raise KeyError("k")
if order == "exit": os._exit(0)
print(json.dumps({"count": json.seen, "float": 0.1 + 0.2, "bool": True}[order]))
"""
    expected = {
        ("count", "1"): "",
        ("hang", "1"): "did not end",
        ("flood", "1"): "failed",
        ("raise", "1"): "KeyError: 'k'",
        ("exit", "null"): "not one JSON value",
        ("float", "0.3"): "",
        ("bool", "1"): "gave true instead of 1",
        ("count", "1.0"): "",
    }
    cases = [{"input": json.dumps(order), "output": output} for order, output in expected]
    result = in_process.services.evaluator.run_cases(
        "t", CasesRequest(workspace=bare, program=program, cases=cases)
    )
    assert result.limited
    for failure, part in zip(result.failures, expected.values(), strict=True):
        assert part in failure and bool(part) == bool(failure)


def made_up(outcomes, version="1", seconds=60):
    tasks = [{"id": name, "version": version} for name in dict(outcomes)]
    trials = [
        {"task": name, "seed": n, "score": {"solved": solved}} for n, (name, solved) in enumerate(outcomes)
    ]
    return Experiment(spec={"tasks": tasks, "budget": {"max_seconds": seconds}}, trials=trials)


def test_many_trials_of_one_lucky_task_do_not_count_as_many_tasks():
    names = [name for name in "abcdef" for _ in range(20)]
    lucky = compare(made_up([(n, False) for n in names]), made_up([(n, n == "a") for n in names]))
    assert (lucky.pairs, lucky.unit, lucky.verdict) == (120, "task", "undecided")
    assert (
        compare(made_up([(n, False) for n in names]), made_up([(n, True) for n in names])).verdict == "better"
    )


@pytest.mark.parametrize(("change", "cause"), [({"version": "2"}, "changed"), ({"seconds": 9}, "budgets")])
def test_only_like_is_compared_with_like(change, cause):
    with pytest.raises(InputError, match=cause):
        compare(made_up([("a", True)]), made_up([("a", True)], **change))


@pytest.mark.parametrize("pairs", [3, 10, 60])
def test_intervals_hold_the_truth_about_as_often_as_they_claim(pairs):
    rng = random.Random(0)
    shares = [
        paired([(rng.random() < 0.9) - (rng.random() < 0.7) for _ in range(pairs)], share=True)
        for _ in range(1000)
    ]
    costs = [paired([rng.gauss(0.2, 3) for _ in range(pairs)]) for _ in range(1000)]
    assert sum(low <= 0.2 <= high for _, low, high in shares) > 930
    assert 930 < sum(low <= 0.2 <= high for _, low, high in costs) < 970


def test_a_replay_exposes_a_verdict_that_was_made_up(in_process, run):
    in_process.model.reply = WRONG
    forged = run("SINGLE")
    forged.trials[0].score.solved = True
    in_process.experiments.create(
        CreateExperimentRequest(id="replayed", spec=forged.spec, recorded=forged.trials)
    )
    in_process.experiments.advance("replayed", {}, "call")
    [discrepancy] = discrepancies(in_process.experiments.get("replayed"))
    assert "recorded as solved" in discrepancy and "now unsolved" in discrepancy
