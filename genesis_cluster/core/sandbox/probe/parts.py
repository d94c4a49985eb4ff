"""Lets several runs share a long suite.

Each loads every test, so that imports do what they always do. Before its own tests it runs the earlier ones
that are *untidy*: that leave something behind, which later tests might meet. It reports which of its own are.
"""

from __future__ import annotations

import posix
from typing import Any, Callable

from .orders import FOLDER, ORDERS
from .recording import emit, scrub
from .stopwatch import Stopwatch

LISTED_AT_ONCE = 1000
# Looking for leftovers may take so much CPU time, and this share more. Quick tests then share a look.
LOOKING_SECONDS = 0.5
LOOKING_SHARE = 0.05


class Part:
    """The tests of one session that this run is to try, and what each leaves behind."""

    def __init__(self, tests: dict[str, Any], is_excused: Callable[[Any], bool]) -> None:
        from .leftovers import Leftovers

        names = list(tests)
        for start in range(0, len(names), LISTED_AT_ONCE):
            batch = names[start : start + LISTED_AT_ONCE]
            emit(listed=batch, excused=[name for name in batch if is_excused(tests[name])])
        emit(listed=[])
        start, end, untidy = ORDERS["part"] or (0, len(names), ())
        self._untidy = {names[number] for number in untidy if number < len(names)}
        self._own = set(names[start:end])
        self.tests = {name: tests[name] for name in names[:end] if name in self._own or name in self._untidy}
        self.following = tests[names[end]] if end < len(names) else None
        """The last test is to keep this one's fixtures, as it does in the usual order."""
        self.leftovers = Leftovers()
        self._last = names[:end][-1:]
        self._unlooked: list[str] = []
        self._since_first_look: Stopwatch | None = None
        self._looked_seconds = 0.0

    def begin(self, name: str) -> None:
        if name not in self._own:
            return
        if not self._since_first_look:
            self.leftovers.since_last_look()
            self._since_first_look = Stopwatch()
        # No tidy test is to share the blame of one that is known not to be.
        elif self._unlooked and (name in self._untidy) != (self._unlooked[-1] in self._untidy):
            self._look()

    def end(self, name: str) -> None:
        if not (name in self._own and self._since_first_look):
            return
        self._unlooked.append(name)
        may_look = self._looked_seconds <= LOOKING_SECONDS + LOOKING_SHARE * self._since_first_look.seconds
        if may_look or name in self._last or len(self._unlooked) == LISTED_AT_ONCE:
            self._look()

    def _look(self) -> None:
        stopwatch = Stopwatch()
        left = scrub(self.leftovers.since_last_look())
        emit(looked=self._unlooked, left=left, compiled=self.leftovers.compiled)
        self._unlooked = []
        self._looked_seconds += stopwatch.cpu_seconds


def is_excused_by_unittest(cls: type | None, method: str) -> bool:
    marks = ("__unittest_skip__", "__unittest_expecting_failure__")
    return any(
        getattr(each, mark, False) is True for each in (cls, getattr(cls, method, None)) for mark in marks
    )


def stop_is_asked() -> bool:
    """Whether other runs have tried all the tests that are left."""
    try:
        return bool(posix.stat(f"{FOLDER}/stop").st_size)
    except OSError:
        return False
