from collections.abc import Sequence

from genesis_cluster.actors.remote import find

PLANNER = "planner"


class PlannerBlobs:
    """Reads snapshots from the planner, whose machine has the store."""

    def read(self, digests: Sequence[str]) -> list[bytes]:
        contents: list[bytes] = find(PLANNER).read_blobs(digests)
        return contents
