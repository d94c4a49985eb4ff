"""Choosing a back end. Each is tried for real, since an installed one may still be forbidden."""

import fcntl
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from threading import Event

from genesis_cluster.base.folder_locks import locked
from genesis_cluster.core.ports import Sandbox
from genesis_cluster.core.sandbox.isolation import landlock
from genesis_cluster.core.sandbox.isolation.box import BuildConfinement, IsolatedSandbox, scratch_faults
from genesis_cluster.core.sandbox.isolation.bubblewrap import BubblewrapConfinement
from genesis_cluster.core.sandbox.isolation.scratch import remove
from genesis_cluster.core.sandbox.isolation.syscalls import MACHINES
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.v1.workspace_pb2 import Environment, Isolation, Workspace

_CONFINEMENT: dict[str, BuildConfinement] = {
    "bubblewrap": BubblewrapConfinement,
    "landlock": landlock.LandlockConfinement,
}
_OVERLAY: BuildConfinement = partial(BubblewrapConfinement, overlay=True)
_CHOICES = {
    Isolation.ISOLATION_AUTO: ["bubblewrap", "landlock"],
    Isolation.ISOLATION_BUBBLEWRAP: ["bubblewrap"],
    Isolation.ISOLATION_LANDLOCK: ["landlock"],
}
_REMEDIES = {
    "bubblewrap": "install bubblewrap and allow user namespaces",
    "landlock": "use Linux 5.13 or later with Landlock enabled",
}


def open_sandbox(isolation: Isolation.ValueType, scratch: Path) -> Sandbox:
    if isolation not in _CHOICES:
        raise InputError("bad_setting", f"there is no sandbox {isolation}\nUse auto, bubblewrap or landlock.")
    names = _CHOICES[isolation]
    for name in names:
        if name == "bubblewrap" and not _absence(name) and _overlay_works(scratch):
            return IsolatedSandbox(name, _OVERLAY, scratch)
        if not _problem(name):
            return IsolatedSandbox(name, _CONFINEMENT[name], scratch)
    causes = "; ".join(f"{name}: {_problem(name)}" for name in names)
    remedies = [_REMEDIES[name] for name in names] + (['set sandbox = "auto"'] if len(names) == 1 else [])
    raise EnvironmentFault(
        "no_sandbox", f"no sandbox works here ({causes})\nTo run tests, {', or '.join(remedies)}."
    )


def diagnose() -> dict[str, str | None]:
    """Why each back end is unusable, or None where it works."""
    return {name: _problem(name) for name in _CONFINEMENT}


def clear_scratch(scratch: Path) -> None:
    """Delete what earlier boxes left, unless one is open. Each holds a shared lock on the folder."""
    with suppress(OSError), locked(scratch, fcntl.LOCK_EX | fcntl.LOCK_NB):
        for leftover in scratch.iterdir():
            remove(leftover)


@cache
def _problem(name: str) -> str | None:
    return _absence(name) or _try(_CONFINEMENT[name], Path(tempfile.gettempdir()))


def _absence(name: str) -> str | None:
    system = os.uname()
    if system.sysname != "Linux" or system.machine not in MACHINES:
        return f"it needs Linux on {' or '.join(MACHINES)}"
    if name == "bubblewrap" and not shutil.which("bwrap"):
        return "bwrap is not installed"
    if name == "landlock":
        try:
            landlock.abi_version()
        except OSError as error:
            return f"the kernel does not offer it ({error.strerror})"
    return None


@cache
def _overlay_works(scratch: Path) -> bool:
    """This depends on bwrap's version, on the kernel and on the file system under `scratch`."""
    with scratch_faults(scratch), locked(scratch, fcntl.LOCK_SH):
        return _try(_OVERLAY, scratch) is None


def _try(confinement: BuildConfinement, parent: Path) -> str | None:
    with scratch_faults(parent):
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent) as folder:
            tree = Path(folder, "tree")
            (tree / "folder").mkdir(parents=True)
            (tree / "folder" / "file").touch()
            sandbox = IsolatedSandbox("probe", confinement, Path(folder, "scratch"))
            with sandbox.open(tree, Workspace(environment=Environment(root=str(tree))), [], Event()) as box:
                # On some file systems an overlay mounts, and fails only when a lower folder is replaced.
                result = box.run("chmod 600 folder/file && rm -r folder && mkdir folder", {}, 60)
    if result.code == 0:
        return None
    return result.output.strip().rpartition("\n")[2] or f"a trial command exited with {result.code}"
