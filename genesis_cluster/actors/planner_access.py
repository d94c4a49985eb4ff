"""How other actors reach the planner, and what they borrow from it."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Event
from typing import TYPE_CHECKING

from genesis_cluster.actors.remote import Remote, find
from genesis_cluster.errors import GenesisError
from genesis_cluster.v1.model_pb2 import ModelEndpoint

if TYPE_CHECKING:
    from genesis_cluster.actors.engine import Engines
    from genesis_cluster.core.planning.planner import Planner
    from genesis_cluster.core.planning.services import OpenModel, Services
    from genesis_cluster.internal.model_pb2 import Completion, Prompt

    class PlannerAndParts(Planner):
        """`PlannerActor`, as the actors that it calls in turn see it."""

        services: Services
        engines: Engines

        def complete_for(self, call: str, prompt: Prompt) -> Completion: ...

        def start_dream(self) -> None: ...


PLANNER = "planner"
EVALUATOR = "evaluator"


def find_planner() -> Remote[PlannerAndParts]:
    return find(PLANNER)


class PlannerBlobs:
    """Reads blobs from the planner, whose machine has the store. For snapshots, see `snapshots.py`."""

    def read(self, digests: Sequence[str]) -> list[bytes]:
        return find_planner().part(lambda planner: planner.records.blobs).remote.read(digests)


def models_on_borrowed_engines() -> OpenModel:
    """The planner owns the engines, so that all actors share one copy of a model."""
    from genesis_cluster.core.models.breakers import Breakers
    from genesis_cluster.core.models.routing import open_model

    engines, breakers = find_planner().part(lambda planner: planner.engines), Breakers()

    @contextmanager
    def borrow(endpoint: ModelEndpoint, cancel: Event) -> Iterator[tuple[str, str]]:
        loan = uuid.uuid4().hex
        try:
            yield engines.remote.lend(loan, endpoint)
        finally:
            with suppress(GenesisError):
                engines.remote.take_back(loan)

    return lambda endpoints, keys: open_model(endpoints, keys, breakers, borrow)
