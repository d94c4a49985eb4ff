"""Keeps what the temperament is computed from: one small record, in memory and on disk."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from threading import Lock

from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.table import Table
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.faculties.mind.temperament import immune
from genesis_cluster.faculties.mind.temperament.gauges import is_use
from genesis_cluster.stored.temperament_pb2 import Diary, Impression, Showing

log = logging.getLogger(__name__)

IMPRESSIONS_KEPT = 200
DECISION_LENGTH = 300
_KEY = "diary"


class DiaryStore:
    def __init__(self, database: Database) -> None:
        self._table = Table(database, "temperament", Diary)
        self._lock = Lock()
        self.diary = self._table.get(_KEY) or Diary()
        """Replaced, and never changed, so that it can be read without the lock."""

    def enter(
        self, impression: Impression | None, showings: Iterable[tuple[str, Showing]], now: float
    ) -> None:
        """A goal's end counts once, and so does the latest use of its patch."""
        with self._revised() as diary:
            if impression:
                others = (each for each in self.diary.impressions if not _same(each, impression))
                past = sorted([*others, impression], key=lambda each: each.time)
                diary.ClearField("impressions")
                diary.impressions.extend(past[-IMPRESSIONS_KEPT:])
            diary.ClearField("charts")
            diary.MergeFrom(Diary(charts=immune.charted(self.diary.charts, showings, now)))

    def note_decisions(self, texts: Mapping[str, str], now: float) -> None:
        with self._revised() as diary:
            for gauge, text in texts.items():
                diary.decisions[gauge].text = text[:DECISION_LENGTH]
                diary.decisions[gauge].time.FromNanoseconds(int(now * 1e9))

    def release(self, subject: str, now: float) -> None:
        with self._revised() as diary:
            diary.charts[subject].released = now

    @contextmanager
    def _revised(self) -> Iterator[Diary]:
        with self._lock:
            diary = Diary()
            diary.CopyFrom(self.diary)
            yield diary
            if diary != self.diary:
                self.diary = diary
                try:
                    self._table.put(_KEY, diary)
                except EnvironmentFault as error:
                    # A full disk is when the vitals matter most. The next change stores this one too.
                    log.warning("the temperament could not be stored: %s", error)


def _same(one: Impression, other: Impression) -> bool:
    return one.goal == other.goal and is_use(one) == is_use(other)
