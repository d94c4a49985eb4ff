"""Interrupts a test that runs too long or floods the runner's output capture."""

from __future__ import annotations

import posix
from signal import ITIMER_PROF, ITIMER_REAL, SIGALRM, SIGPROF, setitimer, signal
from threading import current_thread, main_thread
from time import CLOCK_MONOTONIC, clock_gettime, process_time
from types import FrameType
from typing import Callable

FLOOD_BYTES = 32 << 20
# How long an interrupted test has to unwind before its process is ended.
PATIENCE = 0.5


def now() -> float:
    # Libraries that freeze time replace `time.monotonic` in every module that imported it.
    return clock_gettime(CLOCK_MONOTONIC)


class Overrun(BaseException):
    """Not an Exception, so that `except Exception` in the code under test lets it through."""

    def __init__(self, outcome: str, message: str) -> None:
        super().__init__(message)
        self.outcome = outcome


class Watchdog:
    def __init__(self, on_overrun: Callable[[Overrun, FrameType | None], None], give_up: Callable[[], None]):
        self._on_overrun = on_overrun
        self._give_up = give_up
        self._armed = False

    def arm(self, seconds: float, cpu_seconds: float) -> None:
        if current_thread() is not main_thread():
            return
        self._deadline = now() + seconds
        self._cpu_deadline = process_time() + cpu_seconds
        self._overrun: Overrun | None = None
        self._armed = True
        # The CPU timer still works when a test takes SIGALRM for itself, and never wakes a blocked call.
        signal(SIGPROF, self._check)
        signal(SIGALRM, self._check)
        setitimer(ITIMER_PROF, min(cpu_seconds, 0.02), 0.02)
        setitimer(ITIMER_REAL, seconds, 0.1)

    def disarm(self) -> None:
        self._armed = False
        setitimer(ITIMER_PROF, 0)
        setitimer(ITIMER_REAL, 0)

    def _check(self, number: int, frame: FrameType | None) -> None:
        if not self._armed:
            return
        overrun = drain_flood()
        if self._overrun:
            if now() > self._deadline:
                self._give_up()
            return
        if now() >= self._deadline or process_time() >= self._cpu_deadline:
            overrun = Overrun("TIMED_OUT", "did not finish within its time limit")
        if overrun:
            self._overrun, self._deadline = overrun, now() + PATIENCE
            self._on_overrun(overrun, frame)
            raise overrun


def drain_flood() -> Overrun | None:
    """Empty the unnamed files that pytest captures output in, if they have grown huge."""
    overrun = None
    for descriptor in (1, 2):
        try:
            status = posix.fstat(descriptor)
        except OSError:
            continue
        if status.st_size > FLOOD_BYTES and status.st_nlink == 0:
            posix.ftruncate(descriptor, 0)
            posix.lseek(descriptor, 0, 0)
            overrun = Overrun("CRASHED", "exceeded the limit on output")
    return overrun
