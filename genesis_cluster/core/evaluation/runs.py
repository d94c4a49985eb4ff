"""The test runs behind one verdict: started side by side, counted, and kept for the log."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from genesis_cluster.core.evaluation.results import Ending, ending_of
from genesis_cluster.core.evaluation.splitting.splitter import Splitter
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.internal.testing_pb2 import RunOptions, TestReport
from genesis_cluster.v1.workspace_pb2 import FileState

AT_ONCE = 2
MOST_FAILURES_LOGGED = 1000


@dataclass(frozen=True)
class Run:
    title: str
    changes: Sequence[FileState] = ()
    options: RunOptions = field(default_factory=RunOptions)
    may_split: bool = False
    """If it is of the whole suite, and that is long. Never for a run that is to show what order does."""


class Runs:
    def __init__(self, suite: Suite, splitter: Splitter | None = None) -> None:
        self.suite = suite
        self._splitter = splitter
        self.count = 0
        self._reports: list[tuple[str, TestReport]] = []

    def side_by_side(self, *runs: Run) -> list[TestReport]:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            reports = list(pool.map(self._run, runs))
            reports = list(pool.map(self._whole_if_needed, runs, reports)) if self._splitter else reports
        self.count += sum(max(1, report.parts) for report in reports)
        for run, report in zip(runs, reports, strict=True):
            self.log(run.title, report)
        return reports

    def one(self, run: Run) -> TestReport:
        return self.side_by_side(run)[0]

    def log(self, title: str, report: TestReport) -> None:
        self._reports.append((title, report))

    def transcript(self) -> str:
        return "\n".join(_section(title, report) for title, report in self._reports)

    def _run(self, run: Run) -> TestReport:
        if self._splitter and run.may_split and not (run.options.only or run.options.files):
            return self._splitter.run(run.changes, run.options)
        return self.suite.run(run.changes, run.options)

    def _whole_if_needed(self, run: Run, report: TestReport) -> TestReport:
        """The run beside it may have shown that the suite's parts do not add up."""
        is_doubted = report.parts and self._splitter and self._splitter.needs_whole
        return self.suite.run(run.changes, run.options) if is_doubted else report


def _section(title: str, report: TestReport) -> str:
    lines = [f"#### {title} (exit code {report.exit_code}, {report.seconds:.1f} s)", report.output.rstrip()]
    # A runner describes only its first few failures.
    failures = [test for test in report.tests if ending_of(test) in (Ending.FAILED, Ending.UNFINISHED)]
    for test in failures[:MOST_FAILURES_LOGGED]:
        frames = (f"  at {frame.path}:{frame.line}" for frame in test.traceback)
        lines += [f"---- {test.id}", *frames, test.message.rstrip()]
    return "\n".join([*lines, ""])
