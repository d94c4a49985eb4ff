"""A repository's project, for a caller who may not give it one.

A limited token could otherwise claim any repository for its own project, and with it that repository's goals.
"""

from genesis_cluster.base.project_names import project_name
from genesis_cluster.internal.exchange_pb2 import PlaceRequest, ProjectRepositoriesRequest
from genesis_cluster.node.access.caller import Caller, Proceed
from genesis_cluster.node.access.roles import needs_all_projects
from genesis_cluster.v1.memory_pb2 import FindProjectRequest, FoundProject


def look_up_project(caller: Caller, request: FindProjectRequest, proceed: Proceed) -> FoundProject:
    """Nothing is stored. A repository that the node does not know goes by its folder, or by the token."""
    memory, own = caller.node.memory, caller.token.projects
    folder = project_name(request.repository.name)
    placed = memory.place(PlaceRequest(name=folder, repositories=[request.repository])).project
    with_repositories = memory.project_repositories(ProjectRepositoriesRequest()).projects
    if not own:
        is_free = placed not in with_repositories and folder not in with_repositories
        return FoundProject(project=folder if is_free else placed)
    if placed in own:
        return FoundProject(project=placed)
    if placed not in with_repositories and (folder in own or len(own) == 1):
        return FoundProject(project=folder if folder in own else own[0])
    advice = (
        "With a token for all projects, `genesis memory assign PROJECT` gives the repository one of those."
    )
    raise needs_all_projects(caller.token, "this repository's project", advice)
