"""The node process: it starts Ray and the actors, serves gRPC, and exits when told to or idle."""

import logging
import os
import signal
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import NamedTuple

import psutil
import ray

from genesis_cluster.actors.team import Team
from genesis_cluster.errors import GenesisError
from genesis_cluster.home import Home
from genesis_cluster.node.record import NodeRecord, token_of, write_record
from genesis_cluster.node.runtime import remove_runtime
from genesis_cluster.rpc.guard import Guard
from genesis_cluster.rpc.server import THREADS, serve
from genesis_cluster.sandbox.isolation.backends import clear_scratch

log = logging.getLogger("genesis_cluster.node")

MAX_DEFAULT_WORKERS = 4
# Mapped lazily. Only batches of blobs and large reports pass through it.
OBJECT_STORE_BYTES = 512 << 20
TIDY_SECONDS = 600
RAY_CORE = {"raylet", "gcs_server"}


class Patience(NamedTuple):
    """How many idle seconds pass before the node does each."""

    exit: float
    dream: float


def main(home: Home, record: NodeRecord, workers: int, patience: Patience) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    write_record(home, record)
    clear_scratch(home.scratch)
    cores = len(os.sched_getaffinity(0))
    stopping, staying_up = Event(), Event()
    with ExitStack() as started:
        started.callback(remove_runtime, Path(record.runtime))
        started.callback(ray.shutdown)
        ray.init(
            address="local",
            namespace="genesis",
            num_cpus=1,
            num_gpus=0,
            include_dashboard=False,
            object_store_memory=OBJECT_STORE_BYTES,
            _temp_dir=record.runtime,
        )
        signal.signal(signal.SIGTERM, lambda *_: stopping.set())
        team = Team.start(home, workers or min(cores, MAX_DEFAULT_WORKERS), THREADS)
        guard = Guard(token_of(home))
        server, address = serve(team, guard, staying_up, stopping)
        # Sandboxes end before Ray does, so that goals stop at a checkpoint rather than with a fault.
        started.callback(team.planner.close)
        started.callback(lambda: server.stop(grace=2).wait())
        write_record(home, replace(record, address=address))
        log.info("serving on %s", address)
        _supervise(team, guard, patience, staying_up, stopping)
        write_record(home, record)
    log.info("stopped")


def _supervise(team: Team, guard: Guard, patience: Patience, staying_up: Event, stopping: Event) -> None:
    core = [child for child in psutil.Process().children() if child.name() in RAY_CORE]
    last_busy = last_tidy = time.monotonic()
    dreamt_at = 0.0
    while not stopping.wait(1):
        if any(process.status() == psutil.STATUS_ZOMBIE for process in core):
            # Ray cannot recover from this on one machine. The next command starts a new node.
            log.error("Ray's %s died; exiting", " or ".join(sorted(RAY_CORE)))
            os._exit(1)
        now = time.monotonic()
        try:
            if team.planner.busy():
                last_busy = now
            elif now - last_tidy > TIDY_SECONDS and team.planner.tidy():
                last_tidy = now
            # One dream for each idle spell.
            if dreamt_at < max(last_busy, guard.last_call) < now - patience.dream:
                dreamt_at = now
                team.dreamer().start(False)
        except GenesisError as error:
            last_tidy = now
            log.warning("%s", error)
        if not staying_up.is_set() and now - max(last_busy, guard.last_call) > patience.exit:
            log.info("idle for %g s", patience.exit)
            stopping.set()


if __name__ == "__main__":
    _, path, runtime, build, workers, *seconds = sys.argv
    main(
        Home(Path(path)),
        NodeRecord(os.getpid(), build, runtime),
        int(workers),
        Patience(*map(float, seconds)),
    )
