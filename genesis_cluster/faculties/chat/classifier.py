"""Softmax regression from a message's words to its intent, which knows when it is unsure."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from genesis_cluster.v1.chat_pb2 import ChatIntent, ChatTurn

MOST_EXAMPLES = 1000
# Until it has seen this many, everything looks like the commonest intent.
FEWEST_EXAMPLES, FEWEST_OF_AN_INTENT = 30, 5
SURE = 0.85
FAMILIAR_SHARE = 0.5
STEPS, RATE, SHRINKAGE = 200, 0.5, 0.02
# The intent shows in how a message begins and ends, and pasted text lies between.
HEAD_WORDS, TAIL_WORDS = 24, 8

# Chinese and Japanese put no spaces between words.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+|[?¿\uff1f:]")


def words_of(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


class Classifier:
    def __init__(self, examples: Sequence[ChatTurn]) -> None:
        """`examples` come oldest first. Of two with the same words, the later counts."""
        labelled = ((words_of(each.message), each.intent) for each in examples[-MOST_EXAMPLES:])
        self._labels = {words: intent for words, intent in labelled if words}
        self._counts = Counter(self._labels.values())
        self._columns: dict[str, int] = {}
        trainable = len(self._labels) >= FEWEST_EXAMPLES and len(self._counts) > 1
        self._weights = self._fit() if trainable else None

    def has_seen(self, text: str) -> bool:
        return words_of(text) in self._labels

    def intent_of(self, text: str) -> ChatIntent.ValueType | None:
        """None unless it is sure."""
        words = words_of(text)
        if words in self._labels or self._weights is None or not words:
            return self._labels.get(words)
        if not self._is_familiar(words):
            return None
        known = [self._columns[feature] for feature in _features(words) if feature in self._columns]
        [chances] = _softmax(self._weights[known].sum(axis=0, keepdims=True))
        intent = ChatIntent.ValueType(int(chances.argmax()))
        return intent if chances[intent] >= SURE and self._counts[intent] >= FEWEST_OF_AN_INTENT else None

    def _is_familiar(self, words: tuple[str, ...]) -> bool:
        """A probability means little in another language, or for an opening that no example has."""
        ends = _ends(words)
        known = sum(word in self._columns for word in ends)
        return f"^ {words[0]}" in self._columns and known >= FAMILIAR_SHARE * len(ends)

    def _fit(self) -> np.ndarray:
        cells = [
            (row, self._columns.setdefault(feature, len(self._columns)))
            for row, words in enumerate(self._labels)
            for feature in _features(words)
        ]
        rows, columns = np.array(cells).T
        wanted = np.eye(len(ChatIntent.values()))[list(self._labels.values())]
        weights = np.zeros((len(self._columns), wanted.shape[1]))
        # A common feature gathers the errors of many examples, and must take smaller steps.
        rates = RATE / np.bincount(columns)[:, None]
        for _ in range(STEPS):
            errors = _softmax(_sums(rows, weights[columns])) - wanted
            weights -= rates * (_sums(columns, errors[rows]) + SHRINKAGE * weights)
        return weights


def _ends(words: tuple[str, ...]) -> tuple[str, ...]:
    return words[:HEAD_WORDS] + words[HEAD_WORDS:][-TAIL_WORDS:]


def _features(words: tuple[str, ...]) -> list[str]:
    ends = _ends(words)
    return list(dict.fromkeys([*ends, *map(" ".join, pairwise(("^", *ends, "$")))]))


def _sums(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(groups, column) for column in values.T], axis=1)


def _softmax(scores: np.ndarray) -> np.ndarray:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))
