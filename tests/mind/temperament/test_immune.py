import pytest

from genesis_cluster.errors import InputError
from genesis_cluster.faculties.mind.temperament.gauges import HOUR
from genesis_cluster.v1.trust_pb2 import FinishActionRequest


def fault(code, proposer="rewrite"):
    return {"faulted": {"proposer": proposer, "fault": {"code": code}}}


def answer(model):
    return {"batch_tried": {"proposer": "rewrite"}, "askings": [{"model": model}]}


def test_a_tool_that_keeps_failing_is_set_aside_for_longer_each_time(life):
    life.called("tool:lint", "PHASE_FAILED", 4)
    life.called("tool:lint", "PHASE_SUCCEEDED")
    life.called("tool:lint", "PHASE_FRUITLESS", 4)
    assert not life.quarantined()
    for hours in (1, 2):
        life.called("tool:lint", "PHASE_FAILED")
        [quarantine] = life.advisor.temperament().quarantined
        assert (quarantine.subject, quarantine.until.seconds) == ("tool:lint", life.now + hours * HOUR)
        assert life.policies(models=["small"])[0].quarantined == ["tool:lint"]
        life.now += hours * HOUR
        assert not life.quarantined()
    assert life.advisor.temperament().immune.text.endswith("went without tool:lint")


def test_withdrawn_calls_and_other_actions_say_nothing_of_a_tool(life):
    life.called("git_commit", "PHASE_FAILED", 5)
    for _ in range(5):
        life.gate.finish(FinishActionRequest(id=life.asked("tool:lint"), phase="PHASE_FRUITLESS"))
    assert not life.quarantined()


def test_a_quarantine_lasts_through_a_restart_and_so_does_its_release(life):
    life.called("tool:lint", "PHASE_FAILED", 5)
    assert life.quarantined()
    for _ in range(100):
        life.asked()
    life.restart(mind_without=["immune"])
    assert not life.quarantined()
    life.restart()
    assert not life.advisor.release("tool:lint").quarantined
    life.restart()
    life.called("tool:lint", "PHASE_FAILED", 4)
    with pytest.raises(InputError, match="not quarantined"):
        life.advisor.release("tool:lint")


def test_a_model_that_its_fallback_keeps_answering_for_goes_last(life):
    for _ in range(3):
        life.ended(answer("spare"), models=["main", "spare", "third"])
    assert life.quarantined() == ["model:main"] and life.value("models") < 0.3
    life.policies(models=["main", "spare"])
    assert life.advisor.temperament().immune.text.endswith("put spare before main")
    life.ended(answer("main"), models=["main"])
    assert not life.quarantined()


@pytest.mark.parametrize(
    ("events", "quarantined"),
    [
        ([fault("model_unreachable")], ["model:main"]),
        ([fault("model_busy"), answer("main")], []),
        ([fault("model_key_refused"), fault("context_too_small", "agent")], []),
    ],
)
def test_only_a_models_own_faults_count_against_it(life, events, quarantined):
    for _ in range(3):
        life.ended(*events, models=["main"])
    assert life.quarantined() == quarantined


def test_a_schema_fails_by_being_refused_or_undone_and_not_by_being_no_fit(life):
    misfit = {"batch_tried": {"proposer": "schema", "tried": [{"kind": "s1"}]}}
    refused_in_secret = (*life.found("schema", "s1"), {"judged": {"verdict": {"status": "STATUS_REJECTED"}}})
    for _ in range(3):
        life.ended(misfit, *life.found(status="STATUS_REJECTED"))
        life.ended(*refused_in_secret, hidden_tests="held")
    for _ in range(2):
        life.ended(*life.found("schema", "s1", "STATUS_REJECTED"), *life.found())
    assert not life.quarantined()
    state = life.ended(*life.found("schema", "s1"))
    life.now += 1
    life.advisor.note_use(state, True)
    life.advisor.review(state)
    assert life.quarantined() == ["schema:s1"]
