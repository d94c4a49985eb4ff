"""Simulated time, and whose turn it is. Each simulated thread is a greenlet, so only one ever runs."""

import heapq
import traceback
from asyncio import events
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from random import Random
from typing import TYPE_CHECKING, NoReturn

from greenlet import greenlet

if TYPE_CHECKING:
    from benchmarks.simulation.machine import Machine

MOST_TURNS = 500_000
LONGEST_SWITCH_SECONDS = 1e-4


@dataclass(eq=False)
class Process:
    """One boot of a machine; or, without a machine, the users and the faults."""

    name: str
    machine: "Machine | None" = None
    alive: bool = True
    frozen_until: float = 0


class Strand(greenlet):
    """What runs a simulated thread."""

    process: Process
    thread: object
    ticket = 0
    """Counts its turns, so that a wake-up for an earlier wait is passed over."""


@dataclass(frozen=True)
class Failure:
    invariant: str
    detail: str


class Scheduler:
    def __init__(self) -> None:
        self.begin(0, lambda line: None)

    def begin(self, seed: int, trace: Callable[[str], None]) -> None:
        self.seed = seed
        self.now = 0.0
        self.current: Strand | None = None
        self.failure: Failure | None = None
        self.counts = Counter[str]()
        self.turns = 0
        self.preemption = 0.0
        """The chance that a thread is held up before it takes a lock."""
        self.longest_hold_up = 0.0
        self.random = self.stream("scheduler")
        self._trace = trace
        self._due: list[tuple[float, int, int, Strand]] = []
        self._order = count()
        # A greenlet that is dropped runs its `finally` blocks, which a crashed thread must not.
        self._strands: list[Strand] = []

    def stream(self, purpose: str) -> Random:
        """Each purpose has its own, so that a planted bug changes little else."""
        return Random(f"{self.seed} {purpose}")

    @property
    def strand(self) -> Strand:
        assert self.current is not None, "only a simulated thread can wait"
        return self.current

    def run(self, main: Callable[[], None]) -> None:
        """Until `main` returns or an invariant fails."""
        self._hub = greenlet.getcurrent()
        first = self.spawn(Process("-"), main)
        while not (first.dead or self.failure):
            when, _, ticket, strand = heapq.heappop(self._due)
            if ticket != strand.ticket or not strand.process.alive:
                continue
            if when < strand.process.frozen_until:
                self.wake(strand, strand.process.frozen_until - self.now)
                continue
            self.now, self.current = when, strand
            self.turns += 1
            strand.ticket += 1
            strand.switch()
            self.current = None
            if self.turns > MOST_TURNS:
                self.failure = Failure("progress", f"threads took over {MOST_TURNS:,} turns")

    def spawn(self, process: Process, work: Callable[[], object], thread: object = None) -> Strand:
        def run() -> None:
            try:
                work()
            except Exception as error:
                self.note(traceback.format_exc())
                self.fail("no bug", f"a thread died of {error!r}")

        strand = Strand(run, self._hub)
        strand.process, strand.thread = process, thread
        self._strands.append(strand)
        self.wake(strand)
        return strand

    def wake(self, strand: Strand, seconds: float = 0) -> None:
        when = self.now + seconds + LONGEST_SWITCH_SECONDS * (0.01 + self.random.random())
        heapq.heappush(self._due, (when, next(self._order), strand.ticket, strand))

    def pause(self, seconds: float | None = None) -> None:
        """Until it is woken, or for this long."""
        if seconds is not None:
            self.wake(self.strand, seconds)
        # asyncio keeps this for each real thread.
        loop = events._get_running_loop()
        events._set_running_loop(None)
        self._hub.switch()
        events._set_running_loop(loop)

    def maybe_hold_up(self) -> None:
        if self.random.random() < self.preemption:
            # Mostly for an instant.
            self.pause(self.longest_hold_up * self.random.random() ** 8)

    def halt(self) -> NoReturn:
        """This thread never runs again, and nothing of it is unwound."""
        while True:
            self.pause()

    def note(self, text: str, counted: str = "") -> None:
        if counted:
            self.counts[counted] += 1
        name = self.current.process.name if self.current is not None else "-"
        self._trace(f"{self.now:9.4f} {name:4} {text}")

    def fail(self, invariant: str, detail: str) -> NoReturn:
        self.note(f"FAILED ({invariant}): {detail}")
        self.failure = Failure(invariant, detail)
        self.halt()


scheduler = Scheduler()
