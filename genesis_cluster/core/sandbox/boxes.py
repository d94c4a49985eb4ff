"""Opens boxes for one snapshot, with the build caches of the languages that its test command may run."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from threading import Event

from genesis_cluster.core.languages.port import Language, Prebuild, is_inside
from genesis_cluster.core.languages.registry import expanded, languages_in
from genesis_cluster.core.languages.reports import Reporter
from genesis_cluster.core.ports import Box, Sandbox
from genesis_cluster.core.sandbox.build_caches import BuildCaches
from genesis_cluster.core.sandbox.isolation.scratch import copy_folder
from genesis_cluster.core.sandbox.reporters import Reporters
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.v1.workspace_pb2 import FileState, Workspace

PREBUILD_DISK_SHARE = 8
"""A prebuild may write so many times what a run of the tests may."""
COMMAND_NOT_FOUND = 127
PYTHON_RUNNER = re.compile(r"\b(pytest|unittest|manage\.py)\b")


@dataclass(frozen=True)
class Boxes:
    sandbox: Sandbox
    tree: Tree
    workspace: Workspace
    cancel: Event
    caches: BuildCaches | None
    _prebuilds: dict[Language, Prebuild | None] = field(default_factory=dict, init=False)

    @cached_property
    def command(self) -> str:
        """The test command, and the project's scripts that it runs."""
        return expanded(self.workspace.environment.test_command, self.tree.files)

    def languages(self, changes: Sequence[FileState]) -> dict[Language, Reporter]:
        """Where the command names no runner, as `make test` does not, it may start that of any language."""
        present = languages_in([*self.tree.files, *(change.path for change in changes)])
        able = {language: language.reporter for language in present if language.reporter}
        named = {
            language: reporter for language, reporter in able.items() if reporter.starts.search(self.command)
        }
        return named if named or PYTHON_RUNNER.search(self.command) else able

    def prebuild(self, changes: Sequence[FileState]) -> None:
        """`open` would do this too, but within a run's time."""
        with ExitStack() as held:
            for language in self.languages(changes):
                self._cache(language, changes, held)

    @contextmanager
    def open(
        self, changes: Sequence[FileState], *, worktree: bool = False
    ) -> Iterator[tuple[Box, Reporters]]:
        languages = self.languages(changes)
        with ExitStack() as held:
            found = {
                reporter.name: self._cache(language, changes, held)
                for language, reporter in languages.items()
            }
            caches = {name: cache for name, cache in found.items() if cache}
            box = held.enter_context(
                self.sandbox.open(
                    self.tree.path, self.workspace, changes, self.cancel, caches=caches, worktree=worktree
                )
            )
            files = self.tree.with_states(changes)
            yield box, Reporters(box, languages, caches, files, self.workspace.environment, held)

    def _cache(self, language: Language, changes: Sequence[FileState], held: ExitStack) -> Path | None:
        environment = self.workspace.environment
        if self.caches and language not in self._prebuilds:
            self._prebuilds[language] = language.prebuild(self.tree, self.command, environment.variables)
        if not (self.caches and (prebuild := self._prebuilds[language])):
            return None
        if any(is_inside(change.path, folder) for change in changes for folder in prebuild.assumed):
            return None
        project = f"{language.name} {environment.root}"
        return self.caches.use(
            project, environment.fingerprint, prebuild, partial(self._build, language), held
        )

    def _build(self, language: Language, prebuild: Prebuild, start: Path | None, output: Path) -> None:
        assert language.reporter
        name, workspace = language.reporter.name, self._for_a_prebuild()
        with ExitStack() as held:
            empty = Path(held.enter_context(tempfile.TemporaryDirectory(dir=output.parent)))
            # An overlay would keep only what is new, so the box gets an empty cache, which is then filled.
            box = held.enter_context(
                self.sandbox.open(
                    self.tree.path,
                    workspace,
                    prebuild.replacing,
                    self.cancel,
                    readable=prebuild.readable,
                    caches={name: empty},
                )
            )
            if start:
                copy_folder(start, box.cache(name), link=True)
            reporters = Reporters(box, {language: language.reporter}, [name], {}, workspace.environment, held)
            ended = box.run(prebuild.command, reporters.variables, workspace.limits.run_seconds)
            # Without the compiler there is no output, and an empty cache would outlast its installation.
            is_partial = prebuild.incremental and ended.code != COMMAND_NOT_FOUND
            if not ended.exceeded and (is_partial or not ended.code):
                box.cache(name).rename(output)

    def _for_a_prebuild(self) -> Workspace:
        """With nothing that could start one of the repository's programs."""
        workspace = Workspace.FromString(self.workspace.SerializeToString())
        environment = workspace.environment
        for name in ("setup_command", "services", "git"):
            environment.ClearField(name)
        folders = environment.variables.get("PATH", os.defpath).split(os.pathsep)
        outside = (
            each
            for each in folders
            if os.path.isabs(each) and not Path(each).is_relative_to(environment.root)
        )
        environment.variables["PATH"] = os.pathsep.join(outside)
        workspace.limits.disk_bytes *= PREBUILD_DISK_SHARE
        return workspace
