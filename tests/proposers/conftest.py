"""Builds problems from small projects, by running their tests in this process."""

import importlib
import itertools
import sys
import traceback
from collections import defaultdict
from textwrap import dedent

import pytest

from genesis_cluster.core.ports import Problem
from genesis_cluster.internal.search_pb2 import Trial
from genesis_cluster.internal.testing_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_NOT_COLLECTED,
    OUTCOME_PASSED,
    Acceptance,
    Lines,
    Location,
    TestReport,
    TestResult,
)

TESTS = "test_it.py"
# Counting lines, rather than seconds, ends an endless loop at the same point on any machine.
MOST_LINES = 5000


class Project:
    def __init__(self, folders, files):
        self.folders = folders
        self.files = {p: dedent(t).encode() if isinstance(t, str) else t for p, t in files.items()}
        self.survey = self.run(self.files)
        self.targets = {test.id: test for test in self.survey.tests if test.outcome != OUTCOME_PASSED}

    def problem(self, seed=0):
        acceptance = Acceptance(targets=self.targets, frozen_paths=[TESTS])
        return Problem("", self.files, acceptance, self.survey, seed)

    def patched(self, candidate):
        files = dict(self.files)
        for edit in reversed(candidate.edits):
            files[edit.path] = (
                files[edit.path][: edit.start] + edit.replacement + files[edit.path][edit.end :]
            )
        return files

    def trial(self, candidate):
        results = self.run(self.patched(candidate)).tests
        failed = {test.id: test for test in results if test.outcome != OUTCOME_PASSED}
        still = failed.keys() & self.targets.keys()
        return Trial(
            passed=not failed,
            fixed=[test.id for test in results if test.id in self.targets and test.id not in failed],
            regressed=len(still) < len(failed),
            progress=sum(
                max(0, failed[t].traceback[0].line - self.targets[t].traceback[0].line) for t in still
            ),
        )

    def run(self, files):
        root = next(self.folders)
        for path, data in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(data)
        before = set(sys.modules)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "path", [str(root), *sys.path])
            patch.setattr(sys, "dont_write_bytecode", True)
            loading = observe(root, TESTS, lambda: importlib.import_module("test_it"))
            if loading.outcome == OUTCOME_PASSED:
                functions = vars(sys.modules["test_it"]).items()
                tests = [observe(root, name, test) for name, test in functions if name.startswith("test_")]
            else:
                tests = [
                    TestResult(
                        id=TESTS,
                        path=TESTS,
                        outcome=OUTCOME_NOT_COLLECTED,
                        message=loading.message,
                        traceback=loading.traceback,
                    )
                ]
        for name in set(sys.modules) - before:
            del sys.modules[name]
        return TestReport(tests=tests, import_coverage=loading.coverage)


def observe(root, name, action):
    prefix, ran, lines = f"{root}/", defaultdict(set), itertools.count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(prefix):
            return None
        if event == "line":
            ran[frame.f_code.co_filename.removeprefix(prefix)].add(frame.f_lineno)
            if next(lines) > MOST_LINES:
                raise TimeoutError
        return trace

    result, previous = TestResult(id=name, path=TESTS, outcome=OUTCOME_PASSED), sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    except Exception as error:
        result.outcome, result.message = OUTCOME_FAILED, f"{type(error).__name__}: {error}"
        for frame, line in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_filename.startswith(prefix):
                result.traceback.append(
                    Location(path=frame.f_code.co_filename.removeprefix(prefix), line=line)
                )
    finally:
        sys.settrace(previous)
    for path, numbers in ran.items():
        result.coverage[path].CopyFrom(Lines(numbers=sorted(numbers)))
    return result


@pytest.fixture(autouse=True)
def no_family_fails(caplog):
    yield
    assert not [record.exc_info for record in caplog.get_records("call") if record.name.endswith(".ranking")]


@pytest.fixture
def surveyed(tmp_path):
    """Takes files by path, with the tests in test_it.py."""
    folders = (tmp_path / str(number) for number in itertools.count())
    return lambda files: Project(folders, files)
