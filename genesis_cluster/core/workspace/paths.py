"""Rules for paths that come from outside: snapshots, patches and edits."""

import re
from collections.abc import Collection, Iterator

from genesis_cluster.errors import InputError

_MAX_NAME_BYTES = 255
_MAX_PATH_BYTES = 2048
_DOCUMENTATION = re.compile(
    r"(?i).*\.(md|markdown|rst|adoc)"
    r"|(.*/)?(readme|changes|changelog|news|authors|contributors|notice|copying|licen[cs]e)(\.txt)?"
    r"|(.*/)?docs?/(?!.*(requirements|constraints)).*\.(txt|png|jpe?g|gif|svg|webp)"
)


def ancestors(path: str) -> Iterator[str]:
    """The folders that hold a relative path, innermost first."""
    while path := path.rpartition("/")[0]:
        yield path


def is_documentation(path: str) -> bool:
    return bool(_DOCUMENTATION.fullmatch(path))


def check_path(path: str) -> None:
    """Refuse anything but a plain relative path that stays out of .git."""
    names = path.lower().split("/")
    if path.startswith("/") or ".." in names:
        raise unsafe_path(path, "lies outside the repository")
    if ".git" in names:
        raise unsafe_path(path, "lies inside .git")
    try:
        encoded = path.encode()
    except UnicodeEncodeError:
        raise InputError(
            "bad_path", f"the name {path!r} is not UTF-8\nRename the file, or ignore it."
        ) from None
    too_long = len(encoded) > _MAX_PATH_BYTES or max(map(len, encoded.split(b"/"))) > _MAX_NAME_BYTES
    if too_long or "" in names or "." in names or "\0" in path:
        raise unsafe_path(path, "is not a valid file name")


def check_layout(paths: Collection[str]) -> None:
    """Refuse a set of files in which one lies beneath another: writing it could follow a symlink."""
    for path in paths:
        for folder in ancestors(path):
            if folder in paths:
                raise unsafe_path(path, f"lies beneath {folder!r}, which is a file or a symlink")


def unsafe_path(path: str, problem: str) -> InputError:
    return InputError(
        "unsafe_path", f"the path {path!r} {problem}\nName the project's own files, relative to its root."
    )


def is_lent(root: str) -> bool:
    """Whether this is the root of a repository that a peer has sent."""
    return root.startswith("/genesis-lent/")
