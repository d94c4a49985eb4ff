"""Finds the symlinks by which a snapshot that someone else made would lead out of its own folder."""

import os
from collections.abc import Mapping

from genesis_cluster.core.ports import Blobs
from genesis_cluster.v1.workspace_pb2 import FileMode, Snapshot

# The kernel follows no more for one path.
MOST_HOPS = 40


def outward_links(snapshot: Snapshot, blobs: Blobs) -> list[str]:
    links = [file for file in snapshot.files if file.mode == FileMode.FILE_MODE_SYMLINK]
    digests = list({file.digest for file in links})
    contents = dict(zip(digests, map(os.fsdecode, blobs.read(digests)), strict=True))
    targets = {file.path: contents[file.digest] for file in links}
    return [path for path in targets if _leads_out(path, targets)]


def _leads_out(path: str, targets: Mapping[str, str]) -> bool:
    """Step by step, since `..` after a link is the parent of its target. A circle counts as leading out."""
    reached: list[str] = []
    ahead, hops = path.split("/")[::-1], 0
    while ahead:
        if (name := ahead.pop()) == "..":
            if not reached:
                return True
            reached.pop()
        elif (target := targets.get("/".join([*reached, name]))) is not None:
            if target.startswith("/") or (hops := hops + 1) > MOST_HOPS:
                return True
            ahead += target.split("/")[::-1]
        elif name not in ("", "."):
            reached.append(name)
    return False
