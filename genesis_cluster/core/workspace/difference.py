"""From two trees to the changes between them, and back."""

from collections.abc import Sequence

from genesis_cluster.core.workspace.patch import check_symlink
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import InputError
from genesis_cluster.v1.workspace_pb2 import Changes, File, FileMode, FileState, Snapshot

MAX_CHANGED_FILES = 20_000
# Both versions of each file count, because `GetChanges` returns them in one message.
MAX_CHANGED_BYTES = 128 << 20


def changed_paths(base: Tree, head: Tree) -> list[str]:
    """Raises InputError if they are more than can be judged."""
    old, new = base.listed, head.listed
    paths = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    if len(paths) > MAX_CHANGED_FILES:
        raise change_too_large(f"touches {len(paths):,} files, and the limit is {MAX_CHANGED_FILES:,}")
    if sum(side[path].size for side in (old, new) for path in paths if path in side) > MAX_CHANGED_BYTES:
        raise change_too_large(f"touches files that hold over {MAX_CHANGED_BYTES >> 20} MB, old and new")
    return paths


def changes_between(base: Tree, head: Tree) -> Changes:
    paths = changed_paths(base, head)
    if not paths:
        raise InputError("no_change", "the head is the same as the base\nThere is nothing to judge.")
    changes = Changes(before=map(base.state, paths), after=map(head.state, paths))
    for state in changes.after:
        if state.mode == FileMode.FILE_MODE_SYMLINK:
            check_symlink(state, base)
    return changes


def tree_with(tree: Tree, states: Sequence[FileState]) -> Tree:
    """Nothing is written: the new contents stay in memory."""
    files, stored = dict(tree.listed), dict(tree.stored)
    for state in states:
        files.pop(state.path, None)
        if not state.absent:
            name = digest(state.content)
            files[state.path] = File(path=state.path, digest=name, mode=state.mode, size=len(state.content))
            stored[name] = state.content
    return Tree(tree.path, Snapshot(files=[files[path] for path in sorted(files)]), stored)


def change_too_large(problem: str) -> InputError:
    return InputError(
        "change_too_large",
        f"the change {problem}\nAdd generated files to .gitignore, or name a nearer base with --base.",
    )
