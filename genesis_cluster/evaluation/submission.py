"""A patch as the static rules see it."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from genesis_cluster.evaluation.layout import Layout
from genesis_cluster.internal.evaluation_pb2 import EvaluateRequest
from genesis_cluster.internal.testing_pb2 import TestResult
from genesis_cluster.v1.workspace_pb2 import FileMode, FileState

PYTHON_SHEBANG = re.compile(rb"#!.*\bpython")


class Python(Protocol):
    """The project's own Python."""

    def parse(self, source: bytes) -> ast.Module | str:
        """The syntax tree, or what is wrong with the source."""

    def missing(self, modules: Sequence[str]) -> list[str]:
        """Those that cannot be found once the patch is applied."""


@dataclass(frozen=True)
class Change:
    path: str
    before: bytes | None
    after: bytes | None
    is_link: bool
    is_new_test: bool


@dataclass(frozen=True)
class Revision:
    """A Python file before and after. A side that is absent or does not parse is an empty module."""

    change: Change
    old: ast.Module
    new: ast.Module
    error: str
    """Why the new side does not parse."""

    @property
    def path(self) -> str:
        return self.change.path


@dataclass(frozen=True)
class Submission:
    request: EvaluateRequest
    files: Mapping[str, bytes]
    """The snapshot, unpatched."""
    python: Python

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.files, self.request.baseline.report)

    @cached_property
    def changes(self) -> list[Change]:
        return [self._change(state) for state in self.request.changes.after]

    @cached_property
    def evidence(self) -> list[FileState]:
        """What is run. New tests are left out: they prove nothing, and could alter the other tests."""
        new_tests = {change.path for change in self.changes if change.is_new_test}
        return [state for state in self.request.changes.after if state.path not in new_tests]

    @cached_property
    def revisions(self) -> list[Revision]:
        return [
            self._revision(change)
            for change in self.changes
            if not change.is_link
            and (change.path.endswith(".py") or PYTHON_SHEBANG.match(change.after or b""))
        ]

    @cached_property
    def sources(self) -> list[Revision]:
        return [revision for revision in self.revisions if not revision.change.is_new_test]

    @cached_property
    def targets(self) -> list[TestResult]:
        wanted = set(self.request.baseline.acceptance.targets)
        return [test for test in self.request.baseline.report.tests if test.id in wanted]

    def _change(self, state: FileState) -> Change:
        before = self.files.get(state.path)
        return Change(
            state.path,
            before,
            None if state.absent else state.content,
            is_link=not state.absent and state.mode == FileMode.FILE_MODE_SYMLINK,
            is_new_test=before is None and self.layout.is_test(state.path, state.content),
        )

    def _revision(self, change: Change) -> Revision:
        old, new = self.python.parse(change.before or b""), self.python.parse(change.after or b"")
        nothing = ast.Module([], [])
        return Revision(
            change,
            nothing if isinstance(old, str) else old,
            nothing if isinstance(new, str) else new,
            error=new if isinstance(new, str) else "",
        )
