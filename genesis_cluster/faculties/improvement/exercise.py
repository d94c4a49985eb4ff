"""One small program and its tests, as a proposer's problem. Its trials run in this process.

They steer the proposer, as real trials do, and are never evidence.
"""

import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NoReturn

from genesis_cluster.core.ports import Exit, Problem
from genesis_cluster.core.sandbox.scoring import Scorer, first_broken, mark_regressed
from genesis_cluster.internal.search_pb2 import Edit, Trial
from genesis_cluster.internal.testing_pb2 import Acceptance, Outcome, Runner, TestReport, TestResult
from genesis_cluster.internal.values_pb2 import Recording, RecordRequest

PROGRAM, TESTS = "program.py", "test_program.py"
# Counting lines ends an endless loop at the same point on any machine. The timer is for one endless line.
MOST_LINES = 3000
MOST_CPU_SECONDS = 1


class Exercise:
    """It is the proposer's ProposerRuns, too."""

    def __init__(self, program: str, tests: str) -> None:
        self._files = {PROGRAM: program.encode(), TESTS: tests.encode()}
        survey = self.test([])
        self._protected = [test.id for test in survey.tests if test.outcome == Outcome.OUTCOME_PASSED]
        targets = [test.id for test in survey.tests if test.id not in self._protected]
        acceptance = Acceptance(targets=targets, protected=self._protected, frozen_paths=[TESTS])
        self._scorer = Scorer(acceptance, survey)
        self.problem = Problem("", dict(self._files), acceptance, survey, 0, f"{sys.executable} -m pytest")

    def patched(self, edits: Sequence[Edit]) -> bytes:
        program = self._files[PROGRAM]
        for edit in reversed(edits):
            if edit.path == PROGRAM:
                program = program[: edit.start] + edit.replacement + program[edit.end :]
        return program

    def trial(self, edits: Sequence[Edit]) -> Trial:
        results = {test.id: test for test in self.test(edits).tests}
        trial = self._scorer.on_targets(results)
        if trial.fixed and (broken := first_broken(self._protected, results)):
            mark_regressed(trial, broken)
        return trial

    def test(self, edits: Sequence[Edit], files: Sequence[str] = ()) -> TestReport:
        program, tests = ModuleType("program"), dict[str, Any]()

        def load() -> None:
            exec(compile(self.patched(edits), PROGRAM, "exec"), vars(program))
            sys.modules["program"] = program
            exec(compile(self._files[TESTS], TESTS, "exec"), tests)

        report, loading = TestReport(runner=Runner.RUNNER_PYTEST, finished=True), _observe(TESTS, load)
        sys.modules.pop("program", None)
        if loading.outcome != Outcome.OUTCOME_PASSED:
            loading.outcome = Outcome.OUTCOME_NOT_COLLECTED
            report.tests.append(loading)
        report.import_coverage.MergeFrom(loading.coverage)
        report.tests.extend(_observe(f"{TESTS}::{n}", tests[n]) for n in tests if n.startswith("test_"))
        return report

    def record(self, request: RecordRequest) -> Recording:
        return Recording()

    def run(self, edits: Sequence[Edit], command: str, seconds: float) -> Exit:
        began = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, PROGRAM).write_bytes(self.patched(edits))
            Path(folder, TESTS).write_bytes(self._files[TESTS])
            done = subprocess.run(
                ["timeout", "-s", "KILL", str(min(seconds, 20)), "sh", "-c", command],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        output = done.stdout[-20_000:].decode(errors="replace").replace(folder, ".")
        return Exit(done.returncode, output, time.monotonic() - began)


def _observe(name: str, action: Callable[[], object]) -> TestResult:
    result, lines = TestResult(id=name, path=TESTS, outcome=Outcome.OUTCOME_PASSED), count()
    ran: set[tuple[str, int]] = set()

    def trace(frame: FrameType, event: str, _: object) -> Any:
        if frame.f_code.co_filename not in (PROGRAM, TESTS):
            return None
        if event == "line":
            ran.add((frame.f_code.co_filename, frame.f_lineno))
            if next(lines) > MOST_LINES:
                _time_out()
        return trace

    signal.signal(signal.SIGPROF, _time_out)
    set_timer, tracer = partial(signal.setitimer, signal.ITIMER_PROF), sys.gettrace()
    set_timer(MOST_CPU_SECONDS)
    sys.settrace(trace)
    try:
        action()
    except (Exception, SystemExit) as error:
        result.outcome, result.message = Outcome.OUTCOME_FAILED, f"{type(error).__name__}: {error!s:.300}"
        for frame, line in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_filename in (PROGRAM, TESTS):
                result.traceback.add(path=frame.f_code.co_filename, line=line)
    finally:
        set_timer(0)
        sys.settrace(tracer)
    for path, line in sorted(ran):
        result.coverage[path].numbers.append(line)
    return result


def _time_out(*_: object) -> NoReturn:
    raise TimeoutError("it did not finish")
