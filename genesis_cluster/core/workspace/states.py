"""Read and write the state of single paths."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from genesis_cluster.core.workspace.paths import ancestors, check_path, unsafe_path
from genesis_cluster.v1.workspace_pb2 import FileMode, FileState


def mode_of(st_mode: int) -> FileMode.ValueType:
    if stat.S_ISLNK(st_mode):
        return FileMode.FILE_MODE_SYMLINK
    return FileMode.FILE_MODE_EXECUTABLE if st_mode & stat.S_IXUSR else FileMode.FILE_MODE_REGULAR


def obstacle(root: Path, path: str) -> str | None:
    """The file or symlink, if any, that stands where `path` needs a folder."""
    for folder in reversed(list(ancestors(path))):
        if (root / folder).is_symlink() or ((root / folder).exists() and not (root / folder).is_dir()):
            return folder
    return None


def read_state(root: Path, path: str) -> FileState:
    """What is at `path`, following no symlink. A folder counts as absent, as it does for git."""
    file = root / path
    if obstacle(root, path) or not (file.is_symlink() or file.is_file()):
        return FileState(path=path, absent=True)
    content = os.readlink(bytes(file)) if file.is_symlink() else file.read_bytes()
    return FileState(path=path, content=content, mode=mode_of(file.lstat().st_mode))


def create_file(file: Path, content: bytes, mode: FileMode.ValueType) -> None:
    """Create a file or symlink where nothing is yet, under the umask."""
    if mode == FileMode.FILE_MODE_SYMLINK:
        os.symlink(content, file)
        return
    permissions = 0o777 if mode == FileMode.FILE_MODE_EXECUTABLE else 0o666
    with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions), "wb") as stream:
        stream.write(content)


def write_states(root: Path, states: Sequence[FileState]) -> None:
    """Lay states over a folder. Nothing is ever written through a symlink or a hard link."""
    for state in states:
        check_path(state.path)
    # Removals come first, so that a file can take a folder's place and a folder a file's.
    for state in sorted(states, key=lambda state: not state.absent):
        file = root / state.path
        if blocker := obstacle(root, state.path):
            if state.absent:
                continue
            raise unsafe_path(state.path, f"lies beneath {blocker!r}, which is a file or a symlink")
        if file.is_symlink() or file.is_file():
            file.unlink()
        if state.absent:
            remove_empty_folders(root, state.path)
        elif file.exists():
            raise unsafe_path(state.path, "is a folder")
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            create_file(file, state.content, state.mode)


def remove_empty_folders(root: Path, path: str) -> None:
    """Remove the folders that held nothing but `path`."""
    for folder in ancestors(path):
        try:
            (root / folder).rmdir()
        except OSError:
            return
