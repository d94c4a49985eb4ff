"""Runs a project's test command in a fresh sandbox and reports on each test."""

import re
import time
from collections.abc import Container, Sequence
from contextlib import ExitStack
from dataclasses import replace
from threading import Event

from genesis_cluster.config import Settings
from genesis_cluster.internal.testing_pb2 import Baseline, Outcome, Runner, RunOptions, TestReport, TestResult
from genesis_cluster.ports import Box, Exit, Process, Sandbox
from genesis_cluster.sandbox import junit
from genesis_cluster.sandbox.probing import Orders, Probe
from genesis_cluster.sandbox.transcript import WENT_WELL, Transcript
from genesis_cluster.v1.workspace_pb2 import FileState, Workspace
from genesis_cluster.workspace.trees import Tree

MAX_STARTS = 25
# How long past its limit a test may go before the host stops waiting for the probe to end it.
GRACE_SECONDS = 1.5
HANG_SURVEY_SECONDS = 0.3
MOST_HANGS_SURVEYED = 8
TRACING_SLOWDOWN = 10
COMMAND_ID = "the test command"
CANNOT_START = re.compile(r"^\S*python[\d.]*: (No module named|can't open file)", re.MULTILINE)


class Suite:
    """Safe to share between threads: a run keeps all its state to itself."""

    def __init__(self, sandbox: Sandbox, tree: Tree, workspace: Workspace, cancel: Event) -> None:
        self.sandbox = sandbox
        self.tree = tree
        self.cancel = cancel
        self.workspace = Workspace(limits=Settings.model_construct().limits())
        self.workspace.MergeFrom(workspace)

    def run(self, changes: Sequence[FileState] = (), options: RunOptions | None = None) -> TestReport:
        """Tests that fail or cannot start are reported, never raised."""
        options = options or RunOptions()
        orders = Orders(
            self.workspace.limits.test_seconds,
            limits=dict(options.test_seconds),
            only=frozenset(options.only),
            files=tuple(options.files),
        )
        return self._run(changes, orders)

    def survey(self, baseline: Baseline) -> TestReport:
        """The baseline's report with line coverage added. Outcomes and times stay those of the plain run."""
        survey = TestReport()
        survey.CopyFrom(baseline.report)
        survey.runs = 0
        if survey.runner not in (Runner.RUNNER_PYTEST, Runner.RUNNER_UNITTEST):
            return survey
        tests = {test.id: test for test in survey.tests}
        failing = frozenset(name for name, test in tests.items() if test.outcome not in WENT_WELL)
        passing = frozenset(name for name, test in tests.items() if test.outcome == Outcome.OUTCOME_PASSED)
        hangs = [name for name, test in tests.items() if test.outcome == Outcome.OUTCOME_TIMED_OUT]
        # Each uses up its limit, and they mostly show the same loop. An even spread stands for them all.
        hanging = frozenset(hangs[:: -(-len(hangs) // MOST_HANGS_SURVEYED) or 1])
        failing = failing.difference(hangs) | hanging
        limits = {
            name: HANG_SURVEY_SECONDS if name in hanging else 5 + TRACING_SLOWDOWN * test.seconds
            for name, test in tests.items()
        }
        orders = Orders(self.workspace.limits.test_seconds, limits, trace=True, hanging=hanging)
        focus: dict[str, set[int]] = {}
        for group in filter(None, (failing, passing)):
            traced = self._run((), replace(orders, only=group, focus=focus or None))
            survey.runs += traced.runs
            for path, lines in traced.import_coverage.items():
                known = survey.import_coverage[path].numbers
                known[:] = sorted({*known, *lines.numbers})
            for test in traced.tests:
                for path, lines in test.coverage.items() if test.id in group else ():
                    tests[test.id].coverage[path].CopyFrom(lines)
                    focus.setdefault(path, set()).update(lines.numbers)
        return survey

    def _run(self, changes: Sequence[FileState], orders: Orders) -> TestReport:
        files = {*self.tree.files, *(change.path for change in changes)}
        transcript = Transcript(files)
        report = transcript.report
        deadline = time.monotonic() + self.workspace.limits.run_seconds
        loaded: set[str] = set()
        while True:
            # Each start gets its own box, because a crash may leave the last one full or broken.
            with ExitStack() as stack:
                box = stack.enter_context(
                    self.sandbox.open(self.tree.path, self.workspace, changes, self.cancel)
                )
                probe = Probe(box, self.workspace.environment, stack)
                probe.give(orders)
                ended = _supervise(box.start(probe.command, probe.variables), probe, transcript, deadline)
                loaded |= files.intersection(line.decode(errors="replace") for line in probe.loaded.lines())
                self._account(report, ended)
                if not transcript.results:
                    _report_without_probe(report, box, probe, ended, files)
            progressed = len(transcript.results) > len(orders.skip)
            if not (
                transcript.cut_short
                and progressed
                and report.runs < MAX_STARTS
                and time.monotonic() < deadline
            ):
                break
            hangs = sum(test.outcome == Outcome.OUTCOME_TIMED_OUT for test in transcript.results.values())
            orders = replace(orders, skip=frozenset(transcript.results), hangs=hangs)
            transcript.restart()
        report.tests.extend(transcript.results.values())
        report.loaded.extend(sorted(loaded))
        report.finished = not (ended.exceeded or transcript.open_sessions or transcript.cut_short)
        return report

    def _account(self, report: TestReport, ended: Exit) -> None:
        report.runs += 1
        report.seconds += ended.seconds
        # A later start leaves out the test that ended the first, so its own exit code says too little.
        report.exit_code = ended.code if report.runs == 1 else 1
        earlier = report.output[: self.workspace.limits.output_bytes // 2]
        report.output = earlier + ended.output


def _supervise(process: Process, probe: Probe, transcript: Transcript, deadline: float) -> Exit:
    """Wait for the command, and end it if a test hangs where the probe cannot interrupt it."""
    while (ended := process.wait(0.1)) is None:
        transcript.read(probe.events.lines())
        if transcript.overdue(GRACE_SECONDS) or time.monotonic() > deadline:
            ended = replace(process.stop(), exceeded="time")
            break
    transcript.read(probe.events.lines())
    if transcript.running:
        transcript.interrupt(*_cause(ended))
    return ended


def _cause(ended: Exit) -> tuple[Outcome.ValueType, str]:
    if ended.exceeded == "time":
        return Outcome.OUTCOME_TIMED_OUT, "did not finish within its time limit"
    if ended.exceeded:
        return Outcome.OUTCOME_CRASHED, f"exceeded the limit on {ended.exceeded}"
    return Outcome.OUTCOME_CRASHED, f"ended its process, with exit code {ended.code}"


def _report_without_probe(
    report: TestReport, box: Box, probe: Probe, ended: Exit, files: Container[str]
) -> None:
    """Fall back on JUnit XML, and then on the exit code."""
    fallback = probe.fallback_report(junit.MAX_BYTES)
    written = (content for _, content in sorted(box.written(".xml")))
    tests = (
        junit.read_junit([fallback], box.root, files)
        or junit.read_junit(written, box.root, files)
        or junit.read_junit([junit.report_in(ended.output)], box.root, files)
    )
    if tests or fallback:
        report.runner = Runner.RUNNER_JUNIT
        report.tests.extend(tests)
    elif not report.runner and ended.code not in (126, 127) and not CANNOT_START.search(ended.output):
        result = TestResult(id=COMMAND_ID, outcome=Outcome.OUTCOME_PASSED, seconds=ended.seconds)
        if ended.exceeded:
            result.outcome, result.message = _cause(ended)
        elif ended.code:
            result.outcome, result.message = Outcome.OUTCOME_FAILED, ended.output[-2000:].strip()
        report.tests.append(result)
