"""Starts and stops a home's node, from the client's side. It does not import Ray."""

import errno
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Thread

import psutil
from filelock import FileLock

from genesis_cluster.base.home import Home
from genesis_cluster.base.integrity import Manifest
from genesis_cluster.base.storage.database import Database, finish_erasing
from genesis_cluster.config import NodeSettings, Settings
from genesis_cluster.errors import EnvironmentFault, from_os_error
from genesis_cluster.faculties.improvement.versions import Versions
from genesis_cluster.node.health import FAILED_START, prepare, start_healthiest
from genesis_cluster.node.placement import (
    check_placement,
    chosen_token,
    forget_placement,
    named_token,
    placed,
    placement_of,
    remember_placement,
    would_move,
)
from genesis_cluster.node.record import (
    NodeRecord,
    hold_home,
    is_held,
    read_record,
    rotate_log,
    this_build,
    token_of,
)
from genesis_cluster.node.runtime import (
    RUNTIME_PARENT,
    cluster_environment,
    make_runtime,
    node_environment,
    remove_runtime,
)
from genesis_cluster.stored.version_pb2 import Version

START_SECONDS = 180
# Ray gives up on its own processes after 20 to 30 s, and has no setting for that. A start that fails sooner
# has another cause than a busy machine.
SLOW_START_SECONDS = 20
START_ATTEMPTS = 3
STOP_SECONDS = 20
MIN_FREE_BYTES = 1 << 20


def running_node(home: Home) -> NodeRecord | None:
    record = read_record(home)
    return record if record and record.address and is_held(home) else None


def ensure_node(home: Home, settings: Settings, notify: Callable[[str], None]) -> NodeRecord:
    """The home's node, started if there is none and replaced if it is of another build.

    A client with a named token takes a running node as it is.
    """
    home.create()
    with FileLock(home.path / "start.lock"):
        # A client that was interrupted may have left a node that is still starting.
        _wait_until(lambda: running_node(home) is not None or not is_held(home), START_SECONDS)
        record = running_node(home)
        if record and named_token(settings):
            return record
        settings = placed(home, settings)
        build = _build(None if settings.address else Versions(home).current())
        if record and record.build == build and not would_move(home, settings):
            return record
        _refuse_if_changed()
        fixed = settings.for_node()
        check_placement(home, fixed, placement_of(home) if record else NodeSettings())
        notify("replacing a node of another build, address or token" if record else "starting a node")
        _stop(home)
        token_of(home, chosen_token(settings))
        record = _launch(home, fixed, notify)
        remember_placement(home, fixed)
        return record


def reload_node(home: Home, change_version: Callable[[], None]) -> None:
    """Replace the node, if one runs, with one like it on the version that is then in use."""
    with FileLock(home.path / "start.lock"):
        _refuse_if_changed()
        change_version()
        if record := running_node(home):
            _stop(home)
            fixed = NodeSettings.model_validate_json(record.settings)
            _launch(home, fixed, lambda message: None, stays=(read_record(home) or record).stays)


def replace_node(home: Home, pid: int, *, stays: bool) -> None:
    """Kill this node, if it still runs, and start one like it. Goals go on, as after a crash."""
    with FileLock(home.path / "start.lock"):
        if not (record := running_node(home)) or record.pid != pid:
            return
        for process in _processes_of(record):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        _stop(home)
        _refuse_if_changed()
        _launch(home, NodeSettings.model_validate_json(record.settings), lambda message: None, stays)


def stop_node(home: Home) -> bool:
    """Says whether a node was running."""
    forget_placement(home)
    if read_record(home) is None and not is_held(home):
        finish_erasing(home.path)
        return False
    with FileLock(home.path / "start.lock"):
        _wait_until(lambda: read_record(home) is not None or not is_held(home), STOP_SECONDS)
        return _stop(home)


def _refuse_if_changed() -> None:
    if objection := Manifest().objection():
        raise EnvironmentFault("not_intact", objection)


def _build(version: Version | None) -> str:
    return f"{this_build()}+{version.id}" if version else this_build()


def _launch(
    home: Home, fixed: NodeSettings, notify: Callable[[str], None], stays: bool = False
) -> NodeRecord:
    for folder in (home.path, RUNTIME_PARENT):
        if shutil.disk_usage(folder).free < MIN_FREE_BYTES:
            raise from_os_error(OSError(errno.ENOSPC, "full", folder))
    # The faculties' stores are left to them, so that a damaged one stops no goal.
    for store in (home.goals, home.hidden_tests):
        Database(store).close()  # A store that cannot be used is explained here, not in an actor's log.
    rotate_log(home)
    if fixed.vllm and not fixed.address:
        fixed.vllm = os.path.abspath(os.path.expanduser(fixed.vllm))
    if not fixed.address:
        return start_healthiest(
            home, lambda version: _again_if_slow(lambda: _start(home, fixed, version, stays), notify), notify
        )
    if version := Versions(home).current():
        notify(f"version {version.id} is not used on a cluster, so Genesis runs as it was installed")
    return _again_if_slow(lambda: _start(home, fixed, None, stays), notify)


def _again_if_slow(start: Callable[[], NodeRecord], notify: Callable[[str], None]) -> NodeRecord:
    for _ in range(START_ATTEMPTS - 1):
        began = time.monotonic()
        try:
            return start()
        except EnvironmentFault as fault:
            seconds = time.monotonic() - began
            if fault.code != FAILED_START or seconds < SLOW_START_SECONDS:
                raise
            notify(f"the node did not start in {seconds:.0f} s, as happens on a busy machine; trying again")
    return start()


def _start(home: Home, fixed: NodeSettings, version: Version | None, stays: bool) -> NodeRecord:
    runtime = make_runtime()
    environment = cluster_environment() if fixed.address else node_environment(runtime)
    environment["GENESIS_HOME"] = str(home.path)  # For its errors to name.
    try:
        environment = prepare(version, runtime, environment) if version else environment
    except BaseException:
        remove_runtime(runtime)
        raise
    arguments = [home.path, runtime, _build(version), fixed.model_dump_json(), stays]
    with hold_home(home) as lock, home.log.open("ab") as log:
        node = subprocess.Popen(
            [sys.executable, "-m", "genesis_cluster.node.main", *map(str, arguments)],
            cwd=runtime,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    # A long-lived client would otherwise keep the node as a zombie once it ends.
    Thread(target=node.wait, daemon=True).start()
    _wait_until(lambda: node.returncode is not None or running_node(home) is not None, START_SECONDS)
    if record := running_node(home):
        return record
    node.kill()
    node.wait()
    _kill_orphans(NodeRecord(node.pid, "", str(runtime)))
    remove_runtime(runtime)
    last_line = home.log.read_text(errors="replace").strip().rpartition("\n")[2]
    raise EnvironmentFault(FAILED_START, f"the node did not start: {last_line:.300}\nSee {home.log}.")


def _stop(home: Home) -> bool:
    record = read_record(home)
    if held := is_held(home):
        processes = _processes_of(record) if record else []
        for process in processes[:1]:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        _wait_until(lambda: not is_held(home), STOP_SECONDS if processes else 2)
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if not _wait_until(lambda: not is_held(home) and not any(map(_alive, processes)), 5):
            raise EnvironmentFault(
                "node_elsewhere",
                f"a node that cannot be reached from here holds {home.path}\n"
                "Run `genesis down` where it was started, or set GENESIS_HOME to another folder.",
            )
    if record:
        _kill_orphans(record)
        remove_runtime(Path(record.runtime))
    finish_erasing(home.path)
    return held


def _processes_of(record: NodeRecord) -> list[psutil.Process]:
    """The node, then its descendants."""
    with suppress(psutil.NoSuchProcess):
        node = psutil.Process(record.pid)
        if record.runtime in node.cmdline():
            return [node, *node.children(recursive=True)]
    return []


def _kill_orphans(record: NodeRecord) -> None:
    """Ray's agents outlive a killed node by a minute. They are in its session, and work in its folder."""

    def none_left() -> bool:
        """One that is still starting may have made another since the last look."""
        found = False
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getsid(process.pid) == record.pid and process.cwd().startswith(record.runtime):
                    process.kill()
                    found = True
        return not found

    _wait_until(none_left, STOP_SECONDS)


def _alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return met
