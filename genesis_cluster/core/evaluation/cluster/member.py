"""One evaluator of a cluster. It keeps nothing but snapshots, and asks the dispatcher for the rest."""

import fcntl
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from genesis_cluster.base.folder_locks import locked
from genesis_cluster.core.evaluation.baseline_cache import key_of, redacted
from genesis_cluster.core.evaluation.service import BaseEvaluator, refuse_if_changed
from genesis_cluster.core.evaluation.splitting.splitter import Helpers, Splitter
from genesis_cluster.core.sandbox.isolation.scratch import remove
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.core.workspace.trees import Trees
from genesis_cluster.internal.evaluation_pb2 import HeldTests, HiddenResult, Machine, PartRequest
from genesis_cluster.internal.testing_pb2 import TestReport
from genesis_cluster.v1.workspace_pb2 import Workspace

# The lead run's output is kept whole, and each test's failure is in its result.
PART_OUTPUT_CHARACTERS = 4000


class Head(Helpers, Protocol):
    """The dispatcher, as a member sees it."""

    def claim_tests(self, member: str, handle: str, patch: str) -> HeldTests: ...

    def settle_tests(self, member: str, handle: str, result: HiddenResult) -> HiddenResult: ...

    def cached_baseline(self, key: str) -> TestReport | None: ...

    def cache_baseline(self, key: str, report: TestReport) -> None: ...

    def keep_log(self, command: str, output: str) -> str: ...


@dataclass(frozen=True)
class _LentTests:
    head: Head
    member: str

    def claim(self, handle: str, patch: str) -> HeldTests:
        return self.head.claim_tests(self.member, handle, patch)

    def settle(self, handle: str, result: HiddenResult) -> HiddenResult:
        return self.head.settle_tests(self.member, handle, result)


@dataclass(frozen=True)
class _LikeBaselines:
    head: Head
    kind: str

    def get(self, workspace: Workspace) -> TestReport | None:
        return self.head.cached_baseline(key_of(workspace, self.kind))

    def put(self, workspace: Workspace, report: TestReport) -> None:
        self.head.cache_baseline(key_of(workspace, self.kind), redacted(report))


class Member(BaseEvaluator):
    def __init__(
        self, name: str, machine: Machine, trees: Trees, scratch: Path, head: Head, split_seconds: float
    ) -> None:
        super().__init__(
            trees, scratch, _LentTests(head, name), _LikeBaselines(head, machine.kind), head.keep_log
        )
        self._machine, self._head, self._split_seconds = machine, head, split_seconds

    def machine(self) -> Machine:
        self._refuse_if_changed()
        return self._machine

    def run_part(self, part_id: str, request: PartRequest) -> TestReport:
        """`part_id` is a lease for this call alone."""
        try:
            with self.suite(part_id, request.workspace) as suite:
                report = suite.run(request.changes, request.options)
        finally:
            self.release(part_id)
        self._refuse_if_changed()
        report.output = report.output[-PART_OUTPUT_CHARACTERS:]
        return report

    def _splitter(self, suite: Suite, workspace: Workspace) -> Splitter | None:
        if not (self._split_seconds and workspace.environment.HasField("kit")):
            return None
        return Splitter(suite, workspace, self._head, self._machine.kind, self._split_seconds)

    def _refuse_if_changed(self) -> None:
        refuse_if_changed(self._manifest, os.uname().nodename)


@contextmanager
def own_scratch(parent: Path) -> Iterator[Path]:
    """A folder for one member's sandboxes. Those of members that died, hidden tests and all, are deleted."""
    scratch = parent / f"scratch-{uuid.uuid4().hex[:8]}"
    with ExitStack() as held:
        with locked(parent, fcntl.LOCK_EX):
            for other in parent.glob("scratch-*"):
                with suppress(BlockingIOError), locked(other, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    remove(other)
            held.enter_context(locked(scratch, fcntl.LOCK_SH))
        yield scratch
