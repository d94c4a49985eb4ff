"""A patch's two sides, given a tree that may be either of them."""

import hashlib
import re
from collections.abc import Sequence

from genesis_cluster.core.workspace.difference import tree_with
from genesis_cluster.core.workspace.patch import parse_patch
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import InputError
from genesis_cluster.v1.workspace_pb2 import Changes, FileState

_BLOB_IDS = re.compile(rb"^(?:\x1b\[[\d;]*m)?index ([0-9a-f]{4,64})\.\.([0-9a-f]{4,64})", re.MULTILINE)


def sides_of_patch(patch: bytes, tree: Tree) -> tuple[Tree, Tree]:
    """The base and the head. `tree` itself is the head if it holds the patch already."""
    try:
        undoing = parse_patch(patch, tree, reverse=True)
    except InputError:
        return tree, tree_with(tree, parse_patch(patch, tree).after)
    try:
        applying = parse_patch(patch, tree)
    except InputError:
        return tree_with(tree, undoing.after), tree
    if _is_applied(patch, applying):
        return tree_with(tree, undoing.after), tree
    return tree, tree_with(tree, applying.after)


def _is_applied(patch: bytes, applying: Changes) -> bool:
    """For a patch that applies both ways."""
    present = [name for state in applying.before if not state.absent for name in _blob_ids(state)]
    pairs = _BLOB_IDS.findall(patch)
    old, new = (
        sum(any(name.startswith(pair[side]) for name in present) for pair in pairs) for side in (0, 1)
    )
    if old != new:
        return new > old
    # The direction that takes lines away has found them, while the other has only found a place for them.
    return _lines(applying.after) > _lines(applying.before)


def _blob_ids(state: FileState) -> list[bytes]:
    blob = b"blob %d\0%s" % (len(state.content), state.content)
    return [
        hashlib.new(kind, blob, usedforsecurity=False).hexdigest().encode() for kind in ("sha1", "sha256")
    ]


def _lines(states: Sequence[FileState]) -> int:
    return sum(state.content.count(b"\n") for state in states)
