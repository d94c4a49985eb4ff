"""Interrupts a test that loops endlessly, runs too long or floods the runner's output capture."""

from __future__ import annotations

import posix
from contextlib import suppress
from signal import ITIMER_PROF, ITIMER_REAL, SIGALRM, SIGCONT, SIGPROF, getsignal, setitimer, signal
from threading import current_thread, main_thread
from types import FrameType
from typing import TYPE_CHECKING, Callable

from .allowances import NEVER, Allowance, Span
from .stopwatch import Stopwatch, now

if TYPE_CHECKING:
    from .loops.watching import Watch

FLOOD_BYTES = 32 << 20
# How long an interrupted test has to unwind before its process is ended.
PATIENCE = 0.5
# Watching slows a test, so each look is given only this much CPU time.
LOOK_CPU_SECONDS = 2.0
# What the last look may add to a test's limit.
LAST_LOOK_SECONDS = 1.0
TICK = 0.02
# An alarm this late was held up by a frozen container or a paused virtual machine, which send no SIGCONT.
LATE_SECONDS = 2.0
MOST_FREEZES = 3


class Overrun(BaseException):
    """Not an Exception, so that `except Exception` in the code under test lets it through."""

    def __init__(self, outcome: str, message: str, endless: bool = False) -> None:
        super().__init__(message)
        self.outcome = outcome
        self.endless = endless


class Watchdog:
    def __init__(
        self,
        on_overrun: Callable[[Overrun, FrameType | None], None],
        on_stop: Callable[[float], None],
        give_up: Callable[[], None],
    ) -> None:
        self._on_overrun = on_overrun
        self._on_stop = on_stop
        self._give_up = give_up
        self._armed = self._checking = False
        self._watch: Watch | None = None
        self.stopwatch = Stopwatch()
        # A fork inherits the trace functions, but not the timers that would remove them.
        posix.register_at_fork(after_in_child=self._end_look)

    def arm(self, allowance: Allowance) -> None:
        self.stopwatch = Stopwatch()
        if current_thread() is not main_thread():
            return
        self._limit, self._next_look = allowance
        self._last_look_due = allowance.first_look.seconds < NEVER
        self._unwound_by = NEVER
        self._freezes = 0
        self._expired = False
        self._armed = True
        # The CPU timer still works when a test takes SIGALRM for itself, and never wakes a blocked call.
        signal(SIGPROF, self._on_signal)
        signal(SIGALRM, self._on_signal)
        if not callable(getsignal(SIGCONT)):
            signal(SIGCONT, self._on_signal)
        setitimer(ITIMER_PROF, min(self._limit.cpu_seconds, TICK), TICK)
        self._set_alarm()

    def disarm(self) -> None:
        self._armed = False
        setitimer(ITIMER_PROF, 0)
        setitimer(ITIMER_REAL, 0)
        self._end_look()

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if not self._armed:
            return
        late = number == SIGALRM and min(now() - self._alarm_at, self.stopwatch.idle_seconds()) > LATE_SECONDS
        if number == SIGCONT or (late and self._freezes < MOST_FREEZES):
            self._freezes += late
            self._on_stop(self.stopwatch.excuse_stop())
        # Handlers interrupt one another.
        if self._checking or number == SIGCONT:
            return
        self._checking = True
        try:
            if number == SIGPROF:
                self.stopwatch.note_running()
            self._check(frame)
        finally:
            self._checking = False
            if getsignal(SIGALRM) == self._on_signal and (number == SIGALRM or self._is_hurried()):
                self._set_alarm()

    def _check(self, frame: FrameType | None) -> None:
        overrun = drain_flood()
        if self._unwound_by < NEVER:
            if self.stopwatch.seconds > self._unwound_by:
                self._give_up()
            return
        overrun = overrun or self._time_out(frame)
        if overrun:
            self._end_look()
            self._unwound_by = self.stopwatch.seconds + PATIENCE
            self._on_overrun(overrun, frame)
            raise overrun

    def _time_out(self, frame: FrameType | None) -> Overrun | None:
        seconds, cpu_seconds = self.stopwatch.seconds, self.stopwatch.cpu_seconds
        if self._watch and self._watch.found:
            return Overrun("TIMED_OUT", "is in an endless loop at {}:{}".format(*self._watch.found), True)
        if self._watch and (not self._watch.is_active or cpu_seconds > self._look_ends):
            self._end_look()
        if not self._has_used(self._limit):
            self._expired = False
            if not self._watch and self._has_used(self._next_look):
                self._next_look = Span(2 * max(seconds, TICK), 2 * self._next_look.cpu_seconds)
                self._look(frame, min(LOOK_CPU_SECONDS, max(cpu_seconds, 0.5)))
        elif self._last_look_due:
            self._last_look_due = False
            self._look(frame, min(LAST_LOOK_SECONDS, self._limit.cpu_seconds))
        elif not self._watch or seconds > self._limit.seconds + LAST_LOOK_SECONDS:
            # After a stop, the alarm is handled before SIGCONT, so the clock is believed the second time.
            if self._expired or cpu_seconds >= self._limit.cpu_seconds:
                return Overrun("TIMED_OUT", "did not finish within its time limit")
            self._expired = True
        return None

    def _has_used(self, span: Span) -> bool:
        return self.stopwatch.seconds >= span.seconds or self.stopwatch.cpu_seconds >= span.cpu_seconds

    def _look(self, frame: FrameType | None, cpu_seconds: float) -> None:
        self._end_look()
        # The test may have mocked anything that a look needs, and must not fail for that.
        with suppress(Exception):
            from .loops.watching import Watch

            self._watch = Watch(frame)
        self._look_ends = self.stopwatch.cpu_seconds + cpu_seconds

    def _end_look(self) -> None:
        watch, self._watch = self._watch, None
        if watch:
            watch.stop()

    def _is_hurried(self) -> bool:
        return bool(self._watch) or self._unwound_by < NEVER

    def _set_alarm(self) -> None:
        """As seldom as may be, since an alarm interrupts a blocked call."""
        due = min(self._limit.seconds, self._next_look.seconds) - self.stopwatch.seconds
        seconds = 5 * TICK if self._is_hurried() else max(due, TICK)
        self._alarm_at = now() + seconds
        setitimer(ITIMER_REAL, seconds, 5 * TICK)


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
