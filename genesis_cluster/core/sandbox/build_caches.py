"""Keeps what compilers made of a project's dependencies, for the boxes of later runs.

Only a prebuild writes one, and that runs no change, no test and none of the project's own code. Every other
box gets a throwaway layer over it. The user's own caches are never written.
"""

import fcntl
import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from genesis_cluster.base.folder_locks import locked
from genesis_cluster.core.languages.port import Prebuild
from genesis_cluster.core.sandbox.isolation.box import scratch_faults
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.core.workspace.trees import boot_id

MOST_UNUSED = 12
MOST_UNUSED_OF_A_PROJECT = 2

Build = Callable[[Prebuild, Path | None, Path], None]
"""Runs a prebuild, from an earlier cache if there is one, and puts its output at the path if it is fit."""


class BuildCaches:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def use(
        self, project: str, toolchain: str, prebuild: Prebuild, build: Build, held: ExitStack
    ) -> Path | None:
        """The cache for a prebuild, which is made if need be. It stays until `held` closes."""
        # A cache is not synced, so one from an earlier boot may have lost any part.
        family = f"{digest(project.encode())[:16]}-{digest(toolchain.encode() + boot_id())[:16]}"
        entry = self._folder / f"{family}-{digest(prebuild.key.encode())[:16]}"
        with scratch_faults(self._folder):
            with locked(self._folder, fcntl.LOCK_EX):
                held.enter_context(locked(entry, fcntl.LOCK_SH))
                os.utime(entry)
                self._evict()
            with locked(entry / "building", fcntl.LOCK_EX), ExitStack() as earlier:
                if not (entry / "files").exists():
                    start = self._newest(family, earlier) if prebuild.incremental else None
                    if prebuild.seed and not start:
                        start = self.use(prebuild.seed.key, toolchain, prebuild.seed, build, earlier)
                    build(prebuild, start, entry / "files")
        return entry / "files" if (entry / "files").exists() else None

    def _newest(self, family: str, held: ExitStack) -> Path | None:
        with locked(self._folder, fcntl.LOCK_EX):
            found = max(self._folder.glob(f"{family}-*/files"), key=os.path.getmtime, default=None)
            if found:
                held.enter_context(locked(found.parent, fcntl.LOCK_SH))
            return found

    def _evict(self) -> None:
        unused: list[str] = []
        for entry in sorted(self._folder.iterdir(), key=os.path.getmtime, reverse=True):
            with suppress(BlockingIOError), locked(entry, fcntl.LOCK_EX | fcntl.LOCK_NB):
                family = entry.name.partition("-")[0]
                if len(unused) < MOST_UNUSED and unused.count(family) < MOST_UNUSED_OF_A_PROJECT:
                    unused.append(family)
                    continue
                # Renamed first, so that a crash cannot leave half a cache that looks whole.
                with suppress(FileNotFoundError):
                    (entry / "files").rename(entry / "evicted")
                shutil.rmtree(entry, ignore_errors=True)
