"""Describes this machine, so that tests are compared only between machines that are alike."""

import os
import platform
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from genesis_cluster.base.integrity import ROOT, fingerprints, manifest_of
from genesis_cluster.core.sandbox.isolation.backends import diagnose
from genesis_cluster.core.sandbox.unpacking import SYSTEM_PATH
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.internal.evaluation_pb2 import Machine
from genesis_cluster.v1.workspace_pb2 import Isolation

# A kit brings no program, so tests find the machine's own.
PROGRAMS = ("sh", "make", "cc", "git", "node", "go", "cargo", "rustc", "java", "mvn", "gradle")
PYTHONS = tuple(f"python3.{minor}" for minor in range(8, 20))


def describe_machine() -> Machine:
    sandboxes = [name for name, problem in diagnose().items() if problem is None]
    facts = (
        platform.machine(),
        _system(),
        platform.libc_ver(),
        platform.release().split(".")[:2],
        sandboxes,
        # Root may read and write what a test expects to be refused.
        os.geteuid() == 0,
        sys.version,
        _packages(),
        [_size(shutil.which(name, path=SYSTEM_PATH)) for name in PROGRAMS],
        [_size(shutil.which(name)) for name in PYTHONS],
    )
    return Machine(
        kind=f"{platform.machine()}-{digest(ascii(facts).encode())[:12]}",
        sandboxes=[Isolation.Value(f"ISOLATION_{name.upper()}") for name in sandboxes],
        code=digest(os.fsencode(manifest_of(fingerprints(ROOT)))),
    )


def _system() -> list[str | None]:
    with suppress(OSError):
        return [platform.freedesktop_os_release().get(name) for name in ("ID", "VERSION_ID")]
    return []


def _packages() -> list[str]:
    """Names and versions in Genesis's own environment, which a project without a virtualenv runs in."""
    return sorted({each.name for folder in sys.path for each in Path(folder).glob("*.dist-info")})


def _size(program: str | None) -> int:
    """It tells versions apart without starting them."""
    return os.stat(program).st_size if program else 0
