"""Carries out a split: follows the lead run, has idle evaluators run parts, and keeps the suite's record."""

import logging
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from threading import Lock
from typing import Any, Protocol

from genesis_cluster.core.evaluation.findings import Finding
from genesis_cluster.core.evaluation.splitting.division import PARTS, Division, Lead, ending_digest
from genesis_cluster.core.sandbox.boxes import PYTHON_RUNNER
from genesis_cluster.core.sandbox.progress import Progress
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.core.sandbox.transcript import WENT_WELL
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.errors import GenesisError, Interrupted
from genesis_cluster.internal.evaluation_pb2 import PartRequest
from genesis_cluster.internal.testing_pb2 import Outcome, RunOptions, SuiteRecord, TestReport
from genesis_cluster.v1.workspace_pb2 import FileState, Workspace

log = logging.getLogger(__name__)

LOOK_SECONDS = 0.25
# Most suites have ended by then, and cost the node no question.
FIRST_LOOK_SECONDS = 0.5
LONGEST_ASKING_SECONDS = 4.0
MOST_PARTS_LOST = 3
WHOLE_SECONDS = 86400
MOST_UNTIDY_NAMED = 10


class Helpers(Protocol):
    """The cluster's other evaluators, and the records of suites."""

    def idle_places(self, kind: str, wanted: int) -> int:
        """How many parts could begin now on machines of this kind. If too few, evaluators are started."""

    def run_part(self, kind: str, part_id: str, request: PartRequest) -> TestReport | None:
        """None if no place is idle after all."""

    def end_parts(self, part_ids: Sequence[str]) -> None: ...

    def suite_record(self, key: str) -> SuiteRecord: ...

    def keep_suite_record(self, key: str, record: SuiteRecord) -> None: ...


def suite_ran_whole(parts: int) -> Iterator[Finding]:
    yield Finding.note(
        f"the suite ran in {parts} parts, each after the earlier tests that left something behind in "
        "Python's memory or on the disk; the node's `split_seconds` setting turns this off"
    )


class Splitter:
    """For the runs of one baseline or verdict, several of which may be under way at once."""

    def __init__(
        self, suite: Suite, workspace: Workspace, helpers: Helpers, kind: str, long_seconds: float
    ) -> None:
        """`workspace` is as the client sent it, and a suite is split if it takes over `long_seconds`."""
        self.suite, self.workspace = suite, workspace
        self.helpers, self.kind, self.long_seconds = helpers, kind, long_seconds
        self.needs_whole = False
        """A run has shown that this suite's parts do not add up."""
        self.under_way: set[object] = set()
        environment = workspace.environment
        self._key = digest(ascii((kind, environment.root, environment.test_command)).encode())
        self._record: SuiteRecord | None = None
        self._lock = Lock()

    def run(self, changes: Sequence[FileState], options: RunOptions) -> TestReport:
        if self.needs_whole or not self._can_split(changes):
            return self.suite.run(changes, options)
        split = _Split(self, changes, options)
        self.under_way.add(split)
        try:
            in_order = split.lead_run()
        finally:
            self.under_way.remove(split)
        report = split.completed(in_order)
        if report is None:
            self.needs_whole = True
            report = in_order = self.suite.run(changes, options)
        if report.finished and (report.seconds >= self.long_seconds or split.division):
            # It only saves time.
            with suppress(GenesisError):
                self._keep(report, None if changes else in_order, split)
        if split.division and report.seconds >= self.long_seconds:
            report.output += _about_untidy(split.division.untidy)
        return report

    def record(self) -> SuiteRecord:
        with self._lock:
            if self._record is None:
                self._record = self.helpers.suite_record(self._key)
            return self._record

    def _can_split(self, changes: Sequence[FileState]) -> bool:
        """Only the probe can select tests by their place, and it cannot see what they leave in a service."""
        boxes = self.suite.boxes
        is_python = PYTHON_RUNNER.search(boxes.command) and not boxes.languages(changes)
        return bool(is_python) and not self.workspace.environment.services

    def _keep(self, report: TestReport, in_order: TestReport | None, split: "_Split") -> None:
        """Only the base's run says how the suite behaves, since a change may be a bad one."""
        record, seconds = self.record(), {test.id: test.seconds for test in report.tests}
        if max(report.seconds, sum(record.seconds.values())) < self.long_seconds:
            return
        with self._lock:
            record.seconds.clear()
            record.seconds.update(seconds)
            if split.division:
                record.untidy[:] = sorted(split.division.still_untidy() & seconds.keys())
            if in_order is not None:
                for name in {*record.endings} - seconds.keys() | {test.id for test in in_order.tests}:
                    record.endings.pop(name, None)
                unpassed = (test for test in in_order.tests if test.outcome != Outcome.OUTCOME_PASSED)
                record.endings.update({t.id: ending_digest(t, self.workspace.snapshot) for t in unpassed})
                if not split.adds_up:
                    record.whole_until = time.time() + WHOLE_SECONDS
            self.helpers.keep_suite_record(self._key, record)


class _Split:
    """One run."""

    def __init__(self, splitter: Splitter, changes: Sequence[FileState], options: RunOptions) -> None:
        self._splitter, self._changes, self._options = splitter, changes, options
        self.division: Division | None = None
        self.adds_up = True
        self._progress = Progress()
        self._is_over = False
        """No more parts are wanted."""
        self._threads = ThreadPoolExecutor(PARTS)
        self._running: dict[Future[TestReport | None], tuple[str, range]] = {}
        self._began = time.monotonic()
        self._start_seconds = 0.0
        """How long it takes to open a sandbox and load the tests."""
        self._ask_at, self._ask_after = 0.0, LOOK_SECONDS
        self._lost = 0

    def lead_run(self) -> TestReport:
        with ThreadPoolExecutor(1) as thread:
            lead = thread.submit(self._splitter.suite.run, self._changes, self._options, self._progress)
            try:
                while not (lead.done() or self._is_over):
                    awaited: list[Future[Any]] = [lead, *self._running]
                    wait(awaited, LOOK_SECONDS, FIRST_COMPLETED)
                    self._look()
            except GenesisError as error:
                log.warning("the suite is not split: %s", error)
            finally:
                self._threads.shutdown(wait=False)
                if self._running:
                    with suppress(GenesisError):
                        self._splitter.helpers.end_parts([name for name, _ in self._running.values()])
        return lead.result()

    def completed(self, lead: TestReport) -> TestReport | None:
        """None if the lead was stopped, and a whole run is needed after all."""
        own = {test.id: test for test in lead.tests}
        if self.division is None:
            return lead
        self.division.update(self._progress.transcript.leftovers)
        if not self._progress.stop_was_asked:
            if self.division.disagrees_with(own):
                self._refuse()
            return lead
        is_one_session = self._progress.transcript.listings == 1
        whole = self.division.merged(lead) if is_one_session else None
        if whole is None:
            self._refuse()
            return None
        return whole if whole.parts > 1 else lead

    def _look(self) -> None:
        splitter, transcript = self._splitter, self._progress.transcript
        if not transcript.listings:
            return
        lead, elapsed = transcript.results.copy(), time.monotonic() - self._began
        self._start_seconds = self._start_seconds or elapsed
        if self.division is None:
            if elapsed < self._start_seconds + FIRST_LOOK_SECONDS:
                return
            tests, record = list(transcript.listed), splitter.record()
            unloaded = any(lead[name].outcome not in WENT_WELL for name in lead.keys() - set(tests))
            self.division = Division(
                tests, transcript.excused, transcript.listing(), splitter.workspace.snapshot, record
            )
            self._is_over = unloaded or not tests or time.time() < record.whole_until
        self._collect(self.division, lead)
        self.division.update(transcript.leftovers.copy())
        if self.division.disagrees_with(lead):
            self._refuse()
        # After a crash, the command has been started again without some of its tests.
        self._is_over |= splitter.needs_whole or transcript.listings > 1 or bool(transcript.report.runs)
        if self._is_over:
            return
        if self.division.tests[-1] not in lead and self.division.covers_the_rest(lead):
            self._progress.stop()
            self._is_over = True
        elif self._lost < MOST_PARTS_LOST and time.monotonic() >= self._ask_at:
            self._hand_out(self.division, lead)

    def _collect(self, division: Division, lead: Lead) -> None:
        for future in [future for future in self._running if future.done()]:
            _, part = self._running.pop(future)
            try:
                report = future.result()
            except (GenesisError, Interrupted) as error:
                log.warning("a part of the suite was lost: %s", error)
                report, self._lost = None, self._lost + 1
            if report is None:
                division.take_back(part)
                continue
            self._ask_at = 0
            if not division.add(part, report, lead):
                self._refuse()

    def _hand_out(self, division: Division, lead: Lead) -> None:
        splitter, durations = self._splitter, division.durations(lead)
        if durations is None or sum(durations) < splitter.long_seconds:
            self._ask_at = time.monotonic() + 2 * LOOK_SECONDS
            return
        runs = len(splitter.under_way)
        plan = division.plan(lead, durations, self._start_seconds, runs)
        # The lead is one of the parts.
        parts = list(islice(plan, max(0, PARTS // runs - 1 - len(self._running))))
        idle = splitter.helpers.idle_places(splitter.kind, len(parts)) if parts else 0
        self._ask_after = LOOK_SECONDS if idle else min(LONGEST_ASKING_SECONDS, 1.5 * self._ask_after)
        self._ask_at = time.monotonic() + self._ask_after
        for part in parts[:idle]:
            request = PartRequest(workspace=splitter.workspace, changes=self._changes, options=self._options)
            request.options.part.CopyFrom(division.hand_out(part))
            name = uuid.uuid4().hex
            future = self._threads.submit(splitter.helpers.run_part, splitter.kind, name, request)
            self._running[future] = name, part

    def _refuse(self) -> None:
        self.adds_up, self._is_over, self._splitter.needs_whole = False, True, True


def _about_untidy(untidy: Mapping[str, str]) -> str:
    """For whoever wonders why a split gains little."""
    if not untidy:
        return ""
    examples = islice({left: name for name, left in untidy.items() if left}.items(), MOST_UNTIDY_NAMED)
    heading = (
        f"\n---- tests that may leave something behind, and so run before each later part: {len(untidy)}\n"
    )
    return heading + "".join(f"{name}: {left}\n" for left, name in examples)
