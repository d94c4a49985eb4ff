"""What tells one repository from another, whatever its folder is called. Nothing is written to it."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from genesis_cluster.base.home import Home
from genesis_cluster.core.workspace.git import query_git
from genesis_cluster.v1.memory_pb2 import Repository

# The first that exists, so that a checkout of an orphan branch is still the same repository.
MAIN_LINES = ("refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master")
# A history this long is slow to walk, and its beginning is settled.
LONG_HISTORY = 1000
MOST_LOCAL_ORIGINS = 4
EMPTY_TREES = {hashlib.new(name, b"tree 0\0").hexdigest() for name in ("sha1", "sha256")}

_URL = re.compile(r"[\w+.-]+://(?:[^/]*@)?(\[[^\]]*\]|[^/:]+)(?::\d*)?(/.*)")
_SCP = re.compile(r"(?:[^/]*@)?([^/:]+):(?!//)(.*)")


def identify(home: Home, folder: Path | None = None) -> Repository | None:
    """The git repository around a folder, or else that folder. The current one must be in a repository."""
    top = _ask(folder or Path(), "rev-parse", "--show-toplevel")
    # A repository of dotfiles does not make one project of all the folders that are named in a home.
    if folder and top and Path(top) != folder and Path(top) == Path.home().resolve():
        top = ""
    if not top and not folder:
        return None
    root = Path(top or folder or "")
    name = _readable(root.name)
    repository = Repository(name=name, folder_name=name, folder=_hashed(f"{os.uname().nodename} {root}"))
    if top:
        common = _common_folder(root)
        if common.name == ".git":
            repository.name = _readable(common.parent.name)
        repository.checkout = _checkout(common)
        repository.first_commit, repository.origin = _ancestry(home, root, MOST_LOCAL_ORIGINS)
    return repository


def provisional_project(repository: Repository) -> str:
    """A name that no other repository has, for when memory cannot be asked."""
    return f"{repository.name[:50]}-{(repository.checkout or repository.folder)[:6]}"


def _ancestry(home: Home, folder: Path, steps: int) -> tuple[str, str]:
    """The first commit and the origin. A clone of a folder on this machine takes what it lacks from there."""
    first, url = _first_commit(home, folder), _origin_url(folder)
    if not url:
        return first, ""
    if address := _URL.fullmatch(url) or _SCP.fullmatch(url):
        path = address[2].strip("/").removesuffix(".git")
        return first, _hashed(f"{address[1]}/{path}".lower())
    source = folder / os.path.expanduser(unquote(url[7:]) if url.startswith("file://") else url)
    # The answer is an empty line at the top of a repository, and only there.
    if not (steps and os.path.isdir(source) and query_git(source, "rev-parse", "--show-prefix") == "\n"):
        return first, ""
    first_there, origin_there = _ancestry(home, source, steps - 1)
    if first and first_there and first != first_there:
        return first, ""
    return first or first_there, origin_there or _checkout(_common_folder(source))


def _origin_url(folder: Path) -> str:
    """Other remotes may be unrelated: a vendored library, or a place to deploy to."""
    remotes = _ask(folder, "remote").split()
    name = "origin" if "origin" in remotes else remotes[0] if len(remotes) == 1 else ""
    return name and _ask(folder, "remote", "get-url", "--", name)


def _first_commit(home: Home, folder: Path) -> str:
    """Empty in a shallow clone. Empty commits are passed over, since a script makes the same one anywhere."""
    if _ask(folder, "rev-parse", "--is-shallow-repository") != "false":
        return ""
    cached = home.first_commits / _checkout(_common_folder(folder))
    with suppress(OSError, ValueError):
        if known := cached.read_text():
            return known
    present = _ask(folder, "for-each-ref", "--format=%(refname)", *MAIN_LINES).split()
    tip = next((name for name in MAIN_LINES if name in present), "HEAD")
    history = _ask(folder, "rev-list", "--first-parent", "--format=%T", tip, "--")
    # Each commit gives "commit ID" and its tree.
    words = history.split()
    commits = list(zip(words[1::3], words[2::3], strict=True))
    first = next((_hashed(commit) for commit, tree in reversed(commits) if tree not in EMPTY_TREES), "")
    if len(commits) >= LONG_HISTORY:
        with suppress(OSError):
            home.create()
            cached.parent.mkdir(exist_ok=True)
            home.write_private(cached, first)
    return first


def _common_folder(folder: Path) -> Path:
    """The .git that a repository's worktrees share."""
    return (folder / _ask(folder, "rev-parse", "--git-common-dir")).resolve()


def _checkout(common: Path) -> str:
    """It lasts when the folder is moved. A later repository at the same path, or inode, differs."""
    # Git writes the first when it makes a repository, unless it has no template, and not again.
    for name in ("description", "objects/info"):
        with suppress(OSError):
            status = (common / name).stat()
            return _hashed(f"{status.st_ino} {status.st_mtime_ns}")
    return _hashed(f"{os.uname().nodename} {common}")


def _ask(folder: Path, *arguments: str) -> str:
    return query_git(folder, *arguments).removesuffix("\n")


def _readable(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def _hashed(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]
