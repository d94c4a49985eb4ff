"""Runs test files in place of the command's own selection, until a deadline."""

import copy
import time
from collections.abc import Sequence

from genesis_cluster.core.evaluation.results import Results
from genesis_cluster.core.evaluation.runs import Run, Runs
from genesis_cluster.internal.testing_pb2 import RunOptions, TestReport, TestResult
from genesis_cluster.v1.workspace_pb2 import Workspace

PYTEST_USAGE_ERROR = 4


class OutOfTime(Exception):
    def __init__(self, reports: Sequence[TestReport]) -> None:
        self.reports = reports
        """As far as they got."""


class BoundedRuns(Runs):
    """They are counted and logged with the verdict's other runs."""

    def __init__(self, runs: Runs, files: Sequence[str], seconds: float) -> None:
        super().__init__(copy.copy(runs.suite))
        self.suite.workspace = Workspace()
        self.suite.workspace.CopyFrom(runs.suite.workspace)
        self._all_runs = runs
        self._files = files
        self._deadline = time.monotonic() + seconds

    def side_by_side(self, *runs: Run) -> list[TestReport]:
        """pytest runs nothing if a folder's conftest.py fails to load, so the others get another run."""
        reports = [TestReport() for _ in runs]
        pending = dict(enumerate(map(self._of_the_files, runs)))
        while pending:
            if (seconds := self._deadline - time.monotonic()) <= 0:
                raise OutOfTime(reports)
            self.suite.workspace.limits.run_seconds = seconds
            latest = dict(zip(pending, super().side_by_side(*pending.values()), strict=True))
            for index, report in latest.items():
                reports[index].ClearField("exit_code")
                reports[index].ClearField("finished")
                reports[index].MergeFrom(report)
                if rest := _kept_from_running(pending[index].options.files, report):
                    pending[index].options.files[:] = rest
                else:
                    del pending[index]
            if time.monotonic() >= self._deadline and not all(each.finished for each in latest.values()):
                raise OutOfTime(reports)
        return reports

    def log(self, title: str, report: TestReport) -> None:
        self._all_runs.count += 1
        self._all_runs.log(f"tests that the command leaves out: {title}", report)

    def _of_the_files(self, run: Run) -> Run:
        options = RunOptions()
        options.CopyFrom(run.options)
        # A folder that could not be loaded is selected by its files.
        folders = tuple(f"{name}/" for name in options.only)
        options.only.extend(path for path in self._files if path.startswith(folders))
        wanted = {name.partition("::")[0] for name in options.only}
        if not options.files:
            options.files[:] = [path for path in self._files if path in wanted] or self._files
        return Run(run.title, run.changes, options)


def _kept_from_running(files: Sequence[str], report: TestReport) -> list[str]:
    if report.exit_code != PYTEST_USAGE_ERROR:
        return []
    results = Results(TestReport(tests=report.tests))
    rest = [path for path in files if not results.answer_for(TestResult(id=path))]
    return rest if len(rest) < len(files) else []
