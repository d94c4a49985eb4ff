"""A pytest plugin for the clones' own interpreters. It writes each test's outcome to $OUTCOMES_FILE."""

import json
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import pytest

TEST_CPU_SECONDS = 5

outcomes: dict[str, str] = {}
tracebacks: dict[str, list[tuple[str, int]]] = {}
reached_by: dict[str, set[str]] = {}


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Unlike ids on the command line, a chosen function need not exist."""
    if functions := set(json.loads(os.environ["CHOSEN_FUNCTIONS"])):
        items[:] = [item for item in items if item.nodeid.partition("[")[0] in functions]


def pytest_runtest_setup() -> None:
    """Fail a test that computes for too long. Other work on the machine does not count against it."""
    signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("out of CPU time"))
    signal.setitimer(signal.ITIMER_VIRTUAL, TEST_CPU_SECONDS)


def pytest_runtest_teardown() -> None:
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.failed:
        outcomes[report.nodeid] = "failed"


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if (report.when == "call" or not report.passed) and outcomes.get(report.nodeid) != "failed":
        outcomes[report.nodeid] = report.outcome


def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    if call.excinfo:
        frames = traceback.walk_tb(call.excinfo.tb)
        tracebacks[item.nodeid] = [(frame.f_code.co_filename, line) for frame, line in frames]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Iterator[None]:
    """Note which test functions reach each line under $TRACED_FOLDER, if that is set."""
    folder = os.environ["TRACED_FOLDER"]
    if not folder:
        yield
        return
    lines: set[tuple[str, int]] = set()

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if not frame.f_code.co_filename.startswith(folder):
            return None
        lines.add((frame.f_code.co_filename, frame.f_lineno))
        return trace

    sys.settrace(trace)
    yield
    sys.settrace(None)
    for path, line in lines:
        reached_by.setdefault(f"{os.path.relpath(path, item.config.rootpath)}:{line}", set()).add(
            item.nodeid.partition("[")[0]
        )


def pytest_sessionfinish() -> None:
    record = {"outcomes": outcomes, "tracebacks": tracebacks, "reached_by": reached_by}
    Path(os.environ["OUTCOMES_FILE"]).write_text(json.dumps(record, default=sorted))
