"""Errors that say whose fault they are.

Each has a `code` that programs may match on, and a `message` that names the cause and the next step.
"""

import errno
import os
from typing import ClassVar

from genesis_cluster.v1.goal_pb2 import Fault, FaultKind

PERMISSION_DENIED = "permission_denied"
"""The code of an `InputError`: the token is good, and may not do this."""
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class GenesisError(Exception):
    kind: ClassVar[FaultKind.ValueType] = FaultKind.FAULT_KIND_UNSPECIFIED
    exit_code: ClassVar[int] = 3

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message

    def to_fault(self) -> Fault:
        return Fault(kind=self.kind, code=self.code, message=self.message)


class InputError(GenesisError):
    """The user's request, file or setting is wrong."""

    kind = FaultKind.FAULT_KIND_INPUT
    exit_code = 2


class EnvironmentFault(GenesisError):
    """The machine or a service is at fault: no sandbox, a full disk, tests that cannot start."""

    kind = FaultKind.FAULT_KIND_ENVIRONMENTAL


class TransientFault(GenesisError):
    """The same call may work a little later."""

    kind = FaultKind.FAULT_KIND_TRANSIENT


class DeterministicFault(GenesisError):
    """The same call would fail in the same way."""

    kind = FaultKind.FAULT_KIND_DETERMINISTIC


class CapabilityFault(GenesisError):
    """The model is not up to the work, as when the shortest useful prompt exceeds its context."""

    kind = FaultKind.FAULT_KIND_CAPABILITY


class Conflict(GenesisError):
    """The working tree is no longer what a patch was made for."""

    exit_code = 1


class Interrupted(Exception):
    """Work stopped because its `cancel` event was set."""


def from_fault(fault: Fault) -> GenesisError:
    classes = {cls.kind: cls for cls in GenesisError.__subclasses__() if cls.kind}
    return classes.get(fault.kind, GenesisError)(fault.code, fault.message)


def from_os_error(error: OSError) -> EnvironmentFault:
    if full := _disk_full(error):
        return full
    where = f" at {error.filename}" if error.filename else ""
    return EnvironmentFault(
        "system_error",
        f"{error.strerror or error}{where}\nFix that and try again; `genesis doctor` may help.",
    )


def _disk_full(error: OSError) -> EnvironmentFault | None:
    # A copy or a move names its source first, and it is the other end that has no room.
    code, path = error.errno, error.filename2 or error.filename
    match error.args:
        # `shutil.copytree` lists its failures, each with its cause as text.
        case ([(_, target, str(cause)), *_],) if cause.startswith(tuple(f"[Errno {n}]" for n in _NO_ROOM)):
            code, path = errno.ENOSPC, target
    if code not in _NO_ROOM:
        return None
    if path:
        return EnvironmentFault("disk_full", f"the disk is full at {path}\nFree some space and try again.")
    home = os.environ.get("GENESIS_HOME") or "GENESIS_HOME"
    return EnvironmentFault(
        "disk_full", f"the disk is full\nFree some space, first on the disk that holds {home}, and try again."
    )


def from_import_error(error: Exception) -> EnvironmentFault | None:
    """None unless another package is missing, as most are from an installation for `verify` alone."""
    package = (error.name or "").partition(".")[0] if isinstance(error, ModuleNotFoundError) else ""
    if package in ("", "genesis_cluster"):
        return None
    return EnvironmentFault(
        "missing_package",
        f"this needs the Python package {package!r}, which is not installed\n"
        "Install all of Genesis: run `pip install .` in its source folder.",
    )


def from_bug(error: Exception) -> DeterministicFault:
    return DeterministicFault(
        "internal_error", f"Genesis hit a bug: {error!r:.300}\nnode.log in GENESIS_HOME has the details."
    )
