"""The node process: it starts or joins Ray, starts the actors, serves, and exits when told to or idle."""

import logging
import os
import signal
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread

import ray
from ray._private.node import Node as RayNode

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.actors.remote import NodeConfig, kill_all
from genesis_cluster.base.home import Home
from genesis_cluster.base.integrity import Manifest
from genesis_cluster.base.telemetry.exposition import Exposition
from genesis_cluster.base.telemetry.logs import log_as_json
from genesis_cluster.base.telemetry.traces import export_spans
from genesis_cluster.config import NodeSettings, split_address
from genesis_cluster.core.sandbox.isolation.backends import clear_scratch
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.errors import GenesisError
from genesis_cluster.node.access.named_tokens import NamedTokens
from genesis_cluster.node.record import NodeRecord, token_of, write_record
from genesis_cluster.node.rpc.guard import Guard
from genesis_cluster.node.rpc.node import NodeService
from genesis_cluster.node.rpc.server import THREADS, serve
from genesis_cluster.node.runtime import PASSED_TO_ACTORS, hold_runtime, remove_runtime
from genesis_cluster.node.supervision import Supervisor

log = logging.getLogger("genesis_cluster.node")

# Mapped lazily. Only batches of blobs and large reports pass through it.
OBJECT_STORE_BYTES = 512 << 20


def main(home: Home, record: NodeRecord, settings: NodeSettings) -> None:
    log_as_json("node")
    export_spans("node")
    write_record(home, record)
    clear_scratch(home.scratch)
    stopping, staying_up = Event(), Event()
    Thread(
        target=stop_if_changed, args=(Manifest(), settings.integrity_seconds, stopping), daemon=True
    ).start()
    with ExitStack() as started:
        started.callback(remove_runtime, Path(record.runtime))
        started.callback(ray.shutdown)
        _reach_ray(home, record, settings)
        signal.signal(signal.SIGTERM, lambda *_: stopping.set())
        if settings.address:
            # Shared actors outlive their node, and hold its stores.
            kill_all()
            started.callback(kill_all)
        if settings.address or settings.listen or record.stays:
            staying_up.set()
        variables = {name: value for name, value in os.environ.items() if PASSED_TO_ACTORS.fullmatch(name)}
        actors = NodeActors.start(
            NodeConfig(home, settings, ray.get_runtime_context().get_node_id(), variables), THREADS, stopping
        )
        # Sandboxes end before Ray does, so that goals stop at a checkpoint rather than with a fault.
        started.callback(actors.close)
        exposition, guard = Exposition(actors.readings), Guard(token_of(home), NamedTokens(actors))
        service = NodeService(actors, staying_up)
        host, port = split_address(settings.metrics_listen)
        shown = "127.0.0.1" if host == "0.0.0.0" else settings.metrics_listen.rpartition(":")[0]
        service.status.metrics_url = f"http://{shown}:{exposition.serve(host, port)}/metrics"
        server = serve(actors, guard, service)
        started.callback(lambda: server.stop(grace=2).wait())
        needed = hold_runtime(Path(record.runtime))
        write_record(home, replace(record, address=service.status.grpc_address))
        log.info("serving on %s", service.status.grpc_address)
        Supervisor(actors, guard, exposition, staying_up, stopping, needed).run()
        write_record(home, replace(record, stays=staying_up.is_set()))
    log.info("stopped")


def stop_if_changed(manifest: Manifest, seconds: float, stopping: Event) -> None:
    """Goals stay at their checkpoints, and go on once a node may start again."""
    while not stopping.wait(seconds):
        if objection := manifest.objection():
            log.error("stopping: %s", objection)
            stopping.set()


def _reach_ray(home: Home, record: NodeRecord, settings: NodeSettings) -> None:
    if settings.address:
        # Several homes may share a cluster.
        namespace = f"genesis-{digest(f'{os.uname().nodename} {home.path}'.encode())[:8]}"
        ray.init(address=settings.address, namespace=namespace)
        return
    # One machine needs neither Ray's autoscaler nor the server behind its dashboard, which also reports
    # usage. Each takes a second to start and 50 MB, and `ray.init` has no option for either.
    for unneeded in ("start_monitor", "start_api_server"):
        setattr(RayNode, unneeded, lambda *_, **__: None)
    ray.init(
        address="local",
        namespace="genesis",
        num_cpus=1,
        num_gpus=settings.gpus,
        include_dashboard=False,
        object_store_memory=OBJECT_STORE_BYTES,
        _temp_dir=record.runtime,
    )


if __name__ == "__main__":
    _, path, runtime, build, told, stays = sys.argv
    chosen = NodeSettings.model_validate_json(told)
    try:
        main(
            Home(Path(path)),
            NodeRecord(os.getpid(), build, runtime, settings=told, stays=stays == "True"),
            chosen,
        )
    except (GenesisError, OSError, RuntimeError) as error:
        # The client shows the log's last line.
        sys.exit(" ".join(str(error).split()))
