"""Calls a function for its answer alone: briefly, in bounded memory, and with no effect outside."""

from __future__ import annotations

import os
import random
import resource
import signal
import sys
from typing import Any, Callable
from zlib import crc32

SPARE_BYTES = 256 << 20
MOST_TEXT = 2000
EFFECTS = ("socket.", "subprocess.", "shutil.", "tempfile.", "sqlite3.", "os.", "builtins.input")
READS = ("os.listdir", "os.scandir", "os.walk")
UNKNOWN = ("", "")


class _Stopped(BaseException):
    """Not an Exception, so that `except Exception` in the code under test lets it through."""


class Containment:
    """Takes over its process, which must be a disposable one."""

    def __init__(self) -> None:
        self._calling = False
        self._cause: tuple[str, str] | None = None
        sys.dont_write_bytecode = True
        with open("/proc/self/statm") as sizes:
            limit = int(sizes.read().split()[0]) * resource.getpagesize() + SPARE_BYTES
        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (limit if hard < 0 else min(limit, hard), hard))
        # CPU time, so that a busy machine makes nothing look like a hang.
        signal.signal(signal.SIGPROF, lambda *_: self._stop(("hangs", "")))
        sys.addaudithook(self._audit)

    def answer(self, call: Callable[[], str], seconds: float) -> tuple[str, str]:
        """A kind and its text; UNKNOWN unless the call gives the same twice, without chance or effects."""
        chance = random.getstate()
        first = self._once(call, seconds)
        steady = first[0] == "hangs" or first == self._once(call, 2 * seconds)
        return first if steady and random.getstate() == chance else UNKNOWN

    def _once(self, call: Callable[[], str], seconds: float) -> tuple[str, str]:
        self._cause = None
        try:
            try:
                self._calling = True
                signal.setitimer(signal.ITIMER_PROF, seconds, 0.01)
                text = call()
            finally:
                self._calling = False
                signal.setitimer(signal.ITIMER_PROF, 0)
        except MemoryError:
            return "hangs", ""
        except BaseException as error:
            return self._cause or ("raises", type(error).__name__)
        if len(text) > MOST_TEXT:
            text = text[:MOST_TEXT] + str(crc32(text.encode(errors="replace")))
        return self._cause or (UNKNOWN if " at 0x" in text else ("gives", text))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if writes or (event.startswith(EFFECTS) and event not in READS):
            self._stop(UNKNOWN)

    def _stop(self, cause: tuple[str, str]) -> None:
        if self._calling:
            self._cause = self._cause or cause
            raise _Stopped
