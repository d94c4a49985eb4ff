"""What a node does once a second: it watches Ray, times the mind, and tidies, dreams or exits if idle."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread

import psutil

from genesis_cluster.actors.node_actors import NodeActors
from genesis_cluster.actors.remote import machine_is_alive
from genesis_cluster.base.telemetry.exposition import Exposition
from genesis_cluster.core.planning.patience import in_background
from genesis_cluster.errors import GenesisError
from genesis_cluster.node.record import rotate_log
from genesis_cluster.node.replacement import ask_for_replacement
from genesis_cluster.node.rpc.guard import Guard

log = logging.getLogger("genesis_cluster.node")

TIDY_SECONDS = 600
BUSY_TIDY_SECONDS = 3600
# Without a scrape, actors' readings are collected this often.
COLLECT_SECONDS = 60
CLUSTER_PULSE_SECONDS = 5
REPLACEMENT_SECONDS = 60
RAY_CORE = {"raylet", "gcs_server"}


@dataclass
class Supervisor:
    actors: NodeActors
    guard: Guard
    exposition: Exposition
    staying_up: Event
    stopping: Event
    needed: list[Path]
    """The files of the node's private folder that it cannot do without."""

    def run(self) -> None:
        settings, planner = self.actors.config.settings, self.actors.planner
        ticks = self.actors.faculties.part(lambda actor: actor.tick_thread)
        # On a thread of its own, since a call to an actor waits for ever once Ray is gone.
        Thread(target=self._watch_ray, daemon=True).start()
        Thread(target=self._watch_files, daemon=True).start()
        last_busy = last_expected = last_tidy = last_collected = last_tick = time.monotonic()
        dreamt_at = 0.0
        while not self.stopping.wait(1):
            now = time.monotonic()
            try:
                planner.remote.follow_clients()
                if planner.remote.busy():
                    last_busy = now
                # A node that is never idle tidies too, but less often.
                if now - last_tidy > (BUSY_TIDY_SECONDS if last_busy == now else TIDY_SECONDS):
                    last_tidy = now
                    planner.remote.tidy()
                if settings.mind and now - last_tick >= settings.mind_seconds:
                    last_tick = now
                    in_background(None, "the mind", ticks.remote.beat)
                # One dream for each idle spell.
                if (
                    settings.dreams
                    and dreamt_at < max(last_busy, self.guard.last_call) < now - settings.dream_seconds
                ):
                    dreamt_at = now
                    in_background(None, "dreams", lambda: self.actors.dreamer.remote.start(False))
                idle = now - max(last_busy, last_expected, self.guard.last_call) > settings.idle_seconds
                if idle and not self.staying_up.is_set():
                    last_expected = now
                    if not self.actors.is_expected():
                        log.info("idle for %g s", settings.idle_seconds)
                        self.stopping.set()
            except GenesisError as error:
                log.warning("%s", error)
                self._stop_if_incomplete()
            if now - last_collected > COLLECT_SECONDS:
                last_collected = now
                self._stop_if_incomplete()
                self.exposition.update()
                with suppress(OSError):
                    rotate_log(self.actors.config.home)

    def _stop_if_incomplete(self) -> None:
        """The next client starts a whole node, or is told why none can start."""
        if lost := self.actors.lost():
            log.error("stopping: %s could not be restarted", ", ".join(lost))
            self.stopping.set()

    def _watch_files(self) -> None:
        while not self.stopping.wait(1):
            if gone := next((path for path in self.needed if not os.path.exists(path)), None):
                log.error("%s was deleted; starting a new node", gone)
                with suppress(OSError):
                    ask_for_replacement(self.actors.config.home, self.staying_up.is_set())
                if not self.stopping.wait(REPLACEMENT_SECONDS):
                    # No replacement came, so the next client starts one.
                    os._exit(1)

    def _watch_ray(self) -> None:
        config = self.actors.config
        core = [child for child in psutil.Process().children() if child.name() in RAY_CORE]
        alive: Callable[[], bool] = (
            (lambda: machine_is_alive(config.machine))
            if config.settings.address
            else (lambda: all(process.status() != psutil.STATUS_ZOMBIE for process in core))
        )
        while not self.stopping.wait(CLUSTER_PULSE_SECONDS if config.settings.address else 1):
            if not alive() and not self.stopping.is_set():
                # The stores' actors cannot move. Whoever starts the next node resumes the goals.
                log.error("Ray died on this machine; exiting")
                os._exit(1)
