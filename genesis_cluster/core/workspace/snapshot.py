"""Freeze a working tree as a list of content digests."""

import hashlib
import os
import stat
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from genesis_cluster.core.workspace.git import query_git
from genesis_cluster.core.workspace.listing import list_folder
from genesis_cluster.core.workspace.paths import check_path
from genesis_cluster.core.workspace.states import mode_of
from genesis_cluster.errors import InputError
from genesis_cluster.v1.workspace_pb2 import File, FileMode, Snapshot

MAX_FILE_BYTES = 64 << 20


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def find_root(path: Path | None) -> Path:
    """The folder as given; by default the git repository around the current folder, or that folder."""
    if path is None:
        path = Path(query_git(Path(), "rev-parse", "--show-toplevel").removesuffix("\n"))
        if path.is_absolute():
            # An archive's `core.worktree` can name any folder, such as the user's home.
            around = (Path.cwd(), *Path.cwd().parents)
            path = next((each for each in around if os.path.lexists(each / ".git")), Path())
    folder = os.path.expanduser(path)
    if not os.path.isdir(folder) or not os.stat(folder).st_nlink:
        problem = "is not a folder" if os.path.isfile(folder) else "does not exist"
        raise InputError(
            "no_repo", f"the repository {path} {problem}\nName the project's folder with --repo."
        )
    return Path(folder).resolve()


def repository_name(folder: Path) -> str:
    """The name of the git repository's folder, or else this one's own. It is a label, not an identity."""
    top = query_git(folder, "rev-parse", "--show-toplevel").removesuffix("\n")
    return os.fsencode(Path(top or folder).name).decode(errors="replace")


def take_snapshot(
    root: Path, *, exclude: Sequence[Path] = (), max_files: int = 200_000, max_bytes: int = 2048 << 20
) -> Snapshot:
    root = root.resolve()
    with _reading():
        # Every size is checked before anything is read, so that a huge folder is refused at once.
        found = _stat_files(root, exclude, max_files)
        check_sizes({path: status.st_size for path, status in found.items()}, max_bytes)
        snapshot = Snapshot()
        for path in sorted(found):
            mode = mode_of(found[path].st_mode)
            content = _read(f"{root}/{path}", mode)
            snapshot.files.add(path=path, digest=digest(content), mode=mode, size=len(content))
    return snapshot


def read_content(root: Path, file: File) -> bytes:
    """The content that the snapshot recorded for `file`."""
    path = f"{root}/{file.path}"
    with _reading():
        kind = stat.S_IFLNK if file.mode == FileMode.FILE_MODE_SYMLINK else stat.S_IFREG
        if os.path.lexists(path) and stat.S_IFMT(os.lstat(path).st_mode) == kind:
            content = _read(path, file.mode)
            if digest(content) == file.digest:
                return content
    raise InputError(
        "repo_changed",
        f"{file.path} changed while Genesis was reading the repository\nRun the command again.",
    )


def _read(path: str, mode: FileMode.ValueType) -> bytes:
    if mode == FileMode.FILE_MODE_SYMLINK:
        return os.readlink(os.fsencode(path))
    with open(path, "rb", buffering=0) as file:
        return file.readall()


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            "unreadable_repo",
            f"cannot read {error.filename}: {error.strerror}\nMake it readable, or add it to .gitignore.",
        ) from None


def _stat_files(root: Path, exclude: Sequence[Path], max_files: int) -> dict[str, os.stat_result]:
    found = {}
    entries = list_folder(root, exclude)
    for path in (entry.path for entry in entries if entry.kept or is_translation(root, entry.path)):
        check_path(path)
        found[path] = os.lstat(f"{root}/{path}")
        if len(found) > max_files:
            name, count = _heaviest(dict.fromkeys(found, 1))
            raise _too_large(
                f"the repository has more than {max_files:,} files; {name} accounts for at least {count:,}",
                "max_repo_files",
            )
    return found


def is_translation(root: Path, path: str) -> bool:
    """Git commonly ignores these, yet tests skip or fail without them, and they are too many to mount."""
    return path.endswith(".mo") and "/LC_MESSAGES/" in path and (root / path).is_file()


def check_sizes(sizes: Mapping[str, int], max_bytes: int) -> None:
    largest = max(sizes, key=sizes.__getitem__, default="")
    if largest and sizes[largest] > MAX_FILE_BYTES:
        raise InputError(
            "repo_too_large",
            f"{largest} is {_megabytes(sizes[largest])}, and one file may be {_megabytes(MAX_FILE_BYTES)}\n"
            "Add it to .gitignore and untrack it. If the tests read it, list it in the setting 'mounts'.",
        )
    if (total := sum(sizes.values())) > max_bytes:
        name, size = _heaviest(sizes)
        raise _too_large(
            f"the repository holds {_megabytes(total)}, over the limit of {_megabytes(max_bytes)}; "
            f"{name} accounts for {_megabytes(size)}",
            "max_repo_mb",
        )


def _heaviest(weights: Mapping[str, int]) -> tuple[str, int]:
    """The top-level file or folder with the greatest weight."""
    totals = Counter[str]()
    for path, weight in weights.items():
        name, slash, _ = path.partition("/")
        totals[name + slash] += weight
    return totals.most_common(1)[0]


def _too_large(cause: str, setting: str) -> InputError:
    advice = (
        f"Add what the tests do not need to .gitignore, name a subfolder with --repo, or raise {setting}."
    )
    return InputError("repo_too_large", f"{cause}\n{advice}")


def _megabytes(size: int) -> str:
    return f"{size / (1 << 20):,.1f} MB"
