from collections.abc import Sequence

from genesis_cluster.actors.remote import find

PLANNER = "planner"


class PlannerBlobs:
    """Reads snapshots from the planner, which alone has the store open."""

    def read(self, digests: Sequence[str]) -> list[bytes]:
        contents: list[bytes] = find(PLANNER).read_blobs(digests)
        return contents
