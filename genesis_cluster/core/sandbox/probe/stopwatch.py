"""Times one test, leaving out any time for which its process was stopped."""

from __future__ import annotations

import posix
from time import CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME_ID, clock_gettime


def now() -> float:
    # Libraries that freeze time replace `time.monotonic` in every module that imported it.
    return clock_gettime(CLOCK_MONOTONIC)


def _cpu_now() -> float:
    return clock_gettime(CLOCK_PROCESS_CPUTIME_ID)


class Stopwatch:
    """The monotonic clock stands still while the machine is suspended, but not while a process is stopped."""

    def __init__(self) -> None:
        self._started = self._running = now(), _cpu_now()
        self._excused = 0.0
        self._queued: float | None = None

    @property
    def seconds(self) -> float:
        return max(0, now() - self._started[0] - self._excused)

    @property
    def cpu_seconds(self) -> float:
        return _cpu_now() - self._started[1]

    def note_running(self) -> None:
        self._running = now(), _cpu_now()
        if self._queued is None:
            self._queued = _queued_seconds()

    def idle_seconds(self) -> float:
        """Since the process was last known to run."""
        return max(0, now() - self._running[0] - (_cpu_now() - self._running[1]))

    def excuse_stop(self) -> float:
        """A process cannot tell when it was stopped, so all the time that it may have been is left out."""
        idle = self.idle_seconds()
        self._excused += idle
        self.note_running()
        return idle

    def waited_seconds(self) -> float:
        """For anything but a core."""
        queued = 0 if self._queued is None else _queued_seconds() - self._queued
        return max(0, self.seconds - self.cpu_seconds - queued)

    def was_busy(self) -> bool:
        return self.waited_seconds() < self.seconds / 2


def _queued_seconds() -> float:
    """How long this thread has waited for a core. On a loaded machine that is most of a computation."""
    try:
        descriptor = posix.open("/proc/self/schedstat", posix.O_RDONLY)
        try:
            return int(posix.read(descriptor, 200).split()[1]) / 1e9
        finally:
            posix.close(descriptor)
    except (OSError, ValueError, IndexError):
        return 0
