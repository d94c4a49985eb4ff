"""The host's side of the probe: puts it in a box, gives it orders and reads what it writes."""

import compileall
import functools
import marshal
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import psutil

from genesis_cluster.core.ports import Box
from genesis_cluster.v1.workspace_pb2 import Environment

SOURCE = Path(__file__).with_name("probe")
MAX_LINE = 16 << 20


@dataclass(frozen=True)
class Orders:
    test_seconds: float
    limits: dict[str, float] = field(default_factory=dict)
    """Hard wall-clock limits that replace `test_seconds`, by test id."""
    slow_test_seconds: float = 0
    only: frozenset[str] = frozenset()
    files: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    watched: frozenset[str] = frozenset()
    rounds: int = 1
    round: int = 0
    """The one to begin with."""
    skip: frozenset[str] = frozenset()
    """Tests that an earlier start of the command has run in that round."""
    hangs: int = 0
    """How many tests hung in earlier starts of the command."""
    unfinished: int = 0
    """How many of those showed no endless loop, and had no limit of their own."""
    lists: bool = False
    """Report the tests that were found and what they leave, and end early if asked: see `probe/parts.py`."""
    part: tuple[int, int, tuple[int, ...]] | None = None
    """Of that list, run only this slice, after the earlier ones among those that are numbered as untidy."""
    trace: bool = False
    focus: dict[str, set[int]] | None = None
    """Trace only the functions that hold one of these lines."""
    marked: dict[str, set[int]] = field(default_factory=dict)
    """Lines to cover without tracing: see `probe/marks.py`."""
    hanging: frozenset[str] = frozenset()
    """Tests to trace exactly, since their limit is short anyway."""
    serve: Literal["", "early", "both"] = ""
    """Wait for trials instead of running the tests: before collection, or both before and after."""
    cpu_floor: float = 0
    """The CPU time that any step of a trial may take. The next two fields add to it."""
    cpu_limits: dict[str, float] = field(default_factory=dict)
    loading_cpu: float = 0
    brief: bool = False
    """Leave out what only people read: the values in assertion messages, linters, coverage reports."""
    compiled_bytes: int = 0
    """Record so much of what is compiled: see `compiled_code.py`."""
    replay: dict[str, object] | None = None
    """Questions for other versions of the code, once the tests have run: see `replay.py`."""
    observed: bool = False
    """The code was rewritten to report what it does: see `explorer.py`."""
    varied_files: frozenset[str] = frozenset()
    """The test files among it."""
    one_by_one: bool = False
    """A runner that cannot say which test ended its process is to run them one at a time."""
    variants: tuple[int, ...] = ()
    """One round for each, of code that was rewritten to switch between them: see `variant_runs.py`."""
    first_seconds: float = 0
    """The limit on the first of those rounds. What it takes sets the limit on the others."""


class Channel:
    """Lines that the box appends to a file. The host opens it first, so the box cannot redirect it."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._partial = b""

    def lines(self, budget: int = 64 << 20) -> Iterator[bytes]:
        while budget > 0:
            try:
                chunk = os.read(self.descriptor, 1 << 16)
            except BlockingIOError:
                return
            if not chunk:
                return
            budget -= len(chunk)
            *whole, rest = (self._partial + chunk).split(b"\n")
            self._partial = rest[:MAX_LINE]
            yield from whole


class Probe:
    def __init__(self, box: Box, environment: Environment, stack: ExitStack, *, live: bool = False) -> None:
        """With `live`, events come through a pipe, which can be waited on."""
        self._box = box
        self._stack = stack
        self.folder = box.exchange / "probe"
        # A copy, because the repository under test may be Genesis itself, mounted over the original.
        shutil.copytree(_compiled_source(), self.folder / "genesis_probe")
        shutil.copy(SOURCE / "sitecustomize.py", self.folder)
        self.events = Channel(self.open("events", pipe=live))
        self.loaded = Channel(self.open("loaded"))
        self._orders = self.open("orders")
        self._junit = self.open("junit.xml")
        self._compiled = self.open("compiled")
        self._marks = self.open("marks")
        self._fallback = shlex.join(
            [
                f"--junitxml={self.folder}/junit.xml",
                "-ojunit_family=xunit1",
                "--continue-on-collection-errors",
            ]
        )
        self.command = re.sub(r"\bPYTHONPATH=", "PYTHONPATH=${GENESIS_PROBE}:", environment.test_command)
        given: Mapping[str, str] = environment.variables
        self.variables = {
            "PYTHONPATH": str(self.folder),
            "GENESIS_PROBE": str(self.folder),
            "GENESIS_PROBE_UNCLAIMED": "1",
            "PYTHONHASHSEED": given.get("PYTHONHASHSEED", "0"),
            "PYTEST_ADDOPTS": f"{self._fallback} {given.get('PYTEST_ADDOPTS', '')}",
        }

    def open(self, name: str, *, pipe: bool = False) -> int:
        """Create a file in the probe's folder. Only for use before any command has run."""
        if pipe:
            os.mkfifo(self.folder / name)
        return open_in_box(self.folder / name, self._stack)

    def give(self, orders: Orders, compiled: bytes = b"") -> None:
        os.pwrite(self._compiled, compiled, 0)
        os.pwrite(self._marks, bytes(sum(map(len, orders.marked.values()))), 0)
        derived = {"root": self._box.root, "fallback": self._fallback, "only_files": files_of(orders.only)}
        os.pwrite(self._orders, pack(vars(orders) | derived), 0)

    def compiled(self, limit: int) -> bytes:
        return os.pread(self._compiled, min(limit, os.fstat(self._compiled).st_size), 0)

    def process_states(self) -> set[str]:
        """Those of the command's processes, as psutil names them."""
        states: set[str] = set()
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if process.environ().get("GENESIS_PROBE") == str(self.folder):
                    states.add(process.status())
        return states

    def is_stopped(self) -> bool:
        states = self.process_states()
        return psutil.STATUS_STOPPED in states and psutil.STATUS_RUNNING not in states

    def is_busy(self) -> bool:
        return psutil.STATUS_RUNNING in self.process_states()

    def fallback_report(self, limit: int) -> bytes:
        """The JUnit XML of a pytest that ran without the probe."""
        return os.pread(self._junit, min(limit, os.fstat(self._junit).st_size), 0)


def open_in_box(path: Path, stack: ExitStack) -> int:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NONBLOCK | os.O_NOFOLLOW, 0o600)
    stack.callback(os.close, descriptor)
    return descriptor


def files_of(tests: Iterable[str]) -> set[str]:
    return {test.partition("::")[0] for test in tests}


def pack(message: Mapping[str, object]) -> bytes:
    """For the way into the box only. Every Python reads this version of the format, with no import."""
    return marshal.dumps(dict(message), 2)


@functools.cache
def _compiled_source() -> Path:
    compileall.compile_dir(SOURCE, quiet=2)
    return SOURCE
