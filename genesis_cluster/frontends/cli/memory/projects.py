"""Commands on which project a repository has."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from genesis_cluster.frontends.cli.following import connect
from genesis_cluster.frontends.cli.memory.common import Project
from genesis_cluster.frontends.cli.output import AsJson, print_json, say


def assign(
    project: Annotated[str, Argument(metavar="PROJECT", help="One that exists, or a new name.")],
    repo: Annotated[Path | None, Option(metavar="DIR", help="Default: the repository you are in.")] = None,
    as_json: AsJson = False,
) -> None:
    """Give this repository and its clones another project. No memory moves."""
    with connect() as client:
        assigned = client.projects.assign(project, repo)
    print_json({"project": assigned}) if as_json else say(f"This repository now has the project {assigned}.")


def merge(
    source: Annotated[str, Argument(metavar="PROJECT", help="The project to empty.")],
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Move another project's memories and repositories into this one."""
    with connect() as client:
        target = client.memory(project).project
        moved = client.projects.merge(source, target)
    if as_json:
        print_json({"moved": moved, "project": target})
    else:
        say(f"Moved {moved:,} from {source} into project {target}.")
