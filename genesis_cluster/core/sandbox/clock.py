"""A clock for time limits, which stands still while this process is stopped."""

import time

# Whoever waits on this clock reads it several times a second, so a longer gap is a stop.
LONGEST_GAP = 1.0


class RunningClock:
    def __init__(self) -> None:
        self._read_at = time.monotonic()
        self._seconds = 0.0

    def now(self) -> float:
        before, self._read_at = self._read_at, time.monotonic()
        self._seconds += min(self._read_at - before, LONGEST_GAP)
        return self._seconds
