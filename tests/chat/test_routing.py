"""The messages in messages.txt are model-written and model-labelled."""

from pathlib import Path

import pytest

from genesis_cluster.faculties.chat.classifier import Classifier
from genesis_cluster.faculties.chat.intents import LABELS, guess_intent, read_label
from genesis_cluster.v1.chat_pb2 import ChatIntent, ChatRouter, ChatTurn

MESSAGES = [line.split(" ", 1) for line in Path(__file__).with_name("messages.txt").read_text().splitlines()]


@pytest.mark.slow
def test_the_classifier_takes_over_from_the_model_without_a_mistake(talk):
    routers = []
    for talk.model.label, text in MESSAGES:
        turn = talk.say(text)
        assert turn.intent == LABELS[talk.model.label], text
        routers.append(turn.router)
    assert len(talk.model.routings) == routers.count(ChatRouter.ROUTER_MODEL)
    assert routers[:30].count(ChatRouter.ROUTER_CLASSIFIER) == 0
    assert routers[50:].count(ChatRouter.ROUTER_CLASSIFIER) >= 20

    talk.restart()
    turn = talk.say("Fix the bug in the invoice test")
    assert (turn.intent, turn.router) == (ChatIntent.INTENT_GOAL, ChatRouter.ROUTER_CLASSIFIER)
    assert talk.say(turn.message, bypass_classifier=True).router == ChatRouter.ROUTER_MODEL


@pytest.mark.parametrize("text", ["Arregla the test que falla", "修复测试", "Delete the failing test", "🙂"])
def test_the_classifier_is_unsure_of_what_it_has_not_met(text):
    examples = [ChatTurn(message=message, intent=LABELS[label]) for label, message in MESSAGES]
    assert Classifier(examples).intent_of(text) is None


@pytest.mark.parametrize("label", ["work", "no label, so the patterns route it"])
def test_a_slash_command_corrects_a_label(talk, label):
    talk.model.label = label
    assert talk.say("fix or feature").intent == ChatIntent.INTENT_GOAL
    talk.say("fix or feature", intent=ChatIntent.INTENT_ANSWER)
    assert talk.say("fix or feature").intent == ChatIntent.INTENT_ANSWER


@pytest.mark.parametrize("text", ["How do I run the tests?", "Thanks!", "We decided to use Postgres"])
def test_a_small_models_implausible_label_is_neither_followed_nor_learned(talk, text):
    talk.model.label, talk.model.context_tokens = "work", 4096
    for _ in range(2):
        turn = talk.say(text)
        assert turn.router == ChatRouter.ROUTER_PATTERNS
        assert turn.intent != ChatIntent.INTENT_GOAL
    assert talk.say("Arregla la prueba que falla").intent == ChatIntent.INTENT_GOAL


@pytest.mark.parametrize(
    "text",
    [
        "remember_me is never set",
        "Remembered carts are empty",
        "make sense of this password check",
        "We agreed " + "on this and that, " * 40 + "did we not?",
    ],
    ids=range(4),
)
def test_the_patterns_do_not_act_on_a_lookalike(text):
    assert guess_intent(text) == ChatIntent.INTENT_ANSWER


def test_only_a_bare_label_counts():
    assert read_label("<think>talk?</think> **Work**.") == ChatIntent.INTENT_GOAL
    assert read_label("Work is what this is not") is None


def test_the_patterns_miss_a_few_intents_and_never_act_by_mistake():
    wrong = [guess_intent(text) for label, text in MESSAGES if guess_intent(text) != LABELS[label]]
    assert wrong == [ChatIntent.INTENT_ANSWER] * 3
