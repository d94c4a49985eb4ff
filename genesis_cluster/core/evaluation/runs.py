"""The test runs behind one verdict: started side by side, counted, and kept for the log."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from genesis_cluster.core.evaluation.results import Ending, ending_of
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


class Runs:
    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        self.count = 0
        self._reports: list[tuple[str, TestReport]] = []

    def side_by_side(self, *runs: Run) -> list[TestReport]:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            reports = list(pool.map(lambda run: self.suite.run(run.changes, run.options), runs))
        self.count += len(runs)
        for run, report in zip(runs, reports, strict=True):
            self.log(run.title, report)
        return reports

    def one(self, run: Run) -> TestReport:
        return self.side_by_side(run)[0]

    def log(self, title: str, report: TestReport) -> None:
        self._reports.append((title, report))

    def transcript(self) -> str:
        return "\n".join(_section(title, report) for title, report in self._reports)


def _section(title: str, report: TestReport) -> str:
    lines = [f"#### {title} (exit code {report.exit_code}, {report.seconds:.1f} s)", report.output.rstrip()]
    # A runner describes only its first few failures.
    failures = [test for test in report.tests if ending_of(test) in (Ending.FAILED, Ending.UNFINISHED)]
    for test in failures[:MOST_FAILURES_LOGGED]:
        frames = (f"  at {frame.path}:{frame.line}" for frame in test.traceback)
        lines += [f"---- {test.id}", *frames, test.message.rstrip()]
    return "\n".join([*lines, ""])
