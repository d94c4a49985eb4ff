"""Asking a model what a message is for, and guessing it without one.

Both read the user's message and nothing else, so that no recalled or repository text can start a goal.
"""

import re

from genesis_cluster.faculties.chat.classifier import words_of
from genesis_cluster.internal.model_pb2 import Prompt, Role, Turn
from genesis_cluster.v1.chat_pb2 import ChatIntent

LABELS = {
    "talk": ChatIntent.INTENT_ANSWER,
    "work": ChatIntent.INTENT_GOAL,
    "note": ChatIntent.INTENT_FACT,
    "decision": ChatIntent.INTENT_DECISION,
    "progress": ChatIntent.INTENT_PROGRESS,
}
INSTRUCTIONS = """Sort a message to a coding agent, in any language. Reply with one of these words only.
talk: a question, a remark, or anything else
work: an order to change or fix the repository's code now
note: a fact that the user wants remembered
decision: the user states a choice that has been made
progress: the user asks how the agent's goals are doing"""
SHOTS = (
    ("Make the failing tests pass", "work"),
    ("Why is this function slow?", "talk"),
    ("Remember that releases are on Fridays", "note"),
    ("We will go with SQLite", "decision"),
    ("Has my goal finished?", "progress"),
    ("Thanks, that helps", "talk"),
)
HEAD_CHARACTERS, TAIL_CHARACTERS = 400, 200
LARGE_CONTEXT = 16_000
QUESTION_MARKS = ("?", "\uff1f", "\u061f")
FEWEST_WORDS_TO_ACT_ON = 3

_POLITE = r"(?:(?:ok(?:ay)?|so|now|please|(?:can|could|would) you)\b[, ]+)*"
_REQUEST_TO_NOTE = re.compile(rf"(?i){_POLITE}(?:remember|note|keep in mind)(?: that\b|:|,)\s*")
PATTERNS = (
    (
        ChatIntent.INTENT_GOAL,
        rf"{_POLITE}(?:(?:fix|repair|solve|implement|refactor|rename)\s"
        r"|make .* pass\b|add .+ (?:to|in|for) )",
    ),
    (
        ChatIntent.INTENT_PROGRESS,
        r"(?:how|what|is|are|has|have|did|any)\b.*\b(?:goals?\b.*\b(?:going|doing|done|finish(?:ed)?|running)"
        r"|(?:status|progress) o[fn] (?:my|the) goals?|you working on)\b",
    ),
    (ChatIntent.INTENT_FACT, rf"{_POLITE}(?:(?:remember|note that|keep in mind)[ ,:]|note:)[^?]+$"),
    (
        ChatIntent.INTENT_DECISION,
        rf"{_POLITE}(?:decision:|(?:from now on|let's (?:use|go with)|(?:we|i)(?:'ve| have)? "
        r"(?:decided|agreed|chose|settled on)|we(?:'ll| will) (?:use|go with))\b)[^?]+$",
    ),
)


def routing_prompt(text: str, context_tokens: int) -> Prompt:
    if len(text) > HEAD_CHARACTERS + TAIL_CHARACTERS:
        text = f"{text[:HEAD_CHARACTERS]} [...] {text[-TAIL_CHARACTERS:]}"
    turns = [Turn(role=Role.ROLE_SYSTEM, text=INSTRUCTIONS)]
    for message, label in SHOTS:
        turns += [_to_sort(message), Turn(role=Role.ROLE_ASSISTANT, text=label)]
    # A large model may think before it says its one word, and a small one may ramble after it.
    limit = 512 if context_tokens >= LARGE_CONTEXT else 6
    return Prompt(name="chat-route", turns=[*turns, _to_sort(text)], max_output_tokens=limit)


def read_label(reply: str) -> ChatIntent.ValueType | None:
    """None unless the reply is a label alone: "work" in a sentence may mean anything."""
    words = re.findall(r"\w+", reply.rpartition("</think>")[2].casefold())
    return LABELS.get(words[0]) if len(words) == 1 else None


def is_implausible(intent: ChatIntent.ValueType, text: str) -> bool:
    """A check on small models, which take many a question for an order."""
    if (guess := guess_intent(text)) != ChatIntent.INTENT_ANSWER:
        return intent != guess
    acts = intent not in (ChatIntent.INTENT_ANSWER, ChatIntent.INTENT_PROGRESS)
    return acts and (text.endswith(QUESTION_MARKS) or len(words_of(text)) < FEWEST_WORDS_TO_ACT_ON)


def guess_intent(text: str) -> ChatIntent.ValueType:
    """By a few English patterns."""
    line = " ".join(text.casefold().replace("\u2019", "'").split())
    # The end stays, since a question mark there keeps a message from being remembered.
    line = line[:HEAD_CHARACTERS] + line[HEAD_CHARACTERS:][-TAIL_CHARACTERS:]
    return next((intent for intent, pattern in PATTERNS if re.match(pattern, line)), ChatIntent.INTENT_ANSWER)


def statement_in(text: str) -> str:
    """Without a leading "remember that"."""
    request = _REQUEST_TO_NOTE.match(text)
    return (text[request.end() :] if request else "") or text


def _to_sort(message: str) -> Turn:
    return Turn(role=Role.ROLE_USER, text=f"Message: {message}\nOne word:")
