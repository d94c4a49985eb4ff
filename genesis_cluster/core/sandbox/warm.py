"""A test runner kept waiting in a sandbox, which forks once for each trial."""

import os
import re
import select
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from genesis_cluster.core.sandbox.probing import Channel, Orders, Probe, files_of, pack
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.core.sandbox.swaps import Swap
from genesis_cluster.core.sandbox.transcript import Transcript
from genesis_cluster.internal.testing_pb2 import Location, Outcome, TestResult
from genesis_cluster.v1.workspace_pb2 import FileState

GRACE_SECONDS = 0.3
# The longest that a runner may say nothing while no test is running.
SILENCE_SECONDS = 30
# A blind edit that allocates this much is in a runaway loop.
BLIND_GROWTH_BYTES = 512 << 20
PRELOAD_CPU_SECONDS = 1.0
# With one of these, a conftest.py has to load before pytest's session starts.
EARLY_HOOKS = re.compile(rb"pytest_(plugins|plugin_registered|addhooks|cmdline|sessionstart|collection\b)")


@dataclass(frozen=True)
class Attempt:
    changes: Sequence[FileState]
    swaps: Sequence[Swap] | None
    """None to fork from before collection."""
    cpu_floor: float
    blind: bool
    jobs: Sequence[Mapping[str, object]] = ()
    """Run these instead of the plan: see `explorer.py`."""
    recorded: Mapping[str, object] | None = None
    """Run the whole plan, and record values: see `recordings.py`."""
    preload: bool = False
    """Afterwards the server loads the libraries that this run did: see `probe/preloading.py`."""
    move_on: bool = False
    """The early server is to start pytest's session, if it can: see `probe/pytest_shortcuts.py`."""


class WarmRunner:
    """Starts on first use, and again whenever a trial has left its sandbox unfit for the next."""

    def __init__(
        self, suite: Suite, orders: Orders, changes: Sequence[FileState] = (), typical: Sequence[str] = ()
    ) -> None:
        """`changes` are there from the start, under those of each trial.

        Each fork server loads the libraries that the `typical` tests need, so that its trials do not.
        """
        self.answers: list[bytes] = []
        """What the last attempt's jobs or recording wrote."""
        self._changes = changes
        self._files = {*suite.tree.files, *(change.path for change in changes)}
        self._suite = suite
        self._orders = orders
        self._stack: ExitStack | None = None
        self._stamp = 0
        self._typical = typical
        self._preloaded: set[bool] = set()

    def run(
        self, attempt: Attempt, plan: Sequence[str], informative: int = 0
    ) -> dict[str, TestResult] | None:
        """Run tests in order until one fails, though the first `informative` go on while that is cheap.

        None if the runner cannot start, or cannot try these changes.
        """
        self.answers = []
        late = self._orders.serve == "both" and attempt.swaps is not None
        if not self._ready(late):
            return None
        transcript = self._ask(attempt, plan, informative, late)
        if transcript.unfit and late and self._stack and self._ready(late=False):
            transcript = self._ask(attempt, plan, informative, late=False)
        return None if transcript.unfit else transcript.results

    def close(self) -> None:
        stack, self._stack = self._stack, None
        self._preloaded.clear()
        if stack:
            stack.close()

    def _ready(self, late: bool) -> bool:
        if self._stack is None and not self._start():
            return False
        if self._typical and late not in self._preloaded:
            self._preloaded.add(late)
            if not self._preload(late):
                self._typical = ()
                self.close()
                return self._start()
        return True

    def _preload(self, late: bool) -> bool:
        """Whether the typical tests end afterwards as they did before."""
        plain = Attempt((), (), PRELOAD_CPU_SECONDS, blind=True)
        before = self._endings(replace(plain, preload=True), late)
        if not late and self._stack and self._conftests_can_wait():
            self._ask(replace(plain, move_on=True), (), 0, late)
        after = self._endings(plain, late) if self._stack else []
        # One of the two runs may have got through more tests in the time.
        return bool(after and self._stack) and before[: len(after)] == after[: len(before)]

    def _endings(self, attempt: Attempt, late: bool) -> list[tuple[str, int, list[Location]]]:
        results = self._ask(attempt, self._typical, len(self._typical), late).results
        return [(name, test.outcome, list(test.traceback)) for name, test in results.items()]

    def _conftests_can_wait(self) -> bool:
        files = self._suite.tree.files
        return not any(EARLY_HOOKS.search(files[path]) for path in files if path.endswith("conftest.py"))

    def _start(self) -> bool:
        suite = self._suite
        with ExitStack() as stack:
            box = stack.enter_context(
                suite.sandbox.open(suite.tree.path, suite.workspace, self._changes, suite.cancel)
            )
            self._probe = Probe(box, suite.workspace.environment, stack, live=True)
            self._probe.give(self._orders, suite.compiled_code(self._orders))
            self._request = self._probe.open("request")
            self._answers = Channel(self._probe.open("answers"))
            self._bells = {
                late: self._probe.open("late" if late else "early", pipe=True) for late in (False, True)
            }
            self._process = box.start(self._probe.command, self._probe.variables, services=True)
            if self._listen().served == "ready":
                self._stack = stack.pop_all()
        return self._stack is not None

    def _ask(self, attempt: Attempt, plan: Sequence[str], informative: int, late: bool) -> Transcript:
        self._stamp += 1
        swaps = attempt.swaps or ()
        request = {
            "changes": {change.path: change.content for change in attempt.changes},
            "swaps": [
                (swap.function.path, swap.function.line, swap.function.name, swap.source) for swap in swaps
            ],
            "stamp": 10**9 + self._stamp,
            "plan": list(plan),
            "jobs": list(attempt.jobs),
            "recorded": attempt.recorded,
            "preload": attempt.preload,
            "move_on": attempt.move_on,
            "informative": informative,
            "only": set() if late else set(plan),
            "only_files": set() if late else files_of(plan),
            "cpu_floor": attempt.cpu_floor,
            "brief": attempt.blind,
            "growth_bytes": BLIND_GROWTH_BYTES
            if attempt.blind
            else self._suite.workspace.limits.memory_bytes,
        }
        os.pwrite(self._request, pack(request), 0)
        os.write(self._bells[late], b"!")
        transcript = self._listen()
        self.answers = list(self._answers.lines())
        if transcript.served != "done":
            self.close()
        return transcript

    def _listen(self) -> Transcript:
        transcript = Transcript(self._files)
        poller = select.poll()
        poller.register(self._probe.events.descriptor, select.POLLIN)
        heard = transcript.clock.now()
        deadline = heard + self._suite.workspace.limits.run_seconds
        while not transcript.served and self._process.wait(0) is None:
            if poller.poll(50):
                transcript.read(self._probe.events.lines())
                heard = transcript.clock.now()
            silent = not transcript.running and transcript.clock.now() > heard + SILENCE_SECONDS
            if (
                silent
                or transcript.overdue(GRACE_SECONDS, self._probe.is_stopped)
                or transcript.clock.now() > deadline
            ):
                if transcript.running:
                    transcript.interrupt(Outcome.OUTCOME_TIMED_OUT, "did not finish within its time limit")
                break
        if transcript.running:
            transcript.interrupt(Outcome.OUTCOME_CRASHED, "ended its process")
        return transcript
