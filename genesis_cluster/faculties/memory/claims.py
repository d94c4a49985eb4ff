"""A short English statement, reduced to its subject and the words that carry its meaning."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from genesis_cluster.faculties.memory.keywords import terms_of

# Longer texts say several things, and a word's difference proves little.
MOST_CHARACTERS = 400

_WORD = re.compile(r"\w+(?:[.:/+#-]\w+)*[+#]*")
_NEGATION = re.compile(r"\b(?:no longer|not|never|no|cannot|stopped|dropped|avoid)\b|n['\u2019]t\b")
_CHANGE = re.compile(
    r"\b(?:mov|switch|chang|migrat|upgrad|downgrad|renam|replac|bump|rais|lower|increas|reduc|updat)ed\b"
    r"|\b(?:now|instead|anymore)\b"
)
_VERB = re.compile(
    r"\b(?:is|are|was|were|use[sd]?|using|runs?|listens?|ha(?:s|ve)|needs?|require[sd]?|prefers?|lives?"
    r"|works?|happens?|takes?|supports?|defaults to|set to|must|should|always|currently|wo(?=n))\b"
)
# Why or when, after the statement itself.
_ASIDE = re.compile(
    r",? (?:because|since|due to|so that|to avoid|as of|after a|(?:last|this) (?:week|month|year|sprint)"
    r"|yesterday|today|recently)\b.*",
    re.DOTALL,
)
_SWITCHES = {
    "enabled": re.compile(r"(?:(?<= is )|(?<= are )|\b(?:turned|switched) )on\b(?=\W*$| (?:in|for|by)\b)"),
    "disabled": re.compile(r"(?:(?<= is )|(?<= are )|\b(?:turned|switched) )off\b"),
}
_REPORT = re.compile(r"(?:we |i )?\w\w+[^e]ed\b")
_MEASURES = set(
    terms_of("one two three four five six seven eight nine ten ms second minute hour day week kb mb gb")
)


@dataclass(frozen=True)
class Claim:
    text: str
    """In lower case, without its reasons."""
    words: tuple[str, ...]
    """What it is about and what it says of that, without verbs of using, changing and denying."""
    subject: frozenset[str]
    negated: bool
    announces_change: bool
    states: bool
    """It says how things are. "Fixed bug 7" is a report, and "note 7" a label."""

    @classmethod
    @lru_cache(4096)
    def of(cls, text: str) -> Self:
        text = _ASIDE.sub("", text[:MOST_CHARACTERS].casefold())
        for state, pattern in _SWITCHES.items():
            text = pattern.sub(state, text)
        verb, change, negation = (pattern.search(text) for pattern in (_VERB, _CHANGE, _NEGATION))
        marks = [mark.start() for mark in (verb, change, negation) if mark]
        words = content_words(text)
        subject = content_words(text[: min(marks)]) if marks else words[:-1]
        states = bool(marks) or (not _REPORT.match(text) and bool(re.search(r"[:=]|^we ", text)))
        return cls(text, words, frozenset(subject), bool(negation), bool(change), states)


def content_words(text: str) -> tuple[str, ...]:
    text = re.sub(r"\w+n['\u2019]t\b", " ", text.casefold())
    for pattern in (_NEGATION, _CHANGE, _VERB):
        text = pattern.sub(" ", text)
    return tuple(
        term for word in _WORD.findall(text) for term in (terms_of(word) if word.isalpha() else [word])
    )


def is_value(word: str) -> bool:
    return word in _MEASURES or any(map(str.isdigit, word))
