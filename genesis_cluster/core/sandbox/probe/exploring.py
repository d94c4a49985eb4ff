"""Runs variants of tests in forks, and writes down what each did."""

from __future__ import annotations

import mmap
import os
import random
import resource
import signal
import sys
from json import dumps
from typing import Any, Callable

from .observing import OBSERVER
from .orders import ORDERS, append
from .recording import emit
from .stopwatch import Stopwatch

MOST_LOST = 2
"""So many of a job's variants may hang or end their process."""
MOST_SECONDS = 20
"""For a job, by the clock. The host takes a longer silence for a fault."""
BY_THE_CLOCK = 8


def explore(tests: dict[str, Any], run: Callable[[Any], bool]) -> None:
    """A job is one test, its variants, and limits in CPU time, so that a busy machine changes no result."""
    for number, job in enumerate(ORDERS["jobs"]):
        if job["test"] in tests:
            _Job(number, job, tests[job["test"]], run).run()
            emit()


class _Job:
    def __init__(self, number: int, orders: dict[str, Any], test: Any, run: Callable[[Any], bool]) -> None:
        self._number, self._orders, self._test, self._run = number, orders, test, run
        self._begun = memoryview(mmap.mmap(-1, 8)).cast("q")
        self._deadline = os.times().elapsed + MOST_SECONDS

    def run(self) -> None:
        left, lost = self._orders["seconds"], 0
        while self._may_begin(left) and lost < MOST_LOST:
            begun, child = self._begun[0], os.fork()
            if not child:
                try:
                    self._run_some(left)
                finally:
                    os._exit(0)
            _, status, usage = os.wait4(child, 0)
            left -= usage.ru_utime + usage.ru_stime
            lost += status != 0 or begun == self._begun[0]
            if os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGPROF:
                self._write(self._begun[0] - 1, hangs=True)

    def _may_begin(self, seconds_left: float) -> bool:
        begun = self._begun[0]
        affordable = seconds_left > 0 or begun < self._orders["least"]
        return begun < len(self._orders["variants"]) and affordable and os.times().elapsed < self._deadline

    def _run_some(self, seconds: float) -> None:
        process, limit = os.getpid(), self._orders["limit"]
        sys.dont_write_bytecode = True
        # The default actions end the process, even if it sleeps or hangs in C.
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        while self._may_begin(seconds - _cpu_seconds()):
            at, started, stopwatch = self._begun[0], _cpu_seconds(), Stopwatch()
            stopwatch.note_running()
            self._begun[0] += 1
            random.seed(0)
            OBSERVER.begin(self._orders["variants"][at], self._orders["most_calls"])
            signal.setitimer(signal.ITIMER_PROF, limit)
            signal.setitimer(signal.ITIMER_REAL, BY_THE_CLOCK * limit)
            passed = self._run(self._test)
            if os.getpid() != process:
                return
            signal.setitimer(signal.ITIMER_PROF, 0)
            OBSERVER.end()
            inputs = {} if at else {"inputs": OBSERVER.inputs, "keys": OBSERVER.keys}
            times = {"seconds": _cpu_seconds() - started, "waited": stopwatch.waited_seconds()}
            self._write(at, passed=passed, steps=OBSERVER.steps, **times, **inputs)
            if self._orders["apart"]:
                return

    def _write(self, variant: int, **fields: object) -> None:
        append("answers", dumps({"job": self._number, "variant": variant, **fields}))


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime
