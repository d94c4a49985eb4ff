"""Runs a project's test command in a fresh sandbox and reports on each test."""

import re
from bisect import bisect
from collections.abc import Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import accumulate
from threading import Event

from genesis_cluster.config import Settings
from genesis_cluster.core.languages import junit
from genesis_cluster.core.ports import Box, Exit, Sandbox
from genesis_cluster.core.sandbox.boxes import Boxes
from genesis_cluster.core.sandbox.build_caches import BuildCaches
from genesis_cluster.core.sandbox.compiled_code import CompiledCode, most_compiled
from genesis_cluster.core.sandbox.isolation.refusals import note_refusals
from genesis_cluster.core.sandbox.probe.naming import pair_ids
from genesis_cluster.core.sandbox.probing import Orders, Probe
from genesis_cluster.core.sandbox.progress import Progress
from genesis_cluster.core.sandbox.selection import surveyed
from genesis_cluster.core.sandbox.supervision import Silence, cause_of, supervise, with_reports
from genesis_cluster.core.sandbox.transcript import Transcript, count_outcomes
from genesis_cluster.core.workspace.project_secrets import ProjectSecrets
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.internal.testing_pb2 import (
    Baseline,
    FileRead,
    Outcome,
    Runner,
    RunOptions,
    TestReport,
    TestResult,
)
from genesis_cluster.v1.workspace_pb2 import FileState, Workspace

MAX_STARTS = 25
HANG_SURVEY_SECONDS = 0.3
MOST_HANGS_SURVEYED = 8
TRACING_SLOWDOWN = 10
# Passing tests that take longer than this in all are surveyed in two sandboxes at once.
SPLIT_SECONDS = 1.0
COMMAND_ID = "the test command"
CANNOT_START = re.compile(r"^\S*python[\d.]*: (No module named|can't open file)", re.MULTILINE)


class Suite:
    """Safe to share between threads: a run keeps all its state to itself."""

    def __init__(
        self,
        sandbox: Sandbox,
        tree: Tree,
        workspace: Workspace,
        cancel: Event,
        compiled: CompiledCode | None = None,
        caches: BuildCaches | None = None,
    ) -> None:
        self.compiled = compiled
        self.sandbox = sandbox
        self.tree = tree
        self.cancel = cancel
        self.workspace = Workspace(limits=Settings.model_construct().limits())
        self.workspace.MergeFrom(workspace)
        self.secrets = ProjectSecrets(tree, workspace.environment)
        self.boxes = Boxes(sandbox, tree, self.workspace, cancel, caches)

    def run(
        self,
        changes: Sequence[FileState] = (),
        options: RunOptions | None = None,
        progress: Progress | None = None,
    ) -> TestReport:
        """Tests that fail or cannot start are reported, never raised."""
        options = options or RunOptions()
        part = options.part
        orders = Orders(
            self.workspace.limits.test_seconds,
            limits=dict(options.test_seconds),
            slow_test_seconds=self.workspace.limits.slow_test_seconds,
            only=frozenset(options.only),
            files=tuple(options.files),
            known=tuple(options.known),
            watched=frozenset(options.watched),
            rounds=max(1, options.rounds),
            lists=bool(progress) or options.HasField("part"),
            part=(part.start, part.end, tuple(part.untidy)) if options.HasField("part") else None,
            trace=bool(options.traced),
            focus={path: set(lines.numbers) for path, lines in options.traced.items()},
            marked={path: set(lines.numbers) for path, lines in options.marked.items() if lines.numbers},
        )
        if self.compiled and not (changes or options.only or options.files or self.compiled.path.exists()):
            orders = replace(orders, compiled_bytes=most_compiled(self.workspace.limits))
        return self._run(changes, orders, progress)

    def compiled_code(self, orders: Orders) -> bytes:
        return self.compiled.read() if self.compiled and not orders.compiled_bytes else b""

    def survey(self, baseline: Baseline) -> TestReport:
        """The baseline's report with line coverage added. Outcomes and times stay those of the plain run.

        It covers the targets, and which of their statements the passing tests that are `surveyed` run.
        """
        survey = TestReport()
        survey.CopyFrom(baseline.report)
        survey.runs = 0
        if survey.runner not in (Runner.RUNNER_PYTEST, Runner.RUNNER_UNITTEST):
            return survey
        tests = {test.id: test for test in survey.tests}
        failing = frozenset(tests).intersection(baseline.acceptance.targets)
        hangs = [
            name for name in tests if name in failing and tests[name].outcome == Outcome.OUTCOME_TIMED_OUT
        ]
        # Each uses up its limit, and they mostly show the same loop. An even spread stands for them all.
        hanging = frozenset(hangs[:: -(-len(hangs) // MOST_HANGS_SURVEYED) or 1])
        failing = failing.difference(hangs) | hanging
        limits = {
            name: HANG_SURVEY_SECONDS if name in hanging else 5 + TRACING_SLOWDOWN * test.seconds
            for name, test in tests.items()
        }
        orders = Orders(
            self.workspace.limits.test_seconds,
            limits,
            known=tuple(tests),
            trace=True,
            hanging=hanging,
            brief=True,
        )
        focus: dict[str, set[int]] = {}

        def add(group: frozenset[str], traced: TestReport) -> None:
            survey.runs += traced.runs
            for path, lines in traced.import_coverage.items():
                known = survey.import_coverage[path].numbers
                known[:] = sorted({*known, *lines.numbers})
            for test in traced.tests:
                for path, lines in test.coverage.items() if test.id in group else ():
                    tests[test.id].coverage[path].CopyFrom(lines)
                    focus.setdefault(path, set()).update(lines.numbers)

        if failing:
            add(failing, self._run((), replace(orders, only=failing)))
        # Of the passing tests, it only matters which run the failing ones' lines, and marks tell that.
        orders = replace(orders, trace=not focus, marked=dict(focus))
        groups = _halves(surveyed(baseline.acceptance, baseline.report))
        with ThreadPoolExecutor() as threads:
            reports = list(threads.map(lambda group: self._run((), replace(orders, only=group)), groups))
        for group, report in zip(groups, reports, strict=True):
            add(group, report)
        return survey

    def _run(
        self, changes: Sequence[FileState], orders: Orders, progress: Progress | None = None
    ) -> TestReport:
        files = {*self.tree.files, *(change.path for change in changes)}
        transcript = Transcript(files)
        report = transcript.report
        self.boxes.prebuild(changes)
        deadline = transcript.clock.now() + self.workspace.limits.run_seconds
        loaded: set[str] = set()
        while True:
            # Each start gets its own box, because a crash may leave the last one full or broken.
            with ExitStack() as stack:
                box, reporters = stack.enter_context(self.boxes.open(changes))
                probe = Probe(box, self.workspace.environment, stack)
                probe.give(orders, self.compiled_code(orders))
                if progress and not report.runs:
                    stack.enter_context(progress.following(probe, transcript))
                variables = probe.variables | reporters.give(orders)
                process = box.start(reporters.wrap(probe.command), variables, services=True)
                ended = supervise(
                    process, probe, Silence(reporters, orders, transcript), transcript, deadline
                )
                ended = with_reports(reporters.read(ended.output), ended, transcript, orders)
                loaded |= files.intersection(line.decode(errors="replace") for line in probe.loaded.lines())
                if self.compiled and not report.runs and (records := probe.compiled(orders.compiled_bytes)):
                    self.compiled.keep(records)
                self._account(report, ended)
                if not (transcript.results or transcript.cut_short):
                    _report_without_probe(report, box, probe, ended, files)
                    _rename(report.tests, orders.known)
                    for test in report.tests:
                        count_outcomes(test, [test.outcome])
            remaining = _what_remains(orders, transcript)
            if (
                not remaining
                or report.runs >= MAX_STARTS + orders.rounds - 1
                or transcript.clock.now() >= deadline
            ):
                break
            orders = remaining
            transcript.restart()
        report.tests.extend(transcript.counted_results())
        if report.runner == Runner.RUNNER_REPORTER:
            _rename(report.tests, orders.known)
        if not report.exit_code and report.runner != Runner.RUNNER_JUNIT:
            # The last start or round may have left out the test that failed, and a reporter may hide it.
            is_hidden = report.runs > 1 or orders.rounds > 1 or report.runner == Runner.RUNNER_REPORTER
            report.exit_code = int(is_hidden and any(test.failures for test in report.tests))
        if orders.part:
            report.listing = transcript.listing()
            report.leftovers.update(transcript.leftovers)
        report.loaded.extend(sorted(loaded))
        report.reads.extend(FileRead(path=path, reader=reader) for path, reader in sorted(transcript.reads))
        report.finished = not (
            ended.exceeded or transcript.open_sessions or transcript.cut_short or remaining
        )
        if self.sandbox.name == "landlock":
            note_refusals(report.tests, box.exchange.parents[1])
        if known := self.secrets.known:
            report.output = known.redact(report.output)
            for test in report.tests:
                test.message = test.message and known.redact(test.message)
        return report

    def _account(self, report: TestReport, ended: Exit) -> None:
        report.runs += 1
        report.seconds += ended.seconds
        report.exit_code = ended.code
        earlier = report.output[: self.workspace.limits.output_bytes // 2]
        report.output = earlier + ended.output


def _halves(tests: Sequence[TestResult]) -> list[frozenset[str]]:
    """Neighbours stay together, since a test may need the one before it."""
    totals = list(accumulate(test.seconds for test in tests))
    cut = bisect(totals, totals[-1] / 2) if totals and totals[-1] > SPLIT_SECONDS else 0
    return [frozenset(test.id for test in half) for half in (tests[:cut], tests[cut:]) if half]


def _what_remains(orders: Orders, transcript: Transcript) -> Orders | None:
    """The orders for another start of the command, if one is needed and would get further."""
    if transcript.cut_short:
        number = transcript.round
    elif transcript.results and not transcript.open_sessions and transcript.round + 1 < orders.rounds:
        number = transcript.round + 1
    else:
        return None
    skip = transcript.reported_in(number)
    one_by_one = orders.one_by_one or transcript.blames_nobody
    if (number, len(skip), one_by_one) <= (orders.round, len(orders.skip), orders.one_by_one):
        return None
    hangs = [test for test in transcript.results.values() if test.outcome == Outcome.OUTCOME_TIMED_OUT]
    unfinished = sum(not test.endless and test.id not in orders.limits for test in hangs)
    return replace(
        orders, round=number, skip=skip, hangs=len(hangs), unfinished=unfinished, one_by_one=one_by_one
    )


def _rename(tests: Sequence[TestResult], known: Sequence[str]) -> None:
    """What the probe would have done."""
    pairs = pair_ids(known, [test.id for test in tests])
    for test in tests:
        test.id = pairs.get(test.id, test.id)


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
            result.outcome, result.message = cause_of(ended)
        elif ended.code:
            result.outcome, result.message = Outcome.OUTCOME_FAILED, ended.output[-2000:].strip()
        report.tests.append(result)
