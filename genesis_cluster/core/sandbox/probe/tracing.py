"""Line coverage that stays cheap in hot loops."""

from __future__ import annotations

import atexit
import dis
import json
import sys
import threading
from types import CodeType, FrameType
from typing import Any

from .orders import ORDERS, append, relative

# Code that has run this many lines in one test is counted as wholly covered and no longer traced.
HOT = 20_000


class _Trace:
    """The lines that one code object has run."""

    def __init__(self, code: CodeType, allowance: float) -> None:
        self.code = code
        self.allowance = allowance
        self.lines: set[int] = set()

    def on_event(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "line":
            self.lines.add(frame.f_lineno)
            self.allowance -= 1
            if self.allowance <= 0:
                self.lines |= _lines_of(self.code) - {self.code.co_firstlineno}
                frame.f_trace_lines = False
        return self.on_event


class Tracer:
    def __init__(self) -> None:
        self._focus: dict[str, set[int]] | None = ORDERS["focus"]
        self._wanted: dict[str, bool] = {}
        self._traces: dict[tuple[str, CodeType], _Trace] = {}
        self._allowance: float = HOT

    def report_at_exit(self) -> None:
        """For a process that a test started: its lines count as the test's."""
        atexit.register(lambda: append("events", json.dumps({"child": self.take()})))

    def resume(self) -> None:
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def take(self, exact: bool = False) -> dict[str, list[int]]:
        """The lines run since the last call. With `exact`, loops are followed in full until the next."""
        traces, self._traces = self._traces, {}
        self._allowance = float("inf") if exact else HOT
        lines: dict[str, set[int]] = {}
        for (filename, _), trace in list(traces.items()):
            lines.setdefault(relative(filename), set()).update(filter(None, trace.lines))
        # Python drops a trace function when the stack overflows, so it is set again each time.
        self.resume()
        return {path: sorted(numbers) for path, numbers in lines.items() if numbers}

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        code = frame.f_code
        filename = code.co_filename
        wanted = self._wanted.get(filename)
        if wanted is None:
            path = relative(filename)
            wanted = self._wanted[filename] = bool(path) and (self._focus is None or path in self._focus)
        if not wanted:
            return None
        trace = self._traces.get((filename, code))
        if trace is None:
            in_focus = self._focus is None or self._focus[relative(filename)] & _lines_of(code)
            trace = self._traces[filename, code] = _Trace(code, self._allowance if in_focus else 0)
        return trace.on_event if trace.allowance > 0 else None


def _lines_of(code: CodeType) -> set[int]:
    return {line for _, line in dis.findlinestarts(code) if line}


TRACER = Tracer()
