"""Deep search: the shards' matches, with activation added and newer statements put before outdated ones."""

from collections.abc import Callable
from dataclasses import dataclass

from genesis_cluster.errors import InputError
from genesis_cluster.faculties.memory.claims import content_words
from genesis_cluster.faculties.memory.contradictions import asks_for_older
from genesis_cluster.faculties.memory.decay import activation, challengers, is_superseded, weighed
from genesis_cluster.faculties.memory.embedding import Embedding
from genesis_cluster.faculties.memory.found import Found
from genesis_cluster.faculties.memory.ngrams import split_scripts
from genesis_cluster.faculties.memory.ranking import Match, Query
from genesis_cluster.faculties.memory.reranking import COMPARED, is_english, rerank
from genesis_cluster.faculties.memory.revisions import revision_among
from genesis_cluster.faculties.memory.shards import Shards
from genesis_cluster.v1.memory_pb2 import RecallRequest, RecallResponse

DEFAULT_LIMIT = 10
MAX_LIMIT = 1000
# Only this much of a query is read.
QUERY_CHARACTERS = 20_000
ACTIVATION = 0.2
# How many matches beyond the limit may still rise into it.
SPARE = 10
STEP = 1e-3
# A memory that shares no word with the query matches it from this similarity on.
LEAST_SIMILARITY = 0.25


@dataclass(frozen=True)
class Findings:
    best: list[Found]
    partial: bool
    keyword_only: bool


class Recall:
    def __init__(self, shards: Shards, embedding: Embedding, clock: Callable[[], float]) -> None:
        self._shards = shards
        self._embedding = embedding
        self._clock = clock

    def recall(self, request: RecallRequest) -> RecallResponse:
        findings = self.find(request)
        response = RecallResponse(partial=findings.partial, keyword_only=findings.keyword_only)
        for found in findings.best:
            memory = found.memory
            hit = response.hits.add(id=memory.id, text=memory.text, score=found.score, details=memory)
            hit.superseded, hit.details.text = is_superseded(memory), ""
        return response

    def find(
        self, request: RecallRequest, *, unfaded_limit: int = DEFAULT_LIMIT, for_prompt: bool = False
    ) -> Findings:
        if request.limit > MAX_LIMIT:
            raise InputError("bad_request", f"a search gives at most {MAX_LIMIT:,} hits\nAsk for fewer.")
        now, limit = self._clock(), request.limit or unfaded_limit
        text = request.query.strip()[:QUERY_CHARACTERS]
        fill = not text or bool(request.limit and not request.only_matches)
        embedded = self._embedding.embed([text] if text else [])
        # A prompt cannot wait for the reranker.
        deep = bool(embedded.vectors) and not for_prompt and is_english(text)
        reranker = self._embedding.reranker() if deep else None
        query = Query(
            self._shards.project(request.project),
            text,
            max(limit + SPARE, COMPARED if reranker else 0),
            embedded.layout.embedder_number,
            embedded.vectors.get(text, b""),
            embedded.layout.unrelated,
            request.filter,
            unfaded_at=None if request.limit else now,
            fill=fill,
            peers=self._shards.catalogue.trusted if for_prompt else None,
            with_nearby=bool(reranker),
        )
        [matches], partial = self._shards.search([query])
        found = {
            match.id: Found(
                record.memory, record.order, match, match.score + ACTIVATION * activation(record.memory, now)
            )
            for match, record in matches
        }
        found = found if fill else _matching(found, text)
        if reranker:
            rerank(list(found.values()), text, reranker)
        ranked = sorted(found.values(), key=lambda each: -each.score)
        if text and (revision := revision_among(ranked, text)):
            revision.score = ranked[0].score + STEP
        _put_newer_first(found, text)
        best = sorted(found.values(), key=lambda each: -each.score)[:limit]
        for each in best:
            weighed(each.memory, now)
        return Findings(best, partial, keyword_only=bool(text) and not query.vector)


def _matching(found: dict[str, Found], query: str) -> dict[str, Found]:
    """Those that match, the lines of their threads, and whatever challenges them."""
    by_letters = bool(split_scripts(query, is_query=True)[1])
    own = [each.memory for each in found.values() if _matches(each.match, by_letters)]
    ids = {name for memory in own for name in (memory.id, *challengers(memory))}
    threads = {memory.thread for memory in own} - {""}
    return {name: each for name, each in found.items() if name in ids or each.memory.thread in threads}


def _matches(match: Match, by_letters: bool) -> bool:
    # Any two texts of a script share some runs of letters. One without a vector has nothing else to go by.
    if by_letters and match.similarity:
        return match.similarity + match.keywords >= LEAST_SIMILARITY
    return bool(match.keywords) or match.similarity >= LEAST_SIMILARITY


def _put_newer_first(found: dict[str, Found], query: str) -> None:
    """Unless the query names what only the older one says, as "who set port 8080" does."""
    pairs = [(old, found[new]) for old in found.values() for new in challengers(old.memory) if new in found]
    if not pairs:
        return
    asked = set(content_words(query))
    pairs = [(old, new) for old, new in pairs if not asks_for_older(asked, old.memory.text, new.memory.text)]
    # A chain of changes needs a pass for each; a circle of them has no right order.
    for _ in range(min(len(pairs), 8)):
        for old, new in pairs:
            new.score = max(new.score, old.score + STEP)
