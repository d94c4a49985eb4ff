from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from genesis_cluster.client import Client
from genesis_cluster.core.workspace.snapshot import find_root
from genesis_cluster.faculties.introspection import ask, profile_project
from genesis_cluster.frontends.mcp.work_tools import Repo

AboutGenesis = Annotated[bool, Field(description="Look at Genesis's own code instead of a repository.")]

MOST_ITEMS = 100


class ProjectTools:
    def __init__(self, client: Client) -> None:
        self._client = client

    def ask_imports(
        self, question: str, repo: Repo = "", about_genesis: AboutGenesis = False
    ) -> dict[str, Any]:
        """Answer a question from a Python project's import graph, without running its code.
        Ask "what depends on X", "what does X depend on", "the chain from X to Y" or "cycles".
        X is a module, a package, a path, a short name or a library."""
        return _bounded(ask(question, _folder(repo, about_genesis)).facts)

    def project_profile(self, repo: Repo = "", about_genesis: AboutGenesis = False) -> dict[str, Any]:
        """A repository at a glance: its languages, layout, manifests, test command and branch.
        For Python, also measures of its import graph, and suggestions that follow from them."""
        folder, client = _folder(repo, about_genesis), self._client
        profile = profile_project(folder, client.settings, exclude=[client.home.path])
        # An agent may pass this on to memory's tools, where a folder's name could be another's project.
        return _bounded(profile | ({"project": client.projects.of(folder)} if folder else {}))


def _folder(repo: str, about_genesis: bool) -> Path | None:
    return None if about_genesis else find_root(Path(repo) if repo else None)


def _bounded(document: dict[str, Any]) -> dict[str, Any]:
    """A large project's lists would flood an agent's context."""
    bounded = dict(document)
    for key, value in document.items():
        if isinstance(value, dict):
            bounded[key] = _bounded(value)
        elif isinstance(value, list):
            bounded[key] = [_bounded(each) if isinstance(each, dict) else each for each in value[:MOST_ITEMS]]
            if len(value) > MOST_ITEMS:
                bounded[f"{key}_left_out"] = len(value) - MOST_ITEMS
    return bounded
