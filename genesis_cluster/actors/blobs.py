from collections.abc import Sequence

from genesis_cluster.actors.planner import PLANNER, PlannerActor
from genesis_cluster.actors.remote import find


class PlannerBlobs:
    """Reads snapshots from the planner, which alone has the store open."""

    def read(self, digests: Sequence[str]) -> list[bytes]:
        planner: PlannerActor = find(PLANNER)
        return planner.read_blobs(digests)
