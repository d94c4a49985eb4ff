"""Change the user's working tree: all of a patch, or none of it."""

import os
import shutil
import stat
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from genesis_cluster.core.workspace.paths import check_path
from genesis_cluster.core.workspace.states import create_file, obstacle, read_state, remove_empty_folders
from genesis_cluster.errors import Conflict, EnvironmentFault
from genesis_cluster.v1.workspace_pb2 import Changes, FileMode, FileState


def can_apply(root: Path, changes: Changes) -> bool:
    try:
        return all(read_state(root, state.path) == state for state in changes.before)
    except OSError:
        return False


def apply_changes(root: Path, changes: Changes) -> None:
    there = Conflict("already_applied", "the patch is already applied\nThere is nothing to do.")
    _move(root, changes.before, changes.after, there, "the goal started", "run the goal again")


def undo_changes(root: Path, changes: Changes) -> None:
    there = Conflict("not_applied", "the patch is not applied\nThere is nothing to undo.")
    _move(root, changes.after, changes.before, there, "the patch was applied", "undo the patch by hand")


def _move(
    root: Path,
    expected: Sequence[FileState],
    wanted: Sequence[FileState],
    already_there: Conflict,
    since: str,
    alternative: str,
) -> None:
    for state in wanted:
        check_path(state.path)
    try:
        found = [read_state(root, state.path) for state in wanted]
        if wanted and found == list(wanted):
            raise already_there
        changed = {now.path for now, then in zip(found, expected, strict=True) if now != then}
        if conflicts := sorted(changed | _in_the_way(root, wanted)):
            raise Conflict(
                "conflict",
                f"{', '.join(conflicts)} changed since {since}, so no file was touched\n"
                f"Set those changes aside, or {alternative}.",
            )
        _replace(root, wanted)
    except OSError as error:
        raise EnvironmentFault(
            "cannot_write",
            f"cannot change {root}: {error.strerror}; no file was touched\n"
            "Check the free space and the permissions there, then try again.",
        ) from None


def _in_the_way(root: Path, wanted: Sequence[FileState]) -> set[str]:
    """Files that stand where a folder is needed, or in a folder whose place a file takes."""
    found: set[str] = set()
    for path in (state.path for state in wanted if not state.absent):
        if blocker := obstacle(root, path):
            found.add(blocker)
        elif _is_folder(root / path):
            inside = (file for file in (root / path).rglob("*") if not _is_folder(file))
            found.update(str(file.relative_to(root)) for file in inside)
    return found - {state.path for state in wanted if state.absent}


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _replace(root: Path, wanted: Sequence[FileState]) -> None:
    """Everything that needs space is written first; the tree itself sees only renames and removals."""
    ordered = sorted(wanted, key=lambda state: not state.absent)
    with tempfile.TemporaryDirectory(prefix=".genesis-", dir=root) as stage, ExitStack() as rollback:
        steps = [(state, Path(stage, f"{n}.old"), Path(stage, f"{n}.new")) for n, state in enumerate(ordered)]
        for state, backup, draft in steps:
            if not read_state(root, state.path).absent:
                shutil.copy2(root / state.path, backup, follow_symlinks=False)
            if not state.absent:
                create_file(draft, state.content, state.mode)
                if state.mode != FileMode.FILE_MODE_SYMLINK and backup.is_file() and not backup.is_symlink():
                    _inherit(draft, (root / state.path).stat(), state.mode)
        for state, backup, draft in steps:
            rollback.callback(_restore, root, state.path, backup)
            _put(root, state.path, None if state.absent else draft)
        rollback.pop_all()


def _inherit(draft: Path, old: os.stat_result, mode: FileMode.ValueType) -> None:
    permissions = stat.S_IMODE(old.st_mode)
    if mode == FileMode.FILE_MODE_REGULAR and permissions & stat.S_IXUSR:
        permissions &= ~0o111
    elif mode == FileMode.FILE_MODE_EXECUTABLE and not permissions & stat.S_IXUSR:
        permissions |= (permissions & 0o444) >> 2
    # Root must not take a file from its owner. Anyone else may be unable to give it back.
    with suppress(PermissionError):
        os.chown(draft, old.st_uid, old.st_gid)
    draft.chmod(permissions)


def _put(root: Path, path: str, source: Path | None) -> None:
    file = root / path
    if source is None:
        file.unlink(missing_ok=True)
        remove_empty_folders(root, path)
    else:
        file.parent.mkdir(parents=True, exist_ok=True)
        source.replace(file)


def _restore(root: Path, path: str, backup: Path) -> None:
    _put(root, path, backup if os.path.lexists(backup) else None)
