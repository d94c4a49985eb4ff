"""Limits on callers who have not yet shown who they are."""

from collections import Counter

HANDSHAKE_SECONDS = 10
MOST_WAITING = 256
MOST_WAITING_FROM_ONE = 16
WINDOW_SECONDS = 10
MOST_IN_WINDOW = 2000
MOST_IN_WINDOW_FROM_ONE = 100


class CallerLimits:
    def __init__(self) -> None:
        self._waiting = Counter[str]()
        self._arrivals = Counter[str]()
        self._arrived = 0
        self._window = 0.0

    def enter(self, host: str, now: float) -> bool:
        """Whether a handshake may begin. If so, `leave` must follow when it has ended, however it did."""
        if now // WINDOW_SECONDS != self._window:
            self._window, self._arrivals, self._arrived = now // WINDOW_SECONDS, Counter(), 0
        if (
            self._arrivals[host] >= MOST_IN_WINDOW_FROM_ONE
            or self._arrived >= MOST_IN_WINDOW
            or self._waiting[host] >= MOST_WAITING_FROM_ONE
            or self._waiting.total() >= MOST_WAITING
        ):
            return False
        self._arrivals[host] += 1
        self._arrived += 1
        self._waiting[host] += 1
        return True

    def leave(self, host: str) -> None:
        self._waiting -= Counter([host])
