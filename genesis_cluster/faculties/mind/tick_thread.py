"""The mind's thread. It ticks when told to, follows work that is under way, and otherwise sleeps."""

import logging
from threading import Event, Thread

from genesis_cluster.faculties.mind.mind import Mind
from genesis_cluster.faculties.mind.started_work import START_GOAL

log = logging.getLogger(__name__)

GOAL_SECONDS = 1
# An approval may take days.
ACTION_SECONDS = 5


class TickThread:
    def __init__(self, mind: Mind) -> None:
        self._mind = mind
        self._stirred, self._tick_due = Event(), Event()
        Thread(target=self._run, name="mind", daemon=True).start()

    def beat(self) -> None:
        """Tick soon. It returns at once."""
        self._tick_due.set()
        self.stir()

    def stir(self) -> None:
        """There may be new work to follow."""
        self._stirred.set()

    def _run(self) -> None:
        while True:
            names = self._mind.under_way()
            self._stirred.wait(GOAL_SECONDS if START_GOAL in names else ACTION_SECONDS if names else None)
            self._stirred.clear()
            try:
                if self._tick_due.is_set():
                    self._tick_due.clear()
                    self._mind.tick()
                else:
                    self._mind.follow()
            except Exception:
                log.exception("the mind's work failed, and will be tried again")
