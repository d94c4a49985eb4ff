import random

from genesis_cluster.core.planning.schedule import first_lanes
from genesis_cluster.faculties.learning.expectation import asking
from genesis_cluster.faculties.learning.expectation.calibration import calibrate
from genesis_cluster.faculties.learning.expectation.plans import alternatives, expect
from genesis_cluster.stored.goal_pb2 import GoalState
from genesis_cluster.stored.learning_pb2 import Situation
from genesis_cluster.v1.dream_pb2 import Asking
from tests.learning.histories import outcome, solved, unsolved

SMALL = {"endpoints": [{"provider": "PROVIDER_EMBEDDED", "name": "small"}]}
BY_MODEL = (("search", 28, "cut"), ("rewrite", 8, "solved"))


def expectation(history, failure="KeyError", seconds=120, steering=True, **spec):
    spec |= {"budget": {"max_seconds": seconds}, "faculties": {"steering": steering}}
    state = GoalState(spec={"project": "default"} | spec)
    return expect(state, alternatives(state, first_lanes(state.spec)), Situation(failure=failure), history)


def test_the_same_kind_of_failure_counts_for_more_than_others():
    history = [solved() for _ in range(12)] + [unsolved(failure="TypeError") for _ in range(12)]
    assert expectation(history).chosen.success > 0.8
    assert expectation(history, "TypeError").chosen.success < 0.3
    assert expectation(history).chosen.seconds < 8 < expectation([]).chosen.seconds


def test_a_short_budget_lowers_the_chance():
    history = [outcome(("search", 24, "solved")) for _ in range(20)]
    assert expectation(history, seconds=10).chosen.success < 0.2 < 0.8 < expectation(history).chosen.success


def test_a_search_that_was_cut_short_is_not_held_against_a_longer_one():
    cut, spent = ([outcome(("search", 3, end)) for _ in range(20)] for end in ("cut", "spent"))
    assert expectation(cut).chosen.success > 0.3 > 0.15 > expectation(spent).chosen.success


def test_the_model_goes_first_for_failures_that_only_it_has_solved():
    history = [outcome(*BY_MODEL, failure="NotImplementedError") for _ in range(5)] + [
        solved() for _ in range(5)
    ]
    steered = expectation(history, "NotImplementedError", models=SMALL)
    assert steered.chosen.plan == "model first"
    assert steered.chosen.seconds < steered.alternatives[0].seconds
    assert expectation(history, models=SMALL).chosen.plan == "usual"
    assert expectation(history, "NotImplementedError", models=SMALL, steering=False).chosen.plan == "usual"
    assert expectation(history[:2], "NotImplementedError", models=SMALL).chosen.plan == "usual"


def test_goals_are_routed_to_the_larger_model_once_the_smaller_keeps_failing():
    efforts = (
        ("search", 9, "spent"),
        ("rewrite", 100, "spent"),
        ("agent", 60, "cut"),
        ("rewrite-larger", 6, "solved"),
    )
    models = SMALL | {"larger": {"name": "big"}}
    assert expectation([outcome(*efforts) for _ in range(6)], models=models).chosen.plan == "larger model"


def test_expectations_beat_the_base_rate_where_failures_differ():
    rng, history = random.Random(0), []
    for _ in range(60):
        failure, chance = rng.choice([("KeyError", 0.9), ("TypeError", 0.15)])
        make = solved if rng.random() < chance else unsolved
        history.append(make(failure=failure, expectation=expectation(history, failure), usage={"seconds": 5}))
    calibration = calibrate(history)
    assert calibration.brier < 0.75 * calibration.base_brier
    assert calibration.bins[0].observed < 0.35 < 0.65 < calibration.bins[-1].observed
    assert sum(each.goals for each in calibration.bins) == 60


def test_prompts_and_temperatures_that_work_are_preferred_for_that_model_only():
    record = [
        Asking(model="m", prompt="fix", temperature=0.7, calls=40, successes=1),
        Asking(model="m", prompt="afresh", temperature=0.4, calls=40, successes=20),
        Asking(model="m", prompt="fix", temperature=1.0, calls=30),
    ]
    weights = asking.prompt_weights(record, "m")
    assert weights["afresh"] > 1.5 and weights["fix"] < 0.5
    assert asking.temperature(record, "m", 0.7) == 0.4
    assert (asking.prompt_weights(record, "other"), asking.temperature(record, "other", 0.7)) == ({}, 0.7)
