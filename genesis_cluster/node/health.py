"""Which version a node runs on: the newest that is signed, fits the installation and proves healthy."""

import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from genesis_cluster.base.home import Home
from genesis_cluster.core import VERSION_VARIABLE
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.faculties.improvement.startup_audit import record_withdrawal
from genesis_cluster.faculties.improvement.versions import Versions, base_digest, how_to_retry, lay_out
from genesis_cluster.stored.version_pb2 import Version

T = TypeVar("T")

SMOKE_SECONDS = 120
FAILED_START = "node_failed"


def start_healthiest(home: Home, start: Callable[[Version | None], T], notify: Callable[[str], None]) -> T:
    """`start` is tried with each installed version, newest first, and at last with none."""
    versions = Versions(home)

    def withdraw(version: Version, fate: Version.Fate.ValueType, what: str) -> None:
        versions.mark(version, fate, what)
        record_withdrawal(home, version.id, f"version {version.id} {what}")
        notify(f"version {version.id} {what}\n{how_to_retry(version)}")

    for file in versions.remove_unsigned():
        record_withdrawal(home, file.stem, told := f"a version with a false signature was moved to {file}")
        notify(told)
    for version in versions.installed():
        if version.base != base_digest():
            withdraw(version, Version.FATE_OUTDATED, "was set aside, because Genesis was upgraded or edited")

    failures: list[tuple[Version, str]] = []
    for version in versions.installed():
        try:
            started = start(version)
            break
        except EnvironmentFault as fault:
            if fault.code != FAILED_START:
                raise
            failures.append((version, fault.message.splitlines()[0]))
    else:
        started = start(None)
    # Only now is it known that the versions were at fault, and not the machine.
    for version, cause in failures:
        withdraw(version, Version.FATE_WITHDRAWN, f"was rolled back: {cause}")
    return started


def prepare(version: Version, runtime: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """The environment in which a node runs on this version. Raises if its proposers fail the smoke check.

    The code is laid out afresh from the signed file, so no copy that could have been edited is ever run.
    """
    environment = {**environment, VERSION_VARIABLE: str(lay_out(version, runtime / "version"))}
    try:
        smoke = subprocess.run(
            [sys.executable, "-m", "genesis_cluster.faculties.improvement.smoke"],
            cwd=runtime,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=SMOKE_SECONDS,
        )
        if not smoke.returncode:
            return environment
        cause = smoke.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it crashed"
    except subprocess.TimeoutExpired:
        cause = f"no answer in {SMOKE_SECONDS} s"
    raise EnvironmentFault(FAILED_START, f"its proposers failed the smoke check: {cause:.300}")
