"""Tells the host, one JSON line at a time, what the runner starts and how it ends."""

from __future__ import annotations

import os
import re
from collections import Counter
from json import dumps
from os import _exit, getpid
from traceback import walk_stack, walk_tb
from types import FrameType
from typing import Any, Callable, Iterable, TypeVar

from . import marks, tampering
from .allowances import NEVER, Allowances
from .lingering import limit_exit
from .naming import pair_ids, without_parameters
from .needs import ATTEMPTS, needs_of
from .orders import ORDERS, ROOT, UNCLAIMED, append, relative
from .watchdog import LAST_LOOK_SECONDS, Overrun, Watchdog

Test = TypeVar("Test")

MOST_SUBTESTS_NAMED = 5
ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]+|\b0x[0-9a-f]{12}\b|(?<= id=')\d+(?=')")


def emit(**event: object) -> None:
    append("events", dumps(event))


def scrub(text: str) -> str:
    """Remove what differs from one sandbox to the next."""
    return ADDRESS.sub("0x", text.replace(ROOT + "/", "").replace(ROOT, "."))


def name_tests(tests: Iterable[tuple[str, Test]]) -> dict[str, Test]:
    seen: Counter[str] = Counter()
    named = {}
    for name, test in tests:
        name = scrub(name)
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name}#{seen[name]}"] = test
    known = pair_ids(ORDERS["known"], list(named))
    return {known.get(name, name): test for name, test in named.items()}


def requested_files() -> list[str]:
    """Those of the files that the host named which hold tests."""
    files = []
    for path in ORDERS["files"]:
        full = os.path.join(ROOT, path)
        if path.endswith(".py") and os.path.basename(path) != "conftest.py" and os.path.isfile(full):
            with open(full, "rb") as file:
                if re.search(rb"def test|class Test|TestCase|^test\w* *=|load_tests", file.read(), re.M):
                    files.append(full)
    return files


class Recorder:
    """One runner's session. A step is one test, or the loading of one file or class."""

    def __init__(self, runner: str) -> None:
        self._pid = getpid()
        self._watchdog = Watchdog(self._note_overrun, lambda seconds: emit(stopped=seconds), self._give_up)
        self._step: dict[str, Any] = {}
        self._failed_subtests: list[str] = []
        self._allowances = Allowances()
        self.anomalies: set[str] = set()
        self._runner = runner
        self._leave: Callable[[], None] | None = None
        emit(runner=runner, round=ORDERS["round"])

    @classmethod
    def claim(cls, runner: str) -> Recorder | None:
        """None for a runner that was started by another one's tests."""
        return cls(runner) if os.environ.pop(UNCLAIMED, None) else None

    def begin(self, launcher: str = "") -> None:
        """Call before the project's files load. It returns once for each round or trial, in a fork."""
        if ORDERS["serve"]:
            from .forking import serve_before_collection

            serve_before_collection()
        elif ORDERS["rounds"] > 1:
            from .rounds import fork_rounds

            fork_rounds(self, launcher)

    def end_round_with(self, leave: Callable[[], None]) -> None:
        """In a fork, which must not go on to whatever follows the runner."""
        self._leave = leave
        emit(runner=self._runner)

    def wants(self, name: str) -> bool:
        only = ORDERS["only"]
        if name in ORDERS["skip"]:
            return False
        parts = without_parameters(name).split("::")
        return (
            not only or name in only or any("::".join(parts[: end + 1]) in only for end in range(len(parts)))
        )

    def wants_file(self, path: str) -> bool:
        return path not in ORDERS["skip"] and (not ORDERS["only"] or path in ORDERS["only_files"])

    def start(self, name: str, loading: bool = False, extra_seconds: float = 0) -> None:
        allowance = self._allowances.of(name, loading, extra_seconds)
        self._pid, self._loading, self._failed_subtests = getpid(), loading, []
        self._step = {"end": name, "outcome": "" if loading else "PASSED"}
        self._report_imports(exact=name in ORDERS["hanging"])
        ATTEMPTS.clear()
        last_look = LAST_LOOK_SECONDS if allowance.first_look.seconds < NEVER else 0
        emit(start=name, limit=allowance.limit.seconds + last_look)
        self._watchdog.arm(allowance)

    def skip(self, reason: str) -> None:
        if self._step.get("outcome") in ("", "PASSED"):
            self._settle("SKIPPED", reason, [])

    def fail_as_expected(self, reason: str = "") -> None:
        self.skip(f"expected failure: {reason}" if reason else "expected failure")

    def fail(self, error: BaseException | str, subtest: str = "") -> None:
        """The first failure of a step is the one that is kept."""
        if subtest:
            self._failed_subtests.append(scrub(subtest)[:100])
        if self._step.get("outcome") not in ("", "PASSED", "SKIPPED"):
            return
        outcome = "NOT_COLLECTED" if self._loading else "FAILED"
        if isinstance(error, str):
            self._settle(outcome, error, [])
            return
        frames = _places(walk_tb(error.__traceback__))
        if isinstance(error, SyntaxError) and error.lineno and relative(error.filename or "<"):
            frames.append((relative(error.filename or "<"), error.lineno))
        self._settle("CRASHED" if isinstance(error, MemoryError) else outcome, _describe(error), frames)
        self._step["needs"] = needs_of(error)

    def end(self) -> bool:
        """Report the step, and say whether it went well."""
        self._watchdog.disarm()
        if getpid() != self._pid:
            # A test forked, and its child came back here instead of exiting.
            _exit(0)
        step, self._step = self._step, {}
        step["seconds"] = self._watchdog.stopwatch.seconds
        if self._failed_subtests and step["outcome"] == "FAILED":
            step["message"] = _with_subtests(step["message"], self._failed_subtests)
        if (ORDERS["trace"] or ORDERS["marked"]) and (step["outcome"] or not self._loading):
            step["coverage"] = _lines_run()
            if self._loading:
                emit(imports=step["coverage"])
        if step["outcome"] == "TIMED_OUT":
            self._allowances.note_time_out(step["end"], step["endless"])
        elif step["outcome"] == "PASSED":
            self._allowances.note_pass(step["seconds"])
        emit(**step)
        return step["outcome"] in ("", "PASSED", "SKIPPED")

    def finish(self) -> None:
        os.environ[UNCLAIMED] = "1"
        self._watchdog.disarm()
        if self._step:
            # The runner was aborted in mid-step; left open, the step counts as a crash.
            return
        self._report_imports()
        self.anomalies.update(tampering.replacements(), tampering.universal_equality())
        emit(finish=True, anomalies=sorted(self.anomalies), shadowed=tampering.shadowed())
        if self._leave:
            self._leave()
        limit_exit(ORDERS["test_seconds"], lambda: emit(lingered=True))
        if ORDERS["replay"]:
            from .replaying import replay

            replay()

    def _report_imports(self, exact: bool = False) -> None:
        lines = _lines_run(exact) if ORDERS["trace"] or ORDERS["marked"] else {}
        if lines:
            emit(imports=lines)

    def _settle(self, outcome: str, message: str, frames: list[tuple[str, int]]) -> None:
        # Deep recursion must not push out the outermost frames, which are the test's own.
        kept = frames[:10] + frames[10:][-20:]
        self._step.update(outcome=outcome, message=scrub(message[:2000]), traceback=kept)

    def _note_overrun(self, overrun: Overrun, frame: FrameType | None) -> None:
        self._settle(overrun.outcome, str(overrun), _places(walk_stack(frame))[::-1] if frame else [])
        if overrun.outcome == "TIMED_OUT":
            self._step.update(endless=overrun.endless, busy=self._watchdog.stopwatch.was_busy())
        if ORDERS["serve"]:
            # A trial's process is disposable, and unwinding would only cost time.
            self._give_up()

    def _give_up(self) -> None:
        self.end()
        emit(again=True)
        _exit(1)


def _lines_run(exact: bool = False) -> dict[str, list[int]]:
    if ORDERS["trace"]:
        from .tracing import TRACER

        return TRACER.take(exact)
    return marks.take()


def _places(frames: Iterable[tuple[FrameType, int]]) -> list[tuple[str, int]]:
    places = ((relative(frame.f_code.co_filename), line) for frame, line in frames)
    return [(path, line) for path, line in places if path and line]


def _with_subtests(message: str, failed: list[str]) -> str:
    """On the second line, since the first is read for the error and its values."""
    first, separator, rest = message.partition("\n")
    others = failed[1:MOST_SUBTESTS_NAMED]
    line = f"in the subtest {failed[0]}" + (f"; also failing: {', '.join(others)}" if others else "")
    line += f" and {len(failed) - MOST_SUBTESTS_NAMED} more" if failed[MOST_SUBTESTS_NAMED:] else ""
    return f"{first}\n{line}{separator}{rest}"


def _describe(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
