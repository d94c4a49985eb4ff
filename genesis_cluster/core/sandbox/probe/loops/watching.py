"""Follows the loops on a running test's stack, until one is shown to be endless or the time is spent."""

from __future__ import annotations

import signal
import sys
from ast import literal_eval
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any

from ..orders import ORDERS, relative
from ..tampering import written_in
from .effects import is_deterministic
from .exits import Exits
from .syntax import Loop, loops_around
from .values import State, look_up, outer_values

MOST_FRAMES = 20
PACKAGE = __name__.partition(".")[0]


class _Iterations:
    """Looks for a cycle by Brent's method: each state is compared with one that is kept ever longer."""

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self._exits: Exits | None = None
        self._kept: object = None
        self._count = 0

    def has_cycled(self, frame: FrameType, callees: dict[CodeType, object]) -> bool:
        renewing = self._count & (self._count - 1) == 0
        self._count += 1
        if self._exits and self._state(self._exits, frame, callees) == self._kept:
            return self._exits.is_private or _is_alone()
        if renewing:
            # Anew, since a counter may only now have passed its bound.
            self._exits = Exits(self.loop, frame)
            self._kept = self._state(self._exits, frame, callees)
        return False

    @staticmethod
    def _state(exits: Exits, frame: FrameType, callees: dict[CodeType, object]) -> object:
        values = State(look_up(frame, path)[1] for path in exits.deciding)
        return frame.f_lasti, values.content, dict(callees)


class _Frame:
    def __init__(self, watch: Watch, frame: FrameType, loops: list[Loop]) -> None:
        self.loops = [_Iterations(loop) for loop in loops]
        self._watch = watch
        self._frame = frame
        self._line = self._offset = -1
        self._before = frame.f_trace, frame.f_trace_lines
        frame.f_trace, frame.f_trace_lines = self._on_event, True

    def release(self) -> None:
        self.loops = []
        self._frame.f_trace, self._frame.f_trace_lines = self._before

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        if ORDERS["trace"] and self._before[0]:
            self._before[0](frame, event, argument)
            frame.f_trace_lines = True
        if event == "return":
            self.loops = []
        elif event == "line" and frame.f_lineno:
            line, offset = frame.f_lineno, frame.f_lasti
            self.loops = [each for each in self.loops if self._follow(each, line, offset <= self._offset)]
            self._line, self._offset = line, offset
        if not self.loops:
            self._watch.stop_if_idle()

    def _follow(self, iterations: _Iterations, line: int, went_back: bool) -> bool:
        """False once there is no more to learn about the loop."""
        loop = iterations.loop
        if not loop.line <= line <= loop.last_line:
            return False
        if went_back and loop.repeats_by(self._line, line):
            try:
                if iterations.has_cycled(self._frame, self._watch.begin_iteration()):
                    self._watch.conclude(self._frame, loop)
            except Exception:
                # NoProof, or a value that is odder than was foreseen. Neither may disturb the test.
                return False
        return True


class Watch:
    """Made in a signal handler. It works while the test goes on."""

    def __init__(self, frame: FrameType | None) -> None:
        self.found: tuple[str, int] | None = None
        """The endless loop's file and line."""
        self._frames: list[_Frame] = []
        self._callees: dict[CodeType, object] = {}
        self._called: set[CodeType] = set()
        self._ignored: FrameType | None = None
        self._iterating = False
        """Calls before that do not matter, and the signal handler's own are among them."""
        self._hooks = sys.gettrace(), sys.getprofile()
        # A handler of the project's could end any loop.
        if any(written_in(signal.getsignal(number)) for number in signal.valid_signals()):
            return
        while frame and len(self._frames) < MOST_FRAMES:
            # The frame may be a template's, whose file is not Python.
            with suppress(OSError, SyntaxError, ValueError):
                self._add(frame)
            frame = frame.f_back
        if self.found:
            self.stop()
        elif self._frames:
            sys.settrace(self._hooks[0] if ORDERS["trace"] and self._hooks[0] else _ignore)
            sys.setprofile(self._on_call)

    @property
    def is_active(self) -> bool:
        return bool(self._frames)

    def begin_iteration(self) -> dict[CodeType, object]:
        self._iterating = True
        self._called.clear()
        return self._callees

    def conclude(self, frame: FrameType, loop: Loop) -> None:
        self.found = self.found or (relative(frame.f_code.co_filename), loop.line)
        self.stop()

    def stop_if_idle(self) -> None:
        if not any(frame.loops for frame in self._frames):
            self.stop()

    def stop(self) -> None:
        frames, self._frames = self._frames, []
        for frame in frames:
            frame.release()
        if sys.gettrace() is _ignore:
            sys.settrace(self._hooks[0])
        if sys.getprofile() == self._on_call:
            sys.setprofile(self._hooks[1] if callable(self._hooks[1]) else None)

    def _add(self, frame: FrameType) -> None:
        code, loops = frame.f_code, []
        # Before Python 3.13, tracing a frame can undo another thread's write to a shared variable.
        if not relative(code.co_filename) or ((code.co_cellvars or code.co_freevars) and not _is_alone()):
            return
        for node in loops_around(frame):
            with suppress(Exception):
                loop = Loop(node)
                if not loop.has_exit and not Exits(loop, frame).deciding and literal_eval(node.test):
                    self.conclude(frame, loop)
                if _is_alone() or Exits(loop, frame).is_private:
                    loops.append(loop)
        if loops:
            self._frames.append(_Frame(self, frame, loops))

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> None:
        if self._ignored:
            self._ignored = None if event == "return" and frame is self._ignored else self._ignored
            return
        if not self._iterating or event in ("return", "c_return", "c_exception"):
            return
        module = str(frame.f_globals.get("__name__"))
        if event == "call" and module.partition(".")[0] in ("logging", PACKAGE):
            # These read the clock, but tell their caller nothing.
            self._ignored = frame
        elif not module.startswith(PACKAGE):
            try:
                if event == "c_call" and not is_deterministic(argument):
                    self.stop()
                elif event == "call" and frame.f_code not in self._called:
                    self._called.add(frame.f_code)
                    self._callees[frame.f_code] = State(outer_values(frame)).content
            except Exception:
                self.stop()


def _is_alone() -> bool:
    return len(sys._current_frames()) == 1


def _ignore(frame: FrameType, event: str, argument: object) -> None:
    """A frame's own trace function is called only while the thread has one."""
