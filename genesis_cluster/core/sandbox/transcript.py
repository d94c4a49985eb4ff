"""Builds a report from the probe's events. Code under test can write them too, so each is validated."""

import hashlib
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from typing import Annotated, Literal

from google.protobuf.internal.containers import MessageMap
from pydantic import BaseModel, Field, ValidationError

from genesis_cluster.core.languages.reports import COLOUR, Reading
from genesis_cluster.core.sandbox.clock import RunningClock
from genesis_cluster.internal.testing_pb2 import (
    Lines,
    Location,
    Need,
    Outcome,
    Runner,
    TestReport,
    TestResult,
)

MAX_TESTS = 500_000
MAX_ANOMALIES = 200
MAX_NEEDS = 20
MAX_READS = 10_000
WENT_WELL = (Outcome.OUTCOME_PASSED, Outcome.OUTCOME_SKIPPED)

Line = Annotated[int, Field(ge=0, lt=1 << 31)]
Seconds = Annotated[float, Field(ge=0, lt=1e9)]
NeedKind = Literal["NETWORK", "SERVICE", "PROGRAM", "FILE", "VARIABLE"]
Coverage = dict[str, list[Line]]


class Event(BaseModel):
    runner: Literal["PYTEST", "UNITTEST"] | None = None
    round: Line | None = None
    start: str = ""
    limit: Seconds = 0
    end: str = ""
    outcome: Literal["", "PASSED", "FAILED", "SKIPPED", "TIMED_OUT", "CRASHED", "NOT_COLLECTED"] = ""
    seconds: Seconds = 0
    endless: bool = False
    busy: bool = False
    stopped: Seconds = 0
    """For so long the running test may have been stopped."""
    message: str = ""
    traceback: list[tuple[str, Line]] = Field(default_factory=list, max_length=64)
    needs: list[tuple[NeedKind, str]] = Field(default_factory=list)
    reached: str = ""
    """A host that the running test tried to reach."""
    read: tuple[str, str] | None = None
    coverage: Coverage | None = None
    child: Coverage | None = None
    imports: Coverage | None = None
    unmarked: str = ""
    listed: list[str] | None = None
    """The next of the tests that the runner found. An empty list follows the last."""
    excused: list[str] = Field(default_factory=list)
    """Those of them that are marked to be skipped or to fail."""
    looked: list[str] = Field(default_factory=list)
    left: str = ""
    """What those tests have left behind between them, if anything."""
    compiled: str = ""
    """An extension module that was loaded by then, and that the probe cannot look into."""
    again: bool = False
    """The probe ended its process to be rid of a test."""
    finish: bool = False
    lingered: bool = False
    """The runner finished, but its process had to be ended."""
    anomalies: list[str] | None = None
    shadowed: dict[str, str] | None = None
    served: Literal["ready", "done", "spoiled"] | None = None
    """A fork server's answer."""
    unfit: bool = False
    """The trial's changes cannot take effect in a process forked at that point."""


def count_outcomes(result: TestResult, outcomes: Collection[Outcome.ValueType]) -> None:
    result.passes = sum(outcome == Outcome.OUTCOME_PASSED for outcome in outcomes)
    result.failures = sum(outcome not in WENT_WELL for outcome in outcomes)


def _weight(outcome: Outcome.ValueType) -> int:
    """A failure outweighs a pass, and a pass outweighs a skip."""
    return {Outcome.OUTCOME_SKIPPED: 0, Outcome.OUTCOME_PASSED: 1}.get(outcome, 2)


class Transcript:
    def __init__(self, files: Container[str]) -> None:
        self._files = files
        self.report = TestReport()
        self.results: dict[str, TestResult] = {}
        self.clock = RunningClock()
        self.round = 0
        self.reads: set[tuple[str, str]] = set()
        self.listed: list[str] = []
        self.excused: set[str] = set()
        self.listings = 0
        """How many sessions have listed all their tests."""
        self.leftovers: dict[str, str] = {}
        """As in `TestReport`."""
        self._outcomes: dict[str, dict[int, Outcome.ValueType]] = {}
        """By test and round."""
        self._loads: dict[str, set[int]] = {}
        """The rounds in which each file loaded."""
        self.served: str | None = None
        self.unfit = False
        self.restart()

    def restart(self) -> None:
        """Expect a new start of the command."""
        self.running = ""
        self.cut_short = False
        self.was_busy = False
        """When the host ended it."""
        self.blames_nobody = False
        """It was cut short, and the runner did not say by which test."""
        self.open_sessions = 0
        self._since = self._limit = 0.0
        self._children = TestResult()
        self._reached: list[str] = []

    def read(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            try:
                self._apply(Event.model_validate_json(line))
            except ValidationError:
                self._note(["the test report holds a malformed entry"])

    def take(self, reading: Reading, rounds: int) -> None:
        """Adds what the other languages' reporters said."""
        if reading.started:
            self.report.runner = self.report.runner or Runner.RUNNER_REPORTER
        results = [each for each in reading.results if 0 <= each[0] < rounds]
        for self.round, result in sorted(results, key=lambda each: each[0]):
            self._add(result)
        if results and all(result.outcome == Outcome.OUTCOME_NOT_COLLECTED for _, result in results):
            # Nothing was built, so further rounds would show no more.
            self.round = rounds - 1 if reading.errors else self.round
        # A crash that is being repeated is the result.
        self.cut_short |= reading.cut_short and rounds == 1
        self.blames_nobody = self.cut_short and reading.cut_short

    def _note_leftovers(self, event: Event) -> None:
        tests, left = [name for name in event.looked if name in self.results], event.left
        if not left and event.compiled and any(self.results[name].coverage for name in tests):
            left = f"what the changed lines may have put in {event.compiled}"
        self.leftovers.update(dict.fromkeys(tests, left[:200]))

    def listing(self) -> str:
        """Equal for runs that found the same tests in the same order."""
        return hashlib.sha256(ascii((self.listings, self.listed)).encode()).hexdigest()

    def reported_in(self, number: int) -> frozenset[str]:
        return frozenset(name for name, outcomes in self._outcomes.items() if number in outcomes)

    def counted_results(self) -> Iterable[TestResult]:
        for name, result in self.results.items():
            outcomes = dict.fromkeys(self._loads.get(name, ()), Outcome.OUTCOME_PASSED) | self._outcomes[name]
            count_outcomes(result, outcomes.values())
        return self.results.values()

    def overdue(self, grace: float, is_stopped: Callable[[], bool]) -> bool:
        if not self.running or self.clock.now() - self._since <= self._limit + grace:
            return False
        if is_stopped():
            # The probe will say for how long, once it goes on.
            self._since = self.clock.now()
            return False
        return True

    def interrupt(self, outcome: Outcome.ValueType, message: str) -> None:
        """The process is gone; blame the test that it was running."""
        self.cut_short = True
        seconds = self.clock.now() - self._since
        self._add(
            TestResult(id=self.running, outcome=outcome, message=message, seconds=seconds, busy=self.was_busy)
        )

    def _apply(self, event: Event) -> None:
        if event.round is not None:
            self.round = event.round
        if event.runner:
            self.report.runner = self.report.runner or Runner.Value(f"RUNNER_{event.runner}")
            self.open_sessions += 1
        elif event.start:
            self.running, self._since, self._limit = event.start, self.clock.now(), event.limit
            self._children, self._reached = TestResult(), []
        elif event.end:
            self._end(event)
        elif event.finish:
            self.open_sessions -= 1
            self._note(event.anomalies or [])
            shadowed = (event.shadowed or {}).items()
            self.report.shadowed.update({path: copy[:500] for path, copy in shadowed if path in self._files})
        elif event.reached:
            self._reached = [*self._reached, event.reached][:MAX_NEEDS]
        elif event.read:
            path, reader = event.read
            if path in self._files and len(self.reads) < MAX_READS:
                self.reads.add((path, reader if reader in self._files else ""))
        elif event.unmarked:
            if event.unmarked in self._files and event.unmarked not in self.report.unmarked:
                self.report.unmarked.append(event.unmarked)
        elif event.listed is not None:
            if len(self.listed) < MAX_TESTS:
                self.listed += event.listed
                self.excused.update(event.excused)
                self.listings += not event.listed
        elif event.looked:
            self._note_leftovers(event)
        elif event.served:
            self.served = event.served
        else:
            self._since = min(self._since + event.stopped, self.clock.now())
            self.cut_short |= event.again
            self.report.lingered |= event.lingered
            self.unfit |= event.unfit
            self._merge(self._children.coverage, event.child)
            self._merge(self.report.import_coverage, event.imports)

    def _end(self, event: Event) -> None:
        if event.end != self.running:
            self._note(["a result was reported for a test that was not running"])
        elif event.outcome:
            result = TestResult(
                id=event.end,
                outcome=Outcome.Value(f"OUTCOME_{event.outcome}"),
                seconds=event.seconds,
                endless=event.endless,
                busy=event.busy,
                message=COLOUR.sub("", event.message)[:2000],
                traceback=[
                    Location(path=path, line=line) for path, line in event.traceback if path in self._files
                ],
                coverage=self._children.coverage,
            )
            self._merge(result.coverage, event.coverage)
            self._add(result, event.needs)
        elif len(self._loads) < MAX_TESTS:
            self._loads.setdefault(event.end, set()).add(self.round)
        self.running = ""

    def _add(self, result: TestResult, needs: Iterable[tuple[NeedKind, str]] = ()) -> None:
        path = result.id.partition("::")[0]
        result.path = path if path in self._files else ""
        earlier = self.results.get(result.id)
        if not earlier and len(self.results) >= MAX_TESTS:
            return
        if result.outcome not in WENT_WELL:
            wanted = dict.fromkeys([*needs, *(("NETWORK", host) for host in self._reached)])
            for kind, name in list(wanted)[:MAX_NEEDS]:
                result.needs.add(kind=Need.Kind.Value(f"KIND_{kind}"), name=name[:500])
        # A command may run a test twice, and then a pass must not hide a failure.
        outcomes = self._outcomes.setdefault(result.id, {})
        outcomes[self.round] = max(outcomes.get(self.round, result.outcome), result.outcome, key=_weight)
        if earlier:
            result, other = sorted((earlier, result), key=lambda each: -_weight(each.outcome))
            self._merge(result.coverage, {path: lines.numbers for path, lines in other.coverage.items()})
        self.results[result.id] = result

    def _merge(self, into: MessageMap[str, Lines], coverage: Mapping[str, Iterable[int]] | None) -> None:
        for path, numbers in (coverage or {}).items():
            if path in self._files:
                into[path].numbers[:] = sorted({*into[path].numbers, *numbers})

    def _note(self, anomalies: list[str]) -> None:
        known = {*self.report.anomalies, *(anomaly[:300] for anomaly in anomalies)}
        self.report.anomalies[:] = sorted(known)[:MAX_ANOMALIES]
