"""Memory's use of its embedder and its reranker. Where one fails, the work goes on without it."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from threading import Lock

import numpy as np

from genesis_cluster.core.models.embedding import DEFAULT_EMBEDDER, FORMER_EMBEDDER, Encoder, Reranker
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.faculties.memory.admission import is_own_record
from genesis_cluster.faculties.memory.catalogue import Catalogue
from genesis_cluster.faculties.memory.vectors import pack
from genesis_cluster.stored.memory_pb2 import Layout, Record
from genesis_cluster.v1.memory_pb2 import Embedder, Memory

log = logging.getLogger(__name__)

OpenEncoder = Callable[[Embedder, str], Encoder | None]
OpenReranker = Callable[[], Reranker | None]

REST_SECONDS = 15
# Some embedders put even these close together. Thresholds are measured from that level.
UNRELATED = (
    "The build fails on the release branch.",
    "She planted tomatoes behind the house.",
    "What is the boiling point of mercury?",
    "Invoices are due within thirty days.",
    "The orchestra tuned up before the concert.",
    "Use a hash map for constant-time look-ups.",
)


@dataclass(frozen=True)
class Embedded:
    layout: Layout
    """As it was when the vectors were made."""
    vectors: dict[str, bytes]
    """By text; empty if the embedder could not be used."""

    def attach(self, record: Record) -> None:
        if vector := self.vectors.get(record.memory.text):
            record.vector, record.embedder = vector, self.layout.embedder_number


class Embedding:
    def __init__(self, catalogue: Catalogue, open_encoder: OpenEncoder, open_reranker: OpenReranker) -> None:
        self.key = ""
        self.obstacle = ""
        """Why the last attempt gave no vectors."""
        self._catalogue = catalogue
        self._open_encoder = open_encoder
        self._encoder: tuple[int, Encoder | None] | None = None
        self._open_reranker = open_reranker
        self._reranker: Reranker | None = None
        self._resting_until = 0.0
        self._lock = Lock()

    @property
    def loaded(self) -> bool:
        return self._encoder is not None

    def can_wait(self, memories: Iterable[Memory]) -> bool:
        """Genesis's own records do not load the embedder, which would weigh on a node that only solves."""
        return not self.loaded and all(map(is_own_record, memories))

    def embed(self, texts: Sequence[str]) -> Embedded:
        layout, texts = self._catalogue.layout, list(dict.fromkeys(texts))
        if texts and time.monotonic() >= self._resting_until:
            try:
                encoder = self._current(layout)
                vectors = dict(zip(texts, pack(encoder.encode(texts)), strict=True)) if encoder else {}
                self.obstacle = ""
                return Embedded(layout, vectors)
            except EnvironmentFault as fault:
                if fault.message != self.obstacle:
                    log.warning("memory goes on without vectors: %s", fault.message.splitlines()[0])
                self.obstacle = fault.message
                # A server that is down must not make every call wait for it.
                if fault.code != "embedder_not_ready":
                    self._resting_until = time.monotonic() + REST_SECONDS
        return Embedded(layout, {})

    def reranker(self) -> Reranker | None:
        with self._lock:
            try:
                self._reranker = self._reranker or self._open_reranker()
            except EnvironmentFault as fault:
                log.warning("memory goes on without its reranker: %s", fault.message.splitlines()[0])
            return self._reranker

    def calibrate(self, embedder: Embedder, key: str) -> float:
        """The similarity that an embedder gives unrelated texts. Raises if it does not work."""
        encoder = self._open_encoder(embedder, key)
        if encoder is None or embedder.spec in (str(DEFAULT_EMBEDDER), str(FORMER_EMBEDDER)):
            return 0
        vectors = encoder.encode(UNRELATED)
        return float(np.clip((vectors @ vectors.T)[np.triu_indices(len(UNRELATED), 1)].mean(), 0, 0.95))

    def reset(self, key: str) -> None:
        """The models are loaded again when next needed."""
        with self._lock:
            self.key, self._encoder, self._reranker, self._resting_until = key, None, None, 0

    def _current(self, layout: Layout) -> Encoder | None:
        with self._lock:
            if self._encoder is None or self._encoder[0] != layout.embedder_number:
                self._encoder = layout.embedder_number, self._open_encoder(layout.embedder, self.key)
            return self._encoder[1]
