"""All that is needed to search one project in one shard. It lives in memory, and derives from the records."""

from collections import defaultdict
from collections.abc import Sequence, Set
from functools import cached_property

import numpy as np

from genesis_cluster.faculties.memory.admission import tag_of
from genesis_cluster.faculties.memory.cues import speaker_of
from genesis_cluster.faculties.memory.decay import fades_at
from genesis_cluster.faculties.memory.keywords import KeywordIndex, search_terms
from genesis_cluster.faculties.memory.vectors import Mask, Rows, VectorIndex
from genesis_cluster.stored.memory_pb2 import Record
from genesis_cluster.v1.memory_pb2 import Filter

COLUMNS = np.dtype(
    [
        ("alive", "?"),
        ("kind", "i1"),
        ("terms", "i4"),
        # Numbers that stand for names; 0 is none.
        ("thread", "i4"),
        ("speaker", "i4"),
        ("origin", "i4"),
        ("order", "u8"),
        ("time", "i8"),
        ("fades_at", "f8"),
        # A hash of all that cannot be changed in place.
        ("content", "i8"),
    ],
    align=True,
)
NO_ROW = -1


class ProjectIndex:
    """Rows are only appended. A record whose content changes gets a new row, and its old one dies."""

    def __init__(self, embedder: int) -> None:
        self.embedder = embedder
        self.ids: list[str] = []
        self.keywords = KeywordIndex()
        self.vectors: VectorIndex | None = None
        self.threads = {"": 0}
        self.speakers = {"": 0}
        self._origins = {"": 0}
        self._rows: dict[str, int] = {}
        self._tagged: defaultdict[str, list[int]] = defaultdict(list)
        self._columns = np.zeros(64, COLUMNS)

    @property
    def columns(self) -> np.ndarray:
        return self._columns[: len(self.ids)]

    @property
    def dead(self) -> int:
        return len(self.ids) - len(self._rows)

    def put(self, records: Sequence[Record]) -> None:
        first, vectors = len(self.ids), []
        for record in records:
            memory = record.memory
            vector = record.vector if record.embedder == self.embedder else b""
            content = hash((memory.text, memory.kind, memory.thread, record.order, vector, *memory.tags))
            row = self._rows.get(memory.id)
            if row is not None and self._columns["content"][row] == content:
                self._columns["time"][row] = memory.time.seconds
                self._columns["fades_at"][row] = fades_at(memory)
            else:
                self.remove(memory.id)
                self._append(record, content)
                vectors.append(vector)
        if self.vectors is None and any(vectors):
            self.vectors = VectorIndex(len(max(vectors, key=len)))
            self.vectors.extend([b""] * first)
        if self.vectors and vectors:
            self.vectors.extend(vectors)

    def remove(self, memory_id: str) -> None:
        if (row := self._rows.pop(memory_id, None)) is not None:
            self._columns["alive"][row] = False
            self.keywords.remove(row)
            self._changed()

    def mask(self, wanted: Filter, unfaded_at: float | None, peers: Set[str] | None = None) -> Mask | None:
        """The rows that pass, or None if all do. With `peers`, those from any other peer do not."""
        barred = [] if peers is None else [n for name, n in self._origins.items() if n and name not in peers]
        if not (self.dead or unfaded_at or barred or wanted.ByteSize()):
            return None
        columns = self.columns
        mask: Mask = columns["alive"].copy()
        if unfaded_at:
            mask &= columns["fades_at"] > unfaded_at
        if barred:
            mask &= ~np.isin(columns["origin"], barred)
        if wanted.kinds:
            mask &= np.isin(columns["kind"], list(wanted.kinds))
        if wanted.HasField("since"):
            mask &= columns["time"] >= wanted.since.seconds
        if wanted.HasField("until"):
            mask &= columns["time"] < wanted.until.seconds
        for tag in set(map(tag_of, wanted.tags)):
            tagged = np.zeros_like(mask)
            tagged[self._tagged.get(tag, [])] = True
            mask &= tagged
        return None if mask.all() else mask

    def neighbours(self, rows: Rows, distance: int) -> Rows:
        """For each row, the line this many places later in its thread, or NO_ROW."""
        links = self._adjacent[distance > 0]
        for _ in range(abs(distance)):
            rows = links[rows]
        return rows

    def lines_around(self, memory_id: str) -> list[str]:
        """The ids of the two lines before it and the two after, or "" where there is none."""
        row = np.array([self._rows[memory_id]])
        rows = [self.neighbours(row, distance)[0] for distance in (-2, -1, 1, 2)]
        return ["" if each == NO_ROW else self.ids[each] for each in rows]

    @cached_property
    def _adjacent(self) -> tuple[Rows, Rows]:
        """Each row's predecessor and successor. One more element, at the end, leads NO_ROW to itself."""
        columns = self.columns
        rows = np.flatnonzero(columns["alive"] & (columns["thread"] > 0))
        rows = rows[np.lexsort((columns["order"][rows], columns["thread"][rows]))]
        joined = columns["thread"][rows[:-1]] == columns["thread"][rows[1:]]
        before, after = np.full((2, len(columns) + 1), NO_ROW)
        before[rows[1:][joined]], after[rows[:-1][joined]] = rows[:-1][joined], rows[1:][joined]
        return before, after

    def _append(self, record: Record, content: int) -> None:
        memory, row = record.memory, len(self.ids)
        if row == len(self._columns):
            self._columns = np.concatenate([self._columns, np.zeros_like(self._columns)])
        terms = search_terms(memory.text)
        thread = self.threads.setdefault(memory.thread, len(self.threads))
        speaker = self.speakers.setdefault(speaker_of(memory), len(self.speakers))
        origin = self._origins.setdefault(memory.origin, len(self._origins))
        timing = (record.order, memory.time.seconds, fades_at(memory))
        self._columns[row] = (True, memory.kind, len(terms), thread, speaker, origin, *timing, content)
        self.ids.append(memory.id)
        self._rows[self.ids[-1]] = row
        self.keywords.add(row, terms)
        for tag in memory.tags:
            self._tagged[tag].append(row)
        self._changed()

    def _changed(self) -> None:
        self.__dict__.pop("_adjacent", None)
