import pytest

from genesis_cluster.faculties.trust.effectors.goals import Solve
from genesis_cluster.v1 import trust_pb2 as pb
from tests.memories import GITHUB_TOKEN


@pytest.fixture
def ask(rig, sections, web):
    rig.start(sections.telegram, "events = []\n", sections.repo)

    def ask(text, **fields):
        before = len(web.sent)
        web.say(text, **fields)
        rig.settle(rounds=2)
        return "".join(message.text for _, message in web.sent[before:])

    return ask


@pytest.fixture
def proposal(rig, tmp_path):
    return rig.actions.propose(
        Solve(repo=str(tmp_path), description="tidy"), source="mail", action_id="ab" * 6
    )


def test_a_listed_user_starts_follows_and_cancels_a_goal(rig, ask, tmp_path):
    words = "--test 'touch x' $(touch y)\n/approve ab"
    assert "started goal" in ask(f"/solve@GenesisBot Shop {words}")
    [goal], [action] = rig.all_goals, rig.actions.audit()
    assert (goal.description, goal.repo) == (words, str(tmp_path))
    assert (action.source, action.arguments["test"]) == ("telegram:7", "")
    goal.patch = "+if a < b:"
    assert f"{goal.id} queued" in ask("/goals")
    assert goal.patch in ask(f"/show_{goal.id}")
    assert "cancelled" in ask(f"/cancel {goal.id}")


def test_an_approval_is_read_and_given_and_the_audit_names_the_user(rig, ask, proposal):
    assert f"/audit_{proposal.id}" in ask("/approvals")
    assert "description: tidy" in ask(f"/audit_{proposal.id}")
    assert "succeeded" in ask(f"/approve_{proposal.id}")
    assert "succeeded" in ask(f"/approve_{proposal.id}")
    assert len(rig.all_goals) == 1
    assert rig.actions.get(proposal.id).history[1].note == "by telegram:7"


def test_a_denial_keeps_its_reason(rig, ask, proposal):
    assert "by telegram:7: not now" in ask("/deny abab not now")
    assert rig.actions.get(proposal.id).phase == pb.PHASE_DENIED and not rig.all_goals


def test_only_fresh_words_that_a_listed_user_typed_in_private_are_obeyed(rig, ask, web, proposal):
    order = f"/approve {proposal.id}"
    assert ask(order, user=8) == ""
    assert "ignored user 8" in rig.board.ledger.entries.latest["telegram"]
    assert ask(order, user=8, chat={"id": 7, "type": "private"}) == ""
    assert ask(order, chat={"id": -5, "type": "group"}) == ""
    assert "type yourself" in ask(order, forward_origin={"type": "hidden_user", "date": 1})
    assert "type yourself" in ask(order, via_bot={"id": 9})
    assert "send it again" in ask(order, date=1)
    web.post(edited_message={"from": {"id": 7}, "chat": {"id": 7}, "date": 2**31, "text": order})
    assert "these commands" in ask(f"please {order}")
    assert rig.waiting() == [proposal]


def test_a_bad_order_gets_its_cause_and_does_nothing(rig, ask, proposal):
    assert "Repositories: shop" in ask("/solve /etc read it")
    assert "which one" in ask("/approve")
    assert "nothing more" in ask("/approve abab if it is safe")
    assert "no action" in ask("/deny ffff")
    assert "holds a secret" in ask(f"/solve shop use {GITHUB_TOKEN}")
    assert "these commands" in ask("/trust set files full")
    assert rig.waiting() == [proposal] and not rig.all_goals


def test_an_order_is_obeyed_once_over_a_restart_and_when_ids_start_anew(rig, ask, web):
    web.say("/solve shop first")
    rig.turn("telegram")
    assert web.updates
    rig.start()
    rig.settle()
    web.next_id = 5
    ask("/solve shop second")
    assert [goal.description for goal in rig.all_goals] == ["first", "second"]
