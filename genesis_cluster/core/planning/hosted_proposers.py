"""Chooses the host for a goal's proposers, and stands for each that runs there. See `hosting/messages.py`."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from threading import Event
from typing import Any

from genesis_cluster.core.planning.hosting.host import ProposerHost
from genesis_cluster.core.planning.hosting.messages import Host, Opening, Order, Outcome, Reply, Status, Task
from genesis_cluster.core.planning.hosting.port import Port
from genesis_cluster.core.planning.lease import Lease
from genesis_cluster.core.planning.services import Services
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.workspace.trees import Trees
from genesis_cluster.errors import GenesisError, Interrupted, TransientFault


class ProposerLost(TransientFault):
    """It has to be opened again."""


@dataclass
class Placement:
    """A goal on one host. It outlasts the goal's lease, so that a retry costs no proposer its progress."""

    host: Host
    handle: str = field(default_factory=lambda: uuid.uuid4().hex)
    lost: bool = False
    numbers: Iterator[int] = field(default_factory=count)

    def send(self, order: Order) -> Reply:
        cause = None
        try:
            if not self.lost and (reply := self.host.carry_out(self.handle, order)) is not Status.UNKNOWN:
                return reply
        except GenesisError as error:
            cause = error
        self.lost = True
        raise ProposerLost(
            "worker_restarted", "the worker that ran the proposers was lost\nSee node.log."
        ) from cause


class Hosts:
    """Where one goal's proposers run."""

    def __init__(self, services: Services, lease: Lease, trees: Trees, snapshot: str) -> None:
        self._services = services
        self._lease = lease
        self._trees = trees
        self._snapshot = snapshot
        self._placements: list[Placement] = []

    def suspects(self, problem: Problem, most: int) -> list[tuple[str, int]]:
        with self._borrowed() as host:
            return host.suspects(self._snapshot, replace(problem, files={}), most)

    def place(self, problem: Problem) -> Placement:
        """The same until it is lost."""
        if not self._placements or self._placements[-1].lost:
            with self._borrowed() as host:
                placement = Placement(host)
                host.open_goal(placement.handle, self._snapshot, replace(problem, files={}))
            self._placements.append(placement)
        return self._placements[-1]

    def close(self) -> None:
        while self._placements:
            placement = self._placements.pop()
            # A worker that has died holds nothing.
            with suppress(GenesisError):
                placement.host.close_goal(placement.handle)

    @contextmanager
    def _borrowed(self) -> Iterator[Host]:
        if host_on := self._services.host_on:
            with self._services.pool.borrow(self._lease.id) as worker:
                yield host_on(worker)
        else:
            yield ProposerHost(self._trees)


class HostedProposer:
    """Takes one task at a time. It is opened by the first."""

    def __init__(self, placement: Placement, opening: Opening, port: Port, lease: Lease) -> None:
        self._placement = placement
        self._opening = opening
        self._port = port
        self._lease = lease
        self._number = next(placement.numbers)
        self._orders = count()
        self._abandoned = False

    @property
    def lost(self) -> bool:
        return self._abandoned or self._placement.lost

    def perform(self, task: Task, cancel: Event | None = None) -> Any:
        """Raises what the task raised. Once the lease is released, nothing more is answered or waited for."""
        if self._abandoned:
            raise ProposerLost(
                "interrupted", "a proposer was stopped in the middle of its work\nSee node.log."
            )
        released = self._lease.cancel
        cancel = cancel or released
        reply = self._send(task, cancel)
        while not isinstance(reply, Outcome):
            if released.is_set():
                self._abandoned = True
                raise Interrupted
            answer = (
                None if isinstance(reply, Status) else Outcome.of(partial(self._port.answer, reply, cancel))
            )
            reply = self._send(answer, cancel)
        return reply.result()

    def _send(self, content: Task | Outcome | None, cancel: Event) -> Reply:
        number, model = next(self._orders), self._port.model
        order = Order(
            proposer=self._number,
            number=number,
            content=content,
            opening=None if number else self._opening,
            stop=cancel.is_set(),
            context_tokens=model.context_tokens if model else 0,
        )
        return self._placement.send(order)
