import pytest

from genesis_cluster.base.storage.table import Table
from genesis_cluster.base.token_counts import estimate_tokens
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.faculties.mind.temperament import gauges
from genesis_cluster.faculties.mind.temperament.diary import IMPRESSIONS_KEPT
from genesis_cluster.faculties.mind.temperament.gauges import HOUR, Conditions
from genesis_cluster.faculties.mind.temperament.narrative import MOST_TOKENS
from genesis_cluster.stored.temperament_pb2 import Impression
from genesis_cluster.v1.trust_pb2 import DecideActionRequest


def test_a_new_instance_has_every_gauge_and_each_names_a_decision(life):
    whole = life.advisor.temperament()
    assert {g.name: g.value for g in whole.emotions} == {
        "frustration": 0, "curiosity": 0, "confidence": 0.5, "caution": 0, "satisfaction": 0,
    }  # fmt: skip
    assert [g.name for g in whole.vitals] == ["disk", "ram", "queue", "models", "sandboxes", "success"]
    assert [g.name for g in whole.needs] == ["rest", "upkeep", "knowledge", "guidance"]
    for gauge in (*whole.emotions, *whole.vitals, *whole.needs, whole.energy):
        assert gauge.steers and 0 <= gauge.value <= 1 and not gauge.HasField("last")


def test_a_gauge_says_when_what_it_steers_is_off(life):
    assert life.gauge("curiosity").steers.endswith("but `exploring` is off")
    life.restart(profile="full", mind_without=["health"])
    assert "off" not in life.gauge("curiosity").steers
    assert life.gauge("disk").steers.endswith("but `health` is off")


def test_frustration_builds_with_failures_and_fades_with_time_or_a_success(life):
    life.unsolved(2)
    assert life.value("frustration") < 0.65
    life.unsolved()
    peak = life.value("frustration")
    assert peak > 0.65
    life.now += HOUR
    assert life.value("frustration") == pytest.approx(peak / 2)
    life.solved()
    assert life.value("frustration") == pytest.approx(peak / 4, abs=0.001)
    assert life.value("satisfaction") == 0.25


def test_a_goal_counts_once_and_survives_a_restart(life):
    state = life.unsolved()
    life.advisor.note_decision("curiosity", "tried goal 12 again")
    life.restart()
    life.advisor.review(state)
    assert life.value("frustration") == 0.35
    assert life.gauge("curiosity").last.text == "tried goal 12 again"


def test_a_goal_that_has_left_the_diary_does_not_come_back_as_news(life):
    state = life.unsolved()
    for number in range(IMPRESSIONS_KEPT):
        life.advisor._diary_store.diary.impressions.add(goal=str(number), time=life.now + 1)
    life.advisor.review(state)
    life.advisor.review(state)
    assert life.value("frustration") == 0


def test_trials_cancellations_and_refusals_by_hidden_tests_are_no_failures(life):
    life.ended({"batch_tried": {"proposer": "search"}, "spent": {"seconds": HOUR}}, experiment="e1")
    life.ended({"cancelled": {}})
    refusal = {"judged": {"verdict": {"status": "STATUS_REJECTED"}}}
    life.ended(*life.found(), refusal, hidden_tests="held", chance=0.99)
    assert [life.value(name) for name in ("frustration", "curiosity", "success", "energy")] == [0, 0, 1, 1]


def test_curiosity_comes_from_surprise_or_from_idleness_with_a_goal_unsolved(life):
    life.solved()
    life.now += 9 * HOUR
    assert life.value("curiosity") == 0
    life.unsolved()
    assert life.value("curiosity") == 0
    life.now += HOUR + 60
    assert life.value("curiosity") > 0.75
    life.solved()
    assert life.value("curiosity") == 0
    life.unsolved(chance=0.99)
    assert life.value("curiosity") > 0.75


def test_an_undo_replaces_its_apply_and_counts_once(life):
    state = life.solved()
    life.advisor.note_use(state, False)
    assert life.value("satisfaction") > 0.4
    for _ in range(2):
        life.advisor.note_use(state, True)
    assert [life.value(name) for name in ("caution", "guidance", "satisfaction")] == [0.5, 0.4, 0.1]


def test_work_drains_energy_and_time_restores_it():
    past = [Impression(time=5, seconds=HOUR / 2), Impression(time=5, tokens=gauges.FULL_TOKENS // 4)]
    assert [gauges.energy(past, now) for now in (5, 5 + HOUR, 0)] == [0.25, 0.625, 0.25]
    assert gauges.energy(past * 9, 5 + HOUR) == 0.5


def test_vitals_feed_the_needs():
    def needs(disk=1 << 40, ram=0.5, queue=0):
        return gauges.needs([], Conditions(disk, ram, queue, 0, []), {}, 0)

    assert not any(needs().values())
    assert needs(disk=1 << 30)["upkeep"] == needs(ram=0.05)["rest"] == needs(queue=0.8)["rest"] == 0.8


def test_the_queue_and_faults_show_in_the_vitals(life):
    life.restart(max_queue=4)
    life.queued(experiment="e1")
    for _ in range(3):
        life.queued()
    assert life.value("queue") == 0.25
    for code, left in (("tests_cannot_start", 1), ("sandbox_failed", 0.6)):
        life.ended({"faulted": {"fault": {"code": code}}})
        assert life.value("sandboxes") == left


def test_acting_on_a_need_meets_it(life):
    life.unsolved(5)
    assert life.value("knowledge") > 0.7 and life.value("upkeep") >= 0.05
    life.advisor.note_decision("knowledge", "started a dream")
    assert life.value("knowledge") == 0
    with pytest.raises(InputError, match="no gauge 'joy'"):
        life.advisor.note_decision("joy", "sang")


def test_approvals_that_pile_up_or_are_denied_call_for_guidance(life):
    actions = [life.asked() for _ in range(5)]
    assert life.value("guidance") > 0.7
    for action in actions:
        life.gate.decide(DecideActionRequest(id=action, approve=False))
    assert life.value("guidance") > 0.7
    life.now += HOUR
    assert life.value("guidance") < 0.7


def test_the_gauges_go_on_while_the_disk_is_full(life, monkeypatch):
    def refuse(*_):
        raise EnvironmentFault("disk_full", "the disk is full")

    monkeypatch.setattr(Table, "put", refuse)
    life.advisor.note_decision("disk", "raised a signal")
    assert life.gauge("disk").last.text == "raised a signal"


def test_the_narrative_tells_the_latest_work_within_its_budget(life):
    life.unsolved(6, description="make the éxport of 10,000 rows faster " * 9)
    life.advisor.note_use(state := life.solved(), True)
    life.now += 3 * HOUR
    told = life.advisor.temperament().narrative
    assert told.startswith("I solved 1 of my last 7 goals, mostly in shop.") and "undid 1" in told
    assert f"Goal {state.goal.id[:6]}, 3 hours ago, failing tests in shop: solved with edit search." in told
    assert 0.75 * MOST_TOKENS < estimate_tokens(told) <= MOST_TOKENS
    life.restart(mind_without=["narrative"])
    assert not life.advisor.temperament().narrative
