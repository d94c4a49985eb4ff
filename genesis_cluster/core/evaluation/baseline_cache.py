"""Runs of unchanged snapshots, kept so that the next verdict on the same base need not repeat them."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from google.protobuf.message import DecodeError

from genesis_cluster.base.secrets.privacy import redact_fields
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.internal.testing_pb2 import TestReport
from genesis_cluster.v1.workspace_pb2 import Workspace

KEEP_SECONDS = 86400
MOST_KEPT = 64


class BaselineCache:
    """A result that has gone stale cannot decide a verdict, since tests that differ are run again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, workspace: Workspace) -> TestReport | None:
        path = self._path(workspace)
        with suppress(OSError, DecodeError):
            if time.time() - path.stat().st_mtime < KEEP_SECONDS:
                return TestReport.FromString(path.read_bytes())
        return None

    def put(self, workspace: Workspace, report: TestReport) -> None:
        kept = TestReport.FromString(report.SerializeToString())
        redact_fields(kept, {"message", "output"})
        # It only saves time.
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as draft:
                draft.write(kept.SerializeToString())
                draft.flush()
                os.fsync(draft.fileno())
            os.replace(draft.name, self._path(workspace))
            for old in sorted(self._folder.iterdir(), key=lambda path: -path.stat().st_mtime)[MOST_KEPT:]:
                old.unlink()

    def _path(self, workspace: Workspace) -> Path:
        seen = Workspace.FromString(workspace.SerializeToString())
        # These explain failures afterwards, and differ from one shell to the next.
        seen.environment.ClearField("withheld_paths")
        seen.environment.ClearField("withheld_variables")
        return self._folder / digest(seen.SerializeToString(deterministic=True))
