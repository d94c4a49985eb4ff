"""Finds the change that `verify` was asked about: a working tree, a branch or a patch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from genesis_cluster.core.workspace.commit_trees import WORKING_TREE, read_sides
from genesis_cluster.core.workspace.difference import changed_paths, tree_with
from genesis_cluster.core.workspace.patch import parse_patch
from genesis_cluster.core.workspace.patch_sides import sides_of_patch
from genesis_cluster.core.workspace.revisions import (
    Revision,
    default_branch,
    find_base,
    require_repository,
    resolve,
)
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import InputError

UNAPPLIED_PATCH = "a patch"
APPLIED_PATCH = "a patch that is already in the working tree"


@dataclass(frozen=True)
class ChangeRequest:
    patch: bytes | None = None
    base: str | None = None
    head: str | None = None

    def __post_init__(self) -> None:
        if self.patch is not None and self.head is not None:
            raise InputError(
                "bad_usage", "a patch and a head both say what the change is\nLeave out --patch or --head."
            )


@dataclass(frozen=True)
class Change:
    base: Tree
    head: Tree
    words: str
    base_commit: str = ""
    """Empty if the base is the working tree, with or without a patch undone."""


def find_change(
    disk: Tree,
    request: ChangeRequest,
    *,
    exclude: Sequence[Path],
    max_bytes: int,
    notify: Callable[[str], None],
) -> Change:
    def sides(base: str, head: str) -> tuple[Tree, Tree]:
        return read_sides(disk, base, head, exclude=exclude, max_bytes=max_bytes, notify=notify)

    root = disk.path
    if request.patch is not None and request.base is None:
        old, new = sides_of_patch(request.patch, disk)
        return Change(old, new, UNAPPLIED_PATCH if old is disk else APPLIED_PATCH)
    require_repository(root)
    if request.patch is not None and request.base is not None:
        base = resolve(root, request.base)
        old, _ = sides(base.commit, base.commit)
        new = tree_with(old, parse_patch(request.patch, old).after)
        return Change(old, new, f"a patch to {base}", base.commit)
    head = None if request.head is None else resolve(root, request.head)
    base = find_base(root, request.base, head)
    if request.base is None and not default_branch(root)[0]:
        notify("found no default branch, so the base is HEAD; --base names another")
    old, new = sides(base.commit, head.commit if head else WORKING_TREE)
    if not changed_paths(old, new):
        raise _no_change(root, base, head)
    return Change(old, new, f"{head or 'the working tree'} against {base}", base.commit)


def _no_change(root: Path, base: Revision, head: Revision | None) -> InputError:
    advice = (
        f"If {base.name} has it already, name the commit before the change with --base."
        if head
        else "Edit some files first, or name an earlier base: --base HEAD~1 judges the last commit."
    )
    return InputError(
        "no_change",
        f"there is no change: {head or 'the working tree'} is the same as {base} in {root}\n{advice}",
    )
