"""Turn a candidate's byte edits into whole-file changes."""

from collections.abc import Sequence

from genesis_cluster.core.workspace.paths import check_layout, check_path, unsafe_path
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import InputError
from genesis_cluster.internal.search_pb2 import Candidate, Edit
from genesis_cluster.v1.workspace_pb2 import Changes, FileMode


def changes_from(candidate: Candidate, tree: Tree) -> Changes:
    """The candidate's effect. A file that its edits leave as it was is not listed."""
    by_path: dict[str, list[Edit]] = {}
    for edit in candidate.edits:
        by_path.setdefault(edit.path, []).append(edit)
    if created := [path for path in by_path if path not in tree.modes]:
        for path in created:
            check_path(path)
        check_layout({*tree.modes, *created})

    changes = Changes()
    for path, edits in sorted(by_path.items()):
        before = tree.state(path)
        if before.mode == FileMode.FILE_MODE_SYMLINK:
            raise unsafe_path(path, "is a symlink")
        content = _splice(before.content, edits)
        if before.absent or content != before.content:
            changes.before.append(before)
            changes.after.add(path=path, content=content, mode=before.mode)
    return changes


def _splice(content: bytes, edits: Sequence[Edit]) -> bytes:
    pieces = []
    position = 0
    for edit in edits:
        if not position <= edit.start <= edit.end <= len(content):
            raise InputError(
                "bad_edit",
                f"bytes {edit.start} to {edit.end} of {edit.path} overlap another edit or pass its end\n"
                "Give edits in order, with offsets into the file as it is in the snapshot.",
            )
        pieces += [content[position : edit.start], edit.replacement]
        position = edit.end
    return b"".join([*pieces, content[position:]])
