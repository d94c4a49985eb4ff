"""How a new statement bears on an older one, judged from their words. The rules are for English."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from genesis_cluster.memory.keywords import terms_of
from genesis_cluster.v1.memory_pb2 import Relation

SAME_TOPIC = 0.45
RELATED = 0.6
PARAPHRASE = 0.85
# Longer texts say several things, and a word's difference proves little.
MOST_WORDS = 40

_WORD = re.compile(r"\w+(?:[.:/+#-]\w+)*[+#]*")
_NEGATION = re.compile(r"\b(?:no longer|not|never|no|cannot|stopped|dropped|avoid)\b|n['\u2019]t\b")
_CHANGE = re.compile(
    r"\b(?:mov|switch|chang|migrat|upgrad|downgrad|renam|replac|bump|rais|lower|increas|reduc|updat)ed\b"
    r"|\b(?:now|instead|anymore)\b"
)
_VERB = re.compile(
    r"\b(?:is|are|was|were|use[sd]?|using|runs?|listens?|ha(?:s|ve)|needs?|requires?|prefers?|lives?|works?"
    r"|happens?|takes?|supports?|defaults to|set to|must|should|always|currently|wo(?=n))\b"
)
_LEFT_BEHIND = re.compile(
    r"\b(?:from|instead of|replaced|rather than)\s+(.+?)(?:\s(?:to|with|by|for)\s|[,;]|$)"
)
_NUMBER_WORDS = re.compile(r"(?:one|two|three|four|five|six|seven|eight|nine|ten)")
_ALTERNATIVES = [
    set(terms_of(words))
    for words in (
        "enabled disabled",
        "true false",
        "allowed forbidden banned",
        "required optional",
        "public private",
        "tabs spaces",
        "hourly daily nightly weekly monthly",
        "monday tuesday wednesday thursday friday saturday sunday",
    )
]
_GROUNDS = {
    Relation.RELATION_DEPENDS_ON: re.compile(r"\b(?:depends? on|rel(?:y|ies) on|requires?|needs?)\b(.+)"),
    Relation.RELATION_CAUSED: re.compile(r"\b(?:because|caused by|due to|as a result of)\b(.+)"),
}


@dataclass(frozen=True)
class Claim:
    text: str
    words: tuple[str, ...]
    """What it is about and what it says of that, without verbs of using, changing and denying."""
    subject: frozenset[str]
    negated: bool
    announces_change: bool

    @classmethod
    @lru_cache(4096)
    def of(cls, text: str) -> Self:
        text = text.casefold()
        marks = [mark.start() for pattern in (_VERB, _CHANGE, _NEGATION) if (mark := pattern.search(text))]
        words = content_words(text)
        subject = content_words(text[: min(marks)]) if marks else words[:-1]
        return cls(text, words, frozenset(subject), bool(_NEGATION.search(text)), bool(_CHANGE.search(text)))


def content_words(text: str) -> tuple[str, ...]:
    text = re.sub(r"\w+n['\u2019]t\b", " ", text.casefold())
    for pattern in (_NEGATION, _CHANGE, _VERB):
        text = pattern.sub(" ", text)
    return tuple(
        term for word in _WORD.findall(text) for term in (terms_of(word) if word.isalpha() else [word])
    )


def relate(newer: str, older: str, similarity: float | None) -> tuple[Relation.ValueType, bool] | None:
    """The relation, and whether the older is its source. `similarity` is None without vectors."""
    if max(len(newer), len(older)) <= 10 * MOST_WORDS:
        new, old = Claim.of(newer), Claim.of(older)
        if (similarity is None or similarity >= SAME_TOPIC) and _contradicts(new, old):
            return Relation.RELATION_CONTRADICTS, False
        for flipped, (first, second) in enumerate(((new, old), (old, new))):
            for relation, pattern in _GROUNDS.items():
                grounds = pattern.search(first.text)
                if (
                    grounds
                    and _names(grounds[1], second)
                    and not _names(first.text[: grounds.start()], second)
                ):
                    return relation, bool(flipped) != (relation == Relation.RELATION_CAUSED)
        if new.negated == old.negated and len(old.words) > 1:
            if set(old.words) < set(new.words):
                return Relation.RELATION_EXTENDS, False
            if old.words == new.words or ((similarity or 0) >= PARAPHRASE and _same_values(new, old)):
                return Relation.RELATION_SUPPORTS, False
    return (Relation.RELATION_RELATES_TO, False) if (similarity or 0) >= RELATED else None


def outdated_words(older: str, newer: str) -> set[str]:
    """What the older of two conflicting statements says of their subject, and the newer does not."""
    old, new = (Claim.of(text[: 10 * MOST_WORDS]) for text in (older, newer))
    return set(old.words) - set(new.words) - old.subject


def _names(text: str, claim: Claim) -> bool:
    return bool(claim.subject) and claim.subject <= set(content_words(text))


def _same_values(new: Claim, old: Claim) -> bool:
    return new.subject == old.subject and not any(map(_is_value, set(new.words) ^ set(old.words)))


def _is_value(word: str) -> bool:
    return any(map(str.isdigit, word)) or bool(_NUMBER_WORDS.fullmatch(word))


def _contradicts(new: Claim, old: Claim) -> bool:
    gained, lost = set(new.words) - set(old.words), set(old.words) - set(new.words)
    if not set(new.words) & set(old.words):
        return False
    # "We moved to port 9090" may speak of the server without naming it. Otherwise subjects must agree.
    unnamed = new.announces_change and not new.subject
    if gained & new.subject or (lost & old.subject and not unnamed):
        return False
    if new.negated != old.negated:
        return not lost and len(gained) <= new.negated
    return not new.negated and any(rule(new, old, gained, lost - old.subject) for rule in _CONFLICTS)


def _another_value(new: Claim, old: Claim, gained: set[str], lost: set[str]) -> bool:
    """Not so with "port 8080 for the API" and "port 5432 for the database"."""
    values = [{word for word in words if _is_value(word)} for words in (gained, lost)]
    return all(values) and (gained == values[0] or lost == values[1])


def _the_alternative(new: Claim, old: Claim, gained: set[str], lost: set[str]) -> bool:
    return bool(gained and lost) and any(gained | lost <= choices for choices in _ALTERNATIVES)


def _announced_change(new: Claim, old: Claim, gained: set[str], lost: set[str]) -> bool:
    left = _LEFT_BEHIND.search(new.text)
    abandoned = set(content_words(left[1])) & set(old.words) if left else set()
    return new.announces_change and bool(gained) and (len(lost) == 1 or bool(abandoned and len(lost) <= 2))


def _another_ending(new: Claim, old: Claim, gained: set[str], lost: set[str]) -> bool:
    """As in "the default branch is main"."""
    return (
        len(new.subject) > 1
        and new.words[:-1] == old.words[:-1]
        and len(gained) == len(lost) == 1
        and (all(_VERB.search(claim.text) for claim in (new, old)))
    )


_CONFLICTS: tuple[Callable[[Claim, Claim, set[str], set[str]], bool], ...] = (
    _another_value,
    _the_alternative,
    _announced_change,
    _another_ending,
)
