"""The ways in which a newer claim can contradict an older one on the same topic."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from genesis_cluster.faculties.memory.claims import Claim, content_words, is_value
from genesis_cluster.faculties.memory.keywords import terms_of

_ALTERNATIVES = [
    set(terms_of(words))
    for words in (
        "enabled disabled",
        "true false",
        "allowed forbidden banned",
        "mandatory optional",
        "public private",
        "tabs spaces",
        "hourly daily nightly weekly monthly",
        "monday tuesday wednesday thursday friday saturday sunday",
    )
]
_LEFT_BEHIND = re.compile(
    r"\b(?:from|instead of|replaced|rather than)\s+(.+?)(?:\s(?:to|with|by|for)\s|[,;]|$)"
)
_GIVEN_UP = re.compile(r"\b(?:no longer|stopped|dropped|anymore)\b")
# A thing has one place, and a role one holder. Whatever matches a group is what may differ.
_ONE_OF_A_KIND = (
    re.compile(
        r".+ (?:(?:runs?|lives?|hosted|kept|stored|written) (?:on|in|at)|deployed to|defaults to) (.+)"
    ),
    re.compile(r"(\w+(?: \w+)?) is (?:the|our) .+"),
    re.compile(r"(?:the |our )?\w\w\w+(?<!the)(?<!our) \w+ (?:is|are) (\S+)"),
    re.compile(r".+ uses? (.+) (?:for|as) .+"),
)


@dataclass(frozen=True)
class Pair:
    new: Claim
    old: Claim
    gained: set[str]
    lost: set[str]

    @property
    def same_subject(self) -> bool:
        """A change, as in "we moved to port 9090", may speak of the server without naming it."""
        unnamed = not self.new.subject and (self.new.announces_change or self.new.negated)
        return not self.gained & self.new.subject and (unnamed or not self.lost & self.old.subject)


def contradicts(new: Claim, old: Claim, *, alike: bool) -> bool:
    """`alike` says that the embedder finds them close, which is needed where they share no word."""
    pair = Pair(new, old, set(new.words) - set(old.words), set(old.words) - set(new.words))
    if not set(new.words) & set(old.words):
        # "We use PostgreSQL", and "We switched to MySQL".
        terse = len(old.words) == 1 and 0 < len(new.words) < 3 and not (new.subject or old.subject)
        return alike and terse and old.states and new.announces_change
    if new.negated or old.negated:
        return new.negated != old.negated and _denial(pair)
    return new.states and old.states and any(rule(pair) for rule in _RULES)


def asks_for_older(asked: set[str], older: str, newer: str) -> bool:
    """Whether a query's words name a number that only the older has, or all that only it says of the subject.

    Some of its words are not enough: the newer one may have said the same in others.
    """
    old, new = Claim.of(older), Claim.of(newer)
    outdated = set(old.words) - set(new.words) - old.subject
    named = outdated & asked
    return bool(named) and (named == outdated or any(map(str.isdigit, "".join(named))))


def _denial(pair: Pair) -> bool:
    if not pair.gained and _GIVEN_UP.search(pair.new.text):
        return pair.same_subject
    return pair.same_subject and not pair.lost and len(pair.gained) <= pair.new.negated


def _another_value(pair: Pair) -> bool:
    """Not so with "port 8080 for the API" and "port 5432 for the database"."""
    if pair.same_subject:
        gained, lost = pair.gained, pair.lost - pair.old.subject
        values = [set(filter(is_value, words)) for words in (gained, lost)]
        only_values = (gained == values[0], lost == values[1])
        # Where one says more, they must agree on more than the subject.
        anchored = pair.new.announces_change or bool(set(pair.new.words) - gained - pair.new.subject)
        return all(values) and (all(only_values) or (any(only_values) and anchored))
    # "Python 3.10 is required", and "We require Python 3.12".
    turned = not (pair.new.subject and pair.old.subject)
    return turned and bool(pair.gained and pair.lost) and all(map(is_value, pair.gained | pair.lost))


def _the_alternative(pair: Pair) -> bool:
    differing = pair.gained | pair.lost
    return (
        pair.same_subject and bool(pair.gained and pair.lost) and any(differing <= a for a in _ALTERNATIVES)
    )


def _announced_change(pair: Pair) -> bool:
    left, lost = _LEFT_BEHIND.search(pair.new.text), pair.lost - pair.old.subject
    abandoned = left and set(content_words(left[1])) & set(pair.old.words)
    replaced = len(lost) == 1 or bool(abandoned and len(lost) <= 2)
    return pair.same_subject and pair.new.announces_change and bool(pair.gained) and replaced


def _another_of_one(pair: Pair) -> bool:
    texts = [claim.text.rstrip(".!") for claim in (pair.new, pair.old)]
    for pattern in _ONE_OF_A_KIND:
        new, old = map(pattern.fullmatch, texts)
        if new and old and _frame(new) == _frame(old):
            return 0 < len(pair.gained) < 3 and 0 < len(pair.lost) < 3
    return False


def _frame(match: re.Match[str]) -> tuple[str, str]:
    return match.string[: match.start(1)], match.string[match.end(1) :]


_RULES: tuple[Callable[[Pair], bool], ...] = (
    _another_value,
    _the_alternative,
    _announced_change,
    _another_of_one,
)
