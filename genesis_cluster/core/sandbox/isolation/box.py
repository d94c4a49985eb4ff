"""What both back ends share: a box's life, its variables and the files that its commands wrote."""

import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import Protocol

from genesis_cluster.base.folder_locks import locked
from genesis_cluster.config import MEGABYTE
from genesis_cluster.core.ports import Box, Exit, Process, Watch
from genesis_cluster.core.sandbox.isolation.git.contents import pack_snapshot
from genesis_cluster.core.sandbox.isolation.git.repository import write_repository
from genesis_cluster.core.sandbox.isolation.limits import limited_shell, with_defaults
from genesis_cluster.core.sandbox.isolation.process import Child, WatchedProcess
from genesis_cluster.core.sandbox.isolation.scratch import Entry, Folders, remove, walk
from genesis_cluster.core.sandbox.isolation.services import Services
from genesis_cluster.core.sandbox.isolation.view import View, plan_view
from genesis_cluster.core.sandbox.isolation.watching import BoxWatch
from genesis_cluster.core.workspace.paths import check_path
from genesis_cluster.errors import EnvironmentFault, InputError, Interrupted
from genesis_cluster.v1.workspace_pb2 import Environment, FileState, Workspace

MAX_WRITTEN_BYTES = 64 * MEGABYTE
_MAX_ARGUMENT_BYTES = 128 * 1024 - 2
# git gives up on a system configuration that it can see but not read, as under Landlock.
_DEFAULT_VARIABLES = {"PATH": "/usr/local/bin:/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1"}


class Confinement(Protocol):
    """A back end's part of one box."""

    root: str
    tmp: str

    def relocate(self, text: str, *, shell: bool = False) -> str:
        """Point mentions of the repository's own path at `root`."""

    def launch(self, arguments: Sequence[str], variables: Mapping[str, str], *, shed_root: bool) -> Child:
        """With `shed_root`, root's commands see themselves as another user, if the back end can do that."""

    def end(self, warden: Child) -> None:
        """Return once the command and all its descendants are gone."""


BuildConfinement = Callable[[Folders, View, Path, Sequence[FileState]], Confinement]


@dataclass(frozen=True)
class IsolatedSandbox:
    name: str
    build_confinement: BuildConfinement
    scratch: Path

    @contextmanager
    def open(
        self,
        tree: Path,
        workspace: Workspace,
        changes: Sequence[FileState],
        cancel: Event,
        *,
        readable: Sequence[Path] = (),
        caches: Mapping[str, Path] | None = None,
        worktree: bool = False,
    ) -> Iterator[Box]:
        environment = workspace.environment
        _check(environment)
        for change in changes:
            check_path(change.path)
        tree, scratch = tree.resolve(strict=True), self.scratch.resolve()
        with ExitStack() as cleanup:
            with scratch_faults(scratch):
                cleanup.enter_context(locked(scratch, fcntl.LOCK_SH))
                base = Path(tempfile.mkdtemp(prefix="", dir=scratch))
                cleanup.callback(remove, base)
                wants_git = environment.HasField("git") and shutil.which("git")
                packed = pack_snapshot(tree, base) if wants_git else None
                view = plan_view(
                    environment, tree, scratch, [*readable, packed.objects] if packed else readable
                )
                view = replace(view, caches=caches or {}, whole_copy=worktree)
                folders = Folders.create(base, view.root.name)
                changes = [*_stale_bytecode(tree, changes), *changes]
                confinement = self.build_confinement(folders, view, tree, changes)
                if packed:
                    write_repository(folders, packed, changes, environment.git.tag, view, commit=not worktree)
            box = IsolatedBox(confinement, folders, view, tree, workspace, cancel, cleanup)
            box.set_up()
            yield box


class IsolatedBox:
    def __init__(
        self,
        confinement: Confinement,
        folders: Folders,
        view: View,
        tree: Path,
        workspace: Workspace,
        cancel: Event,
        cleanup: ExitStack,
    ) -> None:
        self.root = confinement.root
        self.exchange = folders.exchange
        self._confinement = confinement
        self._folders = folders
        self._view = view
        self._environment = workspace.environment
        self._limits = with_defaults(workspace.limits)
        self._cancel = cancel
        self._cleanup = cleanup
        relocate = partial(confinement.relocate, shell=True)
        self._services = Services(self._environment.services, relocate, folders, tree)
        laid_out = list(self._entries())
        self._stamps = {entry.path: entry.stamp for entry in laid_out}
        self._disk_bytes = sum(entry.disk_bytes for entry in laid_out) + self._limits.disk_bytes

    def set_up(self) -> None:
        if not (command := self._environment.setup_command):
            return
        result = self.run(command, {}, self._limits.run_seconds)
        if result.code or result.exceeded:
            cause = (
                f"exceeded its {result.exceeded} limit" if result.exceeded else f"exited with {result.code}"
            )
            lines = [f"the set-up command {cause}: {command}", *result.output[-2000:].splitlines()[-20:]]
            advice = "It runs without network; correct the setup_command setting."
            raise EnvironmentFault("setup_failed", "\n".join([*lines, advice]))
        # The host is about to write there by name, and would follow a link.
        for left in self.exchange.iterdir():
            remove(left)

    def run(
        self, command: str, variables: Mapping[str, str], seconds: float, *, services: bool = False
    ) -> Exit:
        process = self.start(command, variables, services=services)
        if result := process.wait(seconds):
            return result
        result = process.stop()
        return replace(result, exceeded=result.exceeded or "time")

    def start(self, command: str, variables: Mapping[str, str], *, services: bool = False) -> Process:
        if self._cancel.is_set():
            raise Interrupted
        command, variables = self._confinement.relocate(command, shell=True), self._variables(variables)
        _check_passable(command, variables)
        with scratch_faults(self._folders.base.parent):
            if services and self._environment.services:
                return self._start_after_services(command, variables)
            return self._launch(limited_shell(command, self._limits), variables)[0]

    def cache(self, name: str) -> Path:
        return self._folders.layers / name

    def written(self, suffix: str) -> Iterator[tuple[str, bytes]]:
        left = MAX_WRITTEN_BYTES
        for folder, seen_as in ((self._folders.root, self.root), (self._folders.tmp, self._confinement.tmp)):
            for entry in walk(str(folder)):
                wanted = entry.path.endswith(suffix) and entry.stamp != self._stamps.get(entry.path)
                if wanted and (content := entry.read(left)) is not None:
                    left -= len(content)
                    yield seen_as + entry.path.removeprefix(str(folder)), content

    def watch(self, scratch: Sequence[FileState]) -> Watch:
        assert self._view.whole_copy
        with scratch_faults(self._folders.base.parent):
            return BoxWatch(self._folders, self._view, scratch)

    def _start_after_services(self, command: str, variables: Mapping[str, str]) -> Process:
        plain = self._variables({})
        later = {name: value for name, value in variables.items() if plain.get(name) != value}
        with self._services.starting() as startup:
            _check_passable(startup.prelude, {})
            process, warden = self._launch(
                limited_shell(command, self._limits, startup.prelude, later), plain
            )
            try:
                self._services.bring_up(startup, process, warden.pid)
            except BaseException:
                process.stop()
                raise
        process.restart_clock()
        return process

    def _launch(self, arguments: Sequence[str], variables: Mapping[str, str]) -> tuple[WatchedProcess, Child]:
        # PostgreSQL refuses to run as root. Every command of the box is the same user, as its files expect.
        warden = self._confinement.launch(arguments, variables, shed_root=bool(self._environment.services))
        process = WatchedProcess(warden, self._confinement.end, self._limits, self._over_disk, self._cancel)
        self._cleanup.callback(process.stop)
        return process, warden

    def _variables(self, given: Mapping[str, str]) -> dict[str, str]:
        inherited = self._environment.variables
        own = {
            "HOME": str(self._folders.home),
            "TMPDIR": self._confinement.tmp,
            # Two edits of equal size within one second would share a .pyc.
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        merged = {**_DEFAULT_VARIABLES, **inherited, **own, **given}
        imports = (os.path.normpath(os.path.join(self.root, path)) for path in self._environment.import_paths)
        if search := [*filter(None, (given.get("PYTHONPATH"), *imports, inherited.get("PYTHONPATH")))]:
            merged["PYTHONPATH"] = os.pathsep.join(search)
        return {name: self._confinement.relocate(value) for name, value in merged.items()}

    def _entries(self) -> Iterator[Entry]:
        for folder in self._folders.writable:
            yield from walk(str(folder))

    def _over_disk(self) -> bool:
        return sum(entry.disk_bytes for entry in self._entries()) > self._disk_bytes


@contextmanager
def scratch_faults(scratch: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            advice = "Free some space, or set GENESIS_HOME to a folder on another disk."
            raise EnvironmentFault("disk_full", f"the disk that holds {scratch} is full\n{advice}") from None
        advice = f"Check that {scratch} is a writable folder, then run `genesis doctor`."
        raise EnvironmentFault("sandbox_failed", f"cannot prepare a sandbox: {error}\n{advice}") from None


def _stale_bytecode(tree: Path, changes: Sequence[FileState]) -> Iterator[FileState]:
    """Deletions of committed bytecode that could stand in for a patched file."""
    for source in (Path(change.path) for change in changes if change.path.endswith(".py")):
        for cached in (tree / source.parent / "__pycache__").glob("*.pyc"):
            if cached.name.startswith(f"{source.stem}."):
                yield FileState(path=str(source.parent / "__pycache__" / cached.name), absent=True)


def _check(environment: Environment) -> None:
    if any("\0" in path for path in (environment.root, *environment.mounts, *environment.concealed)):
        raise InputError("bad_environment", "a path in the environment has a NUL character\nRemove it.")
    if not os.path.isabs(environment.root) or os.path.realpath(environment.root) == "/":
        raise InputError(
            "bad_environment",
            f"the repository's root cannot be {environment.root!r}\nGive its absolute path.",
        )


def _check_passable(command: str, variables: Mapping[str, str]) -> None:
    texts = {"the command": command}
    for name, value in variables.items():
        if not name or "=" in name:
            raise InputError("bad_environment", f"{name!r} cannot name a variable\nRename or remove it.")
        texts[f"the variable {name!r}"] = f"{name}={value}"
    for what, text in texts.items():
        if "\0" in text or len(os.fsencode(text)) > _MAX_ARGUMENT_BYTES:
            raise InputError(
                "bad_environment", f"{what} has a NUL character or is over 128 kB\nMove it into a file."
            )
