"""Scores one project's rows against a query: by meaning, by words, and by what was said around them."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from genesis_cluster.faculties.memory.cues import period_named, speakers_named
from genesis_cluster.faculties.memory.index import NO_ROW, ProjectIndex
from genesis_cluster.faculties.memory.keywords import search_terms
from genesis_cluster.faculties.memory.vectors import Mask, Rows, Scores
from genesis_cluster.v1.memory_pb2 import Filter, Kind

# How many rows each index puts forward.
POOL = 100
# All weights are in units of cosine similarity. docs/benchmarks.md says how they were chosen.
KEYWORDS, KEYWORDS_ALONE = 0.8, 2
SPEAKER = 0.35
PERIOD = 0.4
# What a row gets of the match of the line this many places later: an answer follows its question.
NEIGHBOURS = {-2: 0.1, -1: 0.45, 1: 0.25, 2: 0.15}
# What it gets of the best match in its thread. A row without a thread is its own.
THREAD = 0.5
# A passage of a document stands on its own better than a line of a conversation does.
DOCUMENT_CONTEXT = 0.4
# A match lends only what it has over this, or over the last of the pool.
LEAST_LENT = 0.3
# A conversation's short lines are mostly greetings and assent.
BREVITY, FULL_LINE_TERMS = 0.12, 25


@dataclass(frozen=True)
class Query:
    project: bytes
    text: str
    limit: int
    embedder: int
    vector: bytes = b""
    unrelated: float = 0
    """The similarity that counts as none."""
    filter: Filter = field(default_factory=Filter)
    unfaded_at: float | None = None
    fill: bool = False
    """Make up the number with the rows that are furthest from fading."""
    peers: frozenset[str] | None = None
    """The only peers whose memories count."""
    with_nearby: bool = False


class Match(NamedTuple):
    id: str
    score: float
    similarity: float
    keywords: float
    previous: str = ""
    """The line before it in a conversation. This and `nearby` are given only if the query asks."""
    nearby: tuple[str, ...] = ()
    """The two lines on each side."""


def rank(index: ProjectIndex, query: Query) -> list[Match]:
    mask = index.mask(query.filter, query.unfaded_at, query.peers)
    columns = index.columns
    if not len(columns) or (mask is not None and not mask.any()):
        return []
    pool = max(POOL, query.limit)
    vectors = index.vectors if index.vectors and len(query.vector) == index.vectors.dimensions else None
    # Both have one more element, which stays 0, for NO_ROW.
    keywords, lent = np.zeros((2, len(columns) + 1), np.float32)
    found = [_by_keywords(index, query, mask, pool, keywords)]
    period = _period(index, query.text)
    if vectors:
        found.append(vectors.nearest(query.vector, pool, mask))
        if period is not None:
            found.append(vectors.nearest(query.vector, pool // 4, period if mask is None else period & mask))
    if query.fill and max(map(len, found)) < query.limit:
        found.append(_most_vivid(index, mask, query.limit))

    def measure(rows: Rows) -> tuple[Scores, Scores]:
        raw = vectors.similarities(query.vector, rows) if vectors else np.full(len(rows), query.unrelated)
        similarity = ((raw - query.unrelated) / (1 - query.unrelated)).astype(np.float32)
        # A row that waits for its vector is not less alike than an unrelated one.
        similarity[raw == 0] = 0
        # A single word is a look-up, and its vector says little.
        weight = KEYWORDS if vectors and len(query.text.split(maxsplit=1)) > 1 else KEYWORDS_ALONE
        return similarity, similarity + weight * keywords[rows]

    rows = np.unique(np.concatenate(found))
    similarity, score = measure(rows)
    floor = max(LEAST_LENT, np.partition(score, -POOL)[-POOL] if len(rows) >= POOL else 0)
    lent[rows] = np.maximum(score - floor, 0)
    if len(index.threads) > 1:
        near = _around(index, rows[np.argsort(-score)[: pool // 2]], rows, mask)
        rows = np.concatenate([rows, near])
        similarity, score = map(np.concatenate, zip((similarity, score), measure(near), strict=True))
        score += _context(index, rows, lent)
    else:
        score += THREAD * lent[rows]
    if named := speakers_named(query.text, index.speakers):
        score += SPEAKER * np.isin(columns["speaker"][rows], [index.speakers[name] for name in named])
    if period is not None:
        score += PERIOD * period[rows]
    best = np.lexsort((-columns["order"][rows].astype(np.int64), -score))[: query.limit]
    numbers = zip(score[best].tolist(), similarity[best].tolist(), keywords[rows[best]].tolist(), strict=True)
    return [Match(index.ids[row], *each) for row, each in zip(rows[best].tolist(), numbers, strict=True)]


def _by_keywords(index: ProjectIndex, query: Query, mask: Mask | None, pool: int, scores: Scores) -> Rows:
    # The keyword index knows no filters, so it is asked for more in proportion.
    share = 1 if mask is None else np.count_nonzero(mask) / (len(mask) - index.dead)
    terms = search_terms(query.text, is_query=True)
    found, values = index.keywords.search(terms, min(len(scores), math.ceil(pool / share)))
    rows = np.array(found, np.int64)
    scores[rows] = values
    return rows if mask is None else rows[mask[rows]][:pool]


def _period(index: ProjectIndex, text: str) -> Mask | None:
    times = index.columns["time"]
    period = period_named(text, int(times[-1]))
    return None if period is None else (times >= period[0]) & (times < period[1])


def _most_vivid(index: ProjectIndex, mask: Mask | None, limit: int) -> Rows:
    rows = np.arange(len(index.ids)) if mask is None else np.flatnonzero(mask)
    order = np.argsort(index.columns["fades_at"][rows], kind="stable")
    return rows[order[-limit:]]


def _around(index: ProjectIndex, best: Rows, known: Rows, mask: Mask | None) -> Rows:
    rows = np.setdiff1d(np.concatenate([index.neighbours(best, -step) for step in NEIGHBOURS]), known)
    rows = rows[rows != NO_ROW]
    near: Rows = rows if mask is None else rows[mask[rows]]
    return near


def _context(index: ProjectIndex, rows: Rows, lent: Scores) -> Scores:
    columns = index.columns[rows]
    spoken = columns["kind"] == Kind.KIND_CONVERSATION
    thread_best = np.zeros(len(index.threads), np.float32)
    np.maximum.at(thread_best, columns["thread"], lent[rows])
    thread_best[0] = 0
    borrowed = THREAD * np.maximum(thread_best[columns["thread"]] - lent[rows], 0)
    for step, share in NEIGHBOURS.items():
        borrowed += share * lent[index.neighbours(rows, step)]
    score: Scores = THREAD * lent[rows] + np.where(spoken, 1, DOCUMENT_CONTEXT) * borrowed
    shortness = np.log1p(FULL_LINE_TERMS) - np.log1p(np.minimum(columns["terms"], FULL_LINE_TERMS))
    score -= BREVITY * shortness * spoken
    return score
