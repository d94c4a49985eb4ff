"""How snapshots and kits reach the actors that run tests."""

from genesis_cluster.actors.planner_access import PlannerBlobs
from genesis_cluster.actors.remote import NodeConfig
from genesis_cluster.core.ports import Blobs


def snapshot_blobs(config: NodeConfig) -> Blobs:
    return PlannerBlobs()
