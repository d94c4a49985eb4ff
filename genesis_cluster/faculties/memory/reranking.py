"""A second, closer look at a search's best matches, with a model that reads only English."""

import re
from collections.abc import Sequence

import numpy as np

from genesis_cluster.core.models.embedding import Reranker
from genesis_cluster.faculties.memory.cues import asks_when, speaker_of, tells_when
from genesis_cluster.faculties.memory.excerpts import excerpt
from genesis_cluster.faculties.memory.found import Found
from genesis_cluster.faculties.memory.keywords import STOP_WORDS
from genesis_cluster.faculties.memory.vectors import Scores

# How many matches have their words compared with the query's, and how many of those the model then reads.
COMPARED, READ = 100, 30
# In the units of ranking.py. docs/benchmarks.md says how they were chosen.
WORDS, WHEN, LOG_ODDS = 1.2, 0.6, 0.11
# Any two words are about this alike.
UNRELATED_WORDS = 0.2
QUERY_CHARACTERS, TEXT_CHARACTERS, LEAD_IN_CHARACTERS = 300, 600, 160

_STOP_WORDS = frozenset(STOP_WORDS.split())
# Common words that few other languages have.
_ENGLISH = re.compile(
    r"\bI\b|(?i:\b(?:the|and|of|is|are|were|been|has|have|had|does|did|would|can|it|its|this|that|with|from|for"
    r"|you|your|my|our|we|they|she|his|what|which|when|where|who|why|how)\b)"
)


def rerank(found: Sequence[Found], query: str, reranker: Reranker) -> None:
    """Those in English trade scores among themselves, so a memory in another language keeps its place."""
    best = sorted(found, key=lambda each: -each.score)[:COMPARED]
    texts = [excerpt(each.memory.text, query, TEXT_CHARACTERS) for each in best]
    readable = [(each, text) for each, text in zip(best, texts, strict=True) if is_english(text)]
    if len(readable) < 2:
        return
    best, texts = [each for each, _ in readable], [text for _, text in readable]
    query, places = query[:QUERY_CHARACTERS], [each.score for each in best]
    speakers = {speaker_of(each.memory) for each in best}
    asked = [word for word in _words(query) if word not in speakers]
    around = [" ".join([text, *each.match.nearby]) for each, text in readable]
    scores = np.array(places) + WORDS * _coverage(asked, around, reranker)
    if asks_when(query):
        scores += WHEN * np.array([tells_when(text) for text in texts])
    order = np.argsort(-scores, kind="stable")
    read = order[:READ]
    passages = [f"{best[n].match.previous[-LEAD_IN_CHARACTERS:]} {texts[n]}".lstrip() for n in read]
    closer = scores[read] + LOG_ODDS * np.array(reranker.score(query, passages))
    order[:READ] = read[np.argsort(-closer, kind="stable")]
    for number, score in zip(order, places, strict=True):
        best[number].score = score


def is_english(text: str) -> bool:
    return bool(_ENGLISH.search(text))


def _coverage(asked: Sequence[str], texts: Sequence[str], reranker: Reranker) -> Scores:
    """For each text, how near its words come to each of those asked for, on average."""
    if not asked:
        return np.zeros(len(texts), np.float32)
    numbers: dict[str, int] = {}
    rows = [[numbers.setdefault(word, len(numbers)) for word in _words(text)] for text in texts]
    vectors = reranker.word_vectors([*asked, *numbers])
    likeness = np.einsum("ad,wd->aw", vectors[: len(asked)], vectors[len(asked) :]) - UNRELATED_WORDS
    return np.array([likeness[:, row].max(axis=1, initial=0).mean() for row in rows])


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.casefold()) if word not in _STOP_WORDS]
