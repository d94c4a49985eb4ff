"""Makes a kit into an environment on this machine: a small virtualenv, and links from the repository."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from filelock import FileLock

from genesis_cluster.core.ports import Box, Sandbox
from genesis_cluster.core.workspace.interpreter import Interpreter
from genesis_cluster.core.workspace.paths import check_path
from genesis_cluster.core.workspace.project_secrets import secret_files_in_kit
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.v1.workspace_pb2 import FileMode, FileState, Workspace

# The last is where Go's own instructions install it.
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/go/bin"
COMPILE_SECONDS = 120


@dataclass(frozen=True)
class BundledSandbox:
    """A sandbox whose boxes all have these links."""

    sandbox: Sandbox
    links: Sequence[FileState]

    @property
    def name(self) -> str:
        return self.sandbox.name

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
    ) -> AbstractContextManager[Box]:
        links = [link for link in self.links if not os.path.lexists(tree / link.path)]
        return self.sandbox.open(
            tree, workspace, [*links, *changes], cancel, readable=readable, caches=caches, worktree=worktree
        )


def unpack(workspace: Workspace, kit: Tree, sandbox: Sandbox) -> tuple[Workspace, Sandbox]:
    local = Workspace.FromString(workspace.SerializeToString())
    environment, told = local.environment, workspace.environment.kit
    links = {path: kit.path / "root" / path for path in told.outputs}
    environment.mounts.append(str(kit.path))
    # A secret file that is mounted by name has its values taken out of the tests' output.
    listing = environment.concealed if told.without_secrets else environment.mounts
    listing.extend(filter(str.isprintable, map(str, secret_files_in_kit(kit))))
    environment.variables["PATH"] = SYSTEM_PATH
    if (added := kit.path / "path").is_dir():
        environment.variables["PYTHONPATH"] = f"{environment.variables['PYTHONPATH']}:{added}"
    if environment.interpreter:
        python = _virtualenv(kit, told.python) / "bin/python" if told.python else Path(sys.executable)
        prefix = python.parents[1]
        links |= dict.fromkeys(told.virtualenvs, prefix)
        environment.interpreter = str(python)
        environment.mounts.extend(map(str, (prefix, python.resolve().parents[1])))
        environment.variables["PATH"] = f"{python.parent}:{SYSTEM_PATH}"
        environment.variables["GENESIS_PYTHON"] = str(python)
    for path in links:
        check_path(path)
    states = [
        FileState(path=path, content=bytes(to), mode=FileMode.FILE_MODE_SYMLINK) for path, to in links.items()
    ]
    return local, BundledSandbox(sandbox, states)


def _virtualenv(kit: Tree, version: str) -> Path:
    """It lies beside the kit's files, and is evicted with them. Nothing in the kit is run to make it."""
    base = _interpreter(version)
    folder = kit.path.with_name(f"python{version}")
    with FileLock(f"{folder}.lock"):
        if not (folder / "pyvenv.cfg").exists():
            shutil.rmtree(folder, ignore_errors=True)
            for part in ("bin", f"lib/python{version}"):
                (folder / part).mkdir(parents=True)
            (folder / f"lib/python{version}/site-packages").symlink_to(kit.path / "site")
            for name in ("python", "python3", f"python{version}"):
                (folder / "bin" / name).symlink_to(base)
            (folder / "bin/activate").touch()
            for path in (path for path in kit.files if path.startswith("bin/") and path.count("/") == 1):
                if not os.path.lexists(folder / path):
                    (folder / path).write_bytes(
                        b"#!/usr/bin/env python\n" + kit.files[path].partition(b"\n")[2]
                    )
                    (folder / path).chmod(0o755)
            # Boxes cannot write bytecode, and without it every run would compile pytest again.
            with suppress(subprocess.TimeoutExpired):
                command = [str(base), "-I", "-S", "-m", "compileall", "-qq", str(kit.path / "site")]
                subprocess.run(command, capture_output=True, timeout=COMPILE_SECONDS)
            (folder / "pyvenv.cfg").write_text(
                f"home = {base.parent}\ninclude-system-site-packages = false\n"
            )
    return folder


def _interpreter(version: str) -> Path:
    if version == "{}.{}".format(*sys.version_info):
        return Path(sys.executable).resolve()
    if version.replace(".", "").isdecimal() and (found := shutil.which(f"python{version}")):
        return Interpreter.inspect(Path(found), Path("/")).executable.resolve()
    raise EnvironmentFault(
        "tests_cannot_start",
        f"the project uses Python {version[:20]}, which {os.uname().nodename} lacks\n"
        "Put it on every machine's PATH.",
    )
