"""What an actor keeps for each goal it serves, and how that work is interrupted."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Lock

from genesis_cluster.errors import Interrupted
from genesis_cluster.sandbox.bench import Bench
from genesis_cluster.sandbox.isolation.backends import open_sandbox
from genesis_cluster.sandbox.suite import Suite
from genesis_cluster.sandbox.unpacking import unpack
from genesis_cluster.v1.workspace_pb2 import Workspace
from genesis_cluster.workspace.trees import Trees


@dataclass
class Claim:
    cancel: Event = field(default_factory=Event)
    held: ExitStack = field(default_factory=ExitStack)
    """Closed once the ticket is released and its last call has returned."""
    bench: Bench | None = None
    calls: int = 0
    reproduced: str = ""
    """The snapshot whose baseline this machine has reproduced."""


class Tickets:
    def __init__(self, trees: Trees, scratch: Path) -> None:
        self._trees = trees
        self._scratch = scratch
        self._lock = Lock()
        self._claims: dict[str, Claim] = {}
        # A release can overtake the call that it is meant to stop.
        self._released: deque[str] = deque(maxlen=1024)

    @contextmanager
    def claim(self, ticket: str) -> Iterator[Claim]:
        with self._lock:
            if ticket in self._released:
                raise Interrupted
            claim = self._claims.setdefault(ticket, Claim())
            claim.calls += 1
        try:
            yield claim
        finally:
            with self._lock:
                claim.calls -= 1
                last = claim.cancel.is_set() and not claim.calls
            if last:
                claim.held.close()

    @contextmanager
    def suite(self, ticket: str, workspace: Workspace) -> Iterator[Suite]:
        with self.claim(ticket) as claim:
            sandbox = open_sandbox(workspace.limits.isolation, self._scratch)
            tree = claim.held.enter_context(self._trees.checkout(workspace.snapshot))
            if workspace.environment.HasField("kit"):
                kit = claim.held.enter_context(self._trees.checkout(workspace.environment.kit.snapshot))
                workspace, sandbox = unpack(workspace, kit, sandbox)
            yield Suite(sandbox, tree, workspace, claim.cancel)

    def release(self, ticket: str) -> None:
        with self._lock:
            self._released.append(ticket)
            claim = self._claims.pop(ticket, Claim())
            claim.cancel.set()
            unused = not claim.calls
        if unused:
            claim.held.close()

    def release_all(self) -> None:
        for ticket in list(self._claims):
            self.release(ticket)
