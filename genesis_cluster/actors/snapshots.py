"""How snapshots and kits reach the actors that run tests."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import ray
from ray.exceptions import RayError

from genesis_cluster.actors.planner_access import EVALUATOR, PlannerBlobs
from genesis_cluster.actors.remote import NodeConfig, Remote, find
from genesis_cluster.core.ports import Blobs
from genesis_cluster.errors import TransientFault

if TYPE_CHECKING:
    from genesis_cluster.core.workspace.shared_batches import SharedBatches


class _Publisher(Protocol):
    batches: SharedBatches[ray.ObjectRef[list[bytes]]]


class ObjectStoreBlobs:
    """The head puts each batch in Ray's object store once, and Ray copies it from machine to machine."""

    def read(self, digests: Sequence[str]) -> list[bytes]:
        head: Remote[_Publisher] = find(EVALUATOR)
        shared = head.part(lambda actor: actor.batches).remote.share(digests)
        try:
            return shared if isinstance(shared, list) else ray.get(shared)
        except RayError as error:
            raise TransientFault(
                "snapshot_lost", "a snapshot was lost on its way to a machine\nSee node.log in GENESIS_HOME."
            ) from error


def snapshot_blobs(config: NodeConfig) -> Blobs:
    return ObjectStoreBlobs() if config.settings.address else PlannerBlobs()
