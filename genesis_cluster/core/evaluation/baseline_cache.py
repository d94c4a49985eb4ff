"""Runs of unchanged snapshots, kept so that the next verdict on the same base need not repeat them."""

from pathlib import Path
from typing import Protocol

from genesis_cluster.base.secrets.privacy import redact_fields
from genesis_cluster.core.evaluation.message_files import MessageFiles
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.internal.testing_pb2 import TestReport
from genesis_cluster.v1.workspace_pb2 import Workspace

KEEP_SECONDS = 86400
MOST_KEPT = 64


class Baselines(Protocol):
    def get(self, workspace: Workspace) -> TestReport | None: ...

    def put(self, workspace: Workspace, report: TestReport) -> None: ...


class BaselineCache:
    """A result that has gone stale cannot decide a verdict, since tests that differ are run again."""

    def __init__(self, folder: Path) -> None:
        self._files = MessageFiles(TestReport, folder, KEEP_SECONDS, MOST_KEPT)

    def get(self, workspace: Workspace) -> TestReport | None:
        return self._files.get(key_of(workspace))

    def put(self, workspace: Workspace, report: TestReport) -> None:
        self._files.put(key_of(workspace), redacted(report))


def key_of(workspace: Workspace, machine_kind: str = "") -> str:
    seen = Workspace.FromString(workspace.SerializeToString())
    # These explain failures afterwards, and differ from one shell to the next.
    seen.environment.ClearField("withheld_paths")
    seen.environment.ClearField("withheld_variables")
    return digest(seen.SerializeToString(deterministic=True) + machine_kind.encode())


def redacted(report: TestReport) -> TestReport:
    kept = TestReport.FromString(report.SerializeToString())
    redact_fields(kept, {"message", "output"})
    return kept
