"""Keeps what the run of an unchanged snapshot compiled, for the other runs on that snapshot.

The host never reads it. Only a run with no change and no hidden test may record, so nothing gets from one
change to another's verdict, and a snapshot's code reaches only runs that would execute it anyway.
"""

import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from genesis_cluster.config import MEGABYTE
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.v1.workspace_pb2 import Environment, Limits

MOST_BYTES = 32 * MEGABYTE
# It counts towards a box's limit on the disk.
DISK_SHARE = 64


@dataclass(frozen=True)
class CompiledCode:
    path: Path

    @classmethod
    def beside(cls, tree: Tree, environment: Environment) -> Self:
        """For a tree that `Trees` laid out, with which it is evicted."""
        facts = environment.fingerprint, environment.test_command, environment.setup_command
        return cls(tree.path.with_name(f"compiled-{digest(repr(facts).encode())[:16]}"))

    def read(self) -> bytes:
        with suppress(OSError):
            return self.path.read_bytes()
        return b""

    def keep(self, records: bytes) -> None:
        # It only saves time.
        with suppress(OSError):
            with tempfile.NamedTemporaryFile(dir=self.path.parent, delete=False) as draft:
                draft.write(records)
                draft.flush()
                os.fsync(draft.fileno())
            os.replace(draft.name, self.path)


def most_compiled(limits: Limits) -> int:
    return min(MOST_BYTES, limits.disk_bytes // DISK_SHARE)
