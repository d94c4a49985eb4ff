"""How long each step may take, given how the earlier ones went."""

from __future__ import annotations

from typing import NamedTuple

from .orders import ORDERS

NEVER = float("inf")
MANY_HANGS = 4


class Span(NamedTuple):
    """It is over when either is used up."""

    seconds: float
    cpu_seconds: float = NEVER


class Allowance(NamedTuple):
    limit: Span
    first_look: Span = Span(NEVER)
    """When to look for an endless loop. Never, under a limit that the host set for this very test."""


class Allowances:
    def __init__(self) -> None:
        self._hangs: int = ORDERS["hangs"]
        self._unfinished: int = ORDERS["unfinished"]
        self._slowest = 0.0

    def note_pass(self, seconds: float) -> None:
        self._slowest = max(self._slowest, seconds)

    def note_time_out(self, name: str, endless: bool) -> None:
        self._hangs += 1
        self._unfinished += not endless and name not in ORDERS["limits"]

    def of(self, name: str, loading: bool, extra_seconds: float) -> Allowance:
        if ORDERS["serve"]:
            # Trials are timed by CPU, so that a busy machine fails none; the clock only catches sleepers.
            allowance = ORDERS["loading_cpu"] if loading else ORDERS["cpu_limits"].get(name, 0)
            cpu_seconds = ORDERS["cpu_floor"] + allowance
            return Allowance(Span(1 + 4 * cpu_seconds, cpu_seconds))
        if ORDERS["limits"].get(name):
            return Allowance(Span(ORDERS["limits"][name]))
        usual = ORDERS["test_seconds"]
        slow = max(usual, ORDERS["slow_test_seconds"])
        # An early look harms no test. An early end may, so only hangs that were not explained bring it on.
        look = self._shortened(usual, self._hangs, loading)
        limit = self._shortened(slow, max(0, self._unfinished - 1), loading)
        if self._unfinished < MANY_HANGS:
            limit = Span(max(limit.seconds, usual))
        return Allowance(limit._replace(seconds=limit.seconds + extra_seconds), look)

    def _shortened(self, seconds: float, hangs: int, loading: bool) -> Span:
        # One fault can hang hundreds of tests, so each wait is a quarter of the last.
        usual = ORDERS["test_seconds"]
        # A file that is cut short while it loads takes all its tests with it, so it keeps more.
        least = usual / 2 if loading else usual / 10
        seconds = min(seconds, max(seconds * 0.25**hangs, 3 * self._slowest, least))
        if hangs < MANY_HANGS or loading:
            return Span(seconds)
        # Too short to measure by the clock on a busy machine.
        return Span(seconds, max(usual / 200, 3 * self._slowest))
