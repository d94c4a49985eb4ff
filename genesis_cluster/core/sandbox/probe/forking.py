"""Two fork servers that run trials: one from before the tests were collected, and one from after."""

from __future__ import annotations

import ctypes
import gc
import marshal
import os
import resource
import signal
import sys
from contextlib import suppress
from typing import Any, Callable, NoReturn

from .orders import FOLDER, ORDERS
from .preloading import Preloads
from .recording import emit
from .scratch import Scratch, use_private_temp_folder
from .startup import executed
from .stopwatch import now
from .swapping import Functions

PR_SET_CHILD_SUBREAPER = 36
# After a failure, further targets run only this long: they measure progress and decide nothing.
CHEAP_SECONDS = 0.05
# One fault often fails dozens of tests. An edit that helps none of the first few rarely helps the rest.
HOPELESS_AFTER = 6

RunTest = Callable[[Any, Any], bool]

_prctl = ctypes.CDLL(None).prctl
_preloads: Preloads | None = None
_scratch: Scratch | None = None


def serve_before_collection() -> None:
    """Returns only in forked processes: the one that becomes the late server, and each early trial."""
    use_private_temp_folder()
    # Collecting again is much quicker with bytecode, and each patched file gets a time stamp of its own.
    sys.dont_write_bytecode = False
    if ORDERS["serve"] == "both" and os.fork() == 0:
        return
    if os.fork():
        os.wait()
        os._exit(1)
    if ORDERS["serve"] == "early":
        emit(served="ready")
    _serve_early()


def serve_from_here() -> None:
    """For the fork that was told to `move_on`: it takes the early server's place. Returns only in a trial."""
    assert _scratch
    if not _scratch.take_over():
        # What it wrote on its way here would be gone after the first trial.
        os._exit(0)
    emit(served="done")
    _serve_early()


def _serve_early() -> None:
    _serve("early")
    if executed and any(path in executed or not path.endswith(".py") for path in ORDERS["changes"]):
        _decline()


def serve_after_collection(tests: dict[str, Any], run: RunTest, rerun: Callable[[Any], bool]) -> NoReturn:
    """`rerun` runs a test without reporting it, and leaves it fit to be run again."""
    try:
        if "changes" not in ORDERS:
            functions = Functions()
            emit(served="ready")
            _serve("late")
            if not all(functions.swap(*swap) for swap in ORDERS["swaps"]):
                _decline()
        if ORDERS["jobs"]:
            from .exploring import explore

            explore(tests, rerun)
        elif ORDERS["recorded"]:
            from .states import record

            record(tests, run)
        else:
            _run_trial(tests, run)
        if _preloads:
            _preloads.note()
    finally:
        os._exit(0)


def _serve(name: str) -> None:
    """Returns only in the fork for a request, with that added to the orders."""
    global _preloads, _scratch
    adopt_orphans()
    bell = os.open(f"{FOLDER}/{name}", os.O_RDONLY)
    # Otherwise each trial's first collection of garbage would copy the whole heap.
    gc.freeze()
    while os.read(bell, 1):
        scratch = _scratch = _scratch or Scratch()
        with open(f"{FOLDER}/request", "rb") as file:
            request = marshal.load(file)
        scratch.lay(request["changes"], request["stamp"])
        _preloads = Preloads() if request["preload"] else None
        child = os.fork()
        if child == 0:
            os.close(bell)
            os.setpgid(0, 0)
            ORDERS.update(request)
            if not request["move_on"]:
                _limit_growth(request["growth_bytes"])
            return
        if os.waitpid(child, 0)[1] and request["move_on"]:
            # It may have died with a trial's files laid down.
            os._exit(1)
        is_fit = end_descendants(child)
        if _preloads:
            _preloads.load()
            gc.freeze()
        emit(served="done" if is_fit and scratch.restore() else "spoiled")
    os._exit(0)


def _run_trial(tests: dict[str, Any], run: RunTest) -> None:
    """An entry in the plan names a test, or a file or class that stands for its tests."""
    plan = [
        (position, tests[name])
        for position, entry in enumerate(ORDERS["plan"])
        for name in ([entry] if entry in tests else [name for name in tests if name.startswith(f"{entry}::")])
    ]
    deadline = now() + CHEAP_SECONDS
    failed_at = current = None
    passes = 0
    for index, (position, test) in enumerate(plan):
        worthwhile = position < ORDERS["informative"] and now() < deadline
        worthwhile &= passes > 0 or position < HOPELESS_AFTER
        # An entry is never left half run unless it has failed, or it would pass for fixed.
        if failed_at is not None and not worthwhile and (position != current or position == failed_at):
            return
        current = position
        if run(test, plan[index + 1][1] if index + 1 < len(plan) else None):
            passes += 1
        else:
            failed_at = position


def _decline() -> NoReturn:
    emit(unfit=True)
    os._exit(0)


def _limit_growth(allowance: int) -> None:
    with suppress(OSError, ValueError), open("/proc/self/statm", "rb") as file:
        limit = int(file.read().split()[5]) * resource.getpagesize() + allowance
        resource.setrlimit(resource.RLIMIT_DATA, (limit, resource.getrlimit(resource.RLIMIT_DATA)[1]))


def adopt_orphans() -> None:
    _prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_descendants(group: int) -> bool:
    """False if one has left the group and lives on."""
    with suppress(ProcessLookupError, ChildProcessError):
        os.killpg(group, signal.SIGKILL)
        while True:
            os.waitpid(-group, 0)
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return False
    return True
