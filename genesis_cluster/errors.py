"""Errors that say whose fault they are.

Each has a `code` that programs may match on, and a `message` that names the cause and the next step.
"""

import errno
from typing import ClassVar

from genesis_cluster.v1.goal_pb2 import Fault, FaultKind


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
    where = f" at {error.filename}" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return EnvironmentFault("disk_full", f"the disk is full{where}\nFree some space and try again.")
    return EnvironmentFault(
        "system_error",
        f"{error.strerror or error}{where}\nFix that and try again; `genesis doctor` may help.",
    )


def from_bug(error: Exception) -> DeterministicFault:
    return DeterministicFault(
        "internal_error", f"Genesis hit a bug: {error!r:.300}\nnode.log in GENESIS_HOME has the details."
    )
