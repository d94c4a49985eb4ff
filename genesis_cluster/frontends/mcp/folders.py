"""Which folder a call is about. Some editors start their servers in the home folder, or in /."""

from os.path import expanduser
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from mcp.server.mcpserver import Context, ListRoots
from mcp.types import ListRootsResult

from genesis_cluster.core.workspace.git import query_git
from genesis_cluster.errors import InputError

ADVICE = "Give `repo`, the absolute path of the repository that you are working in."


def ask_for_roots(context: Context[Any, Any], repo: str) -> ListRoots | ListRootsResult:
    """The SDK puts the question to the client, in the way of the protocol's version."""
    capabilities = context.client_capabilities
    if capabilities is None or capabilities.roots is None or repo.startswith(("/", "~")) or _started_in():
        return ListRootsResult(roots=[])
    return ListRoots()


def folder_for(repo: str, roots: ListRootsResult) -> Path:
    """`repo`, or else the repository in which the server started, or else the client's root."""
    folder = Path(expanduser(repo))
    if not folder.is_absolute():
        folder = (Path() if repo and _started_in() else _default(roots)) / folder
    if _is_too_wide(folder):
        raise InputError(
            "no_repo", f"{folder.resolve()} is or holds your home folder, not a repository\n{ADVICE}"
        )
    return folder.resolve()


def is_outside_projects(folder: Path) -> bool:
    """The server started there, in no repository. Commands use the project `default` in such a place."""
    return folder == Path().resolve() and not _started_in()


def _default(roots: ListRootsResult) -> Path:
    if started := _started_in():
        return started
    addresses = (urlsplit(str(root.uri)) for root in roots.roots)
    paths = (Path(url2pathname(each.path)) for each in addresses if each.netloc in ("", "localhost"))
    folders = sorted({_top(path) or path for path in paths if path.is_dir() and not _is_too_wide(path)})
    if len(folders) > 1:
        raise InputError("no_repo", f"several folders are open: {', '.join(map(str, folders))}\n{ADVICE}")
    if not folders and _is_too_wide(Path()):
        raise InputError(
            "no_repo",
            f"the server was started in {Path.cwd()}, and its client names no open folder\n{ADVICE}",
        )
    return folders[0] if folders else Path()


def _started_in() -> Path | None:
    return _top(Path())


def _top(folder: Path) -> Path | None:
    """The repository around a folder. One that keeps a home's dotfiles does not count."""
    top = query_git(folder, "rev-parse", "--show-toplevel").removesuffix("\n")
    return Path(top) if top and not _is_too_wide(Path(top)) else None


def _is_too_wide(folder: Path) -> bool:
    return Path.home().resolve().is_relative_to(folder.resolve())
