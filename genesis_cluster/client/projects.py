"""Which project a repository has, as `Client.projects` gives it."""

import shlex
from collections.abc import Callable, Iterable
from pathlib import Path

from genesis_cluster.base.faculty_registry import FACULTY_OFF
from genesis_cluster.base.home import StrPath
from genesis_cluster.base.ids import episode_id
from genesis_cluster.base.project_names import DEFAULT_PROJECT, project_name
from genesis_cluster.client.embedder import PATIENCE_SECONDS, EmbedderSupply
from genesis_cluster.client.memory import ProjectMemory
from genesis_cluster.client.peers import Peers
from genesis_cluster.client.session import Session
from genesis_cluster.client.shards import MemoryShards
from genesis_cluster.core.workspace.identity import identify, provisional_project
from genesis_cluster.core.workspace.snapshot import find_root
from genesis_cluster.errors import GenesisError, InputError
from genesis_cluster.faculties.memory.registry import are_related
from genesis_cluster.v1 import memory_pb2 as pb
from genesis_cluster.v1.goal_pb2 import Goal
from genesis_cluster.v1.memory_pb2 import Repository


class Projects:
    """A `repo` is any folder. By default it is the git repository around the current one."""

    def __init__(
        self, session: Session, goals: Callable[[], Iterable[Goal]], notify: Callable[[str], None]
    ) -> None:
        self._home = session.home
        self._goals = goals
        self._node = node = session.connection
        self._embedder = EmbedderSupply(node, notify)
        self._call = node.call_memory
        self._notify = notify
        self.has_advised = False
        """Whether the user has just been told of a project that has the folder's name."""

    def of(self, repo: StrPath | None = None) -> str:
        """The project's name. Outside a repository it is `default`."""
        return self.find(repo).project

    def for_goal(self, repo: StrPath) -> str:
        """A goal goes on while memory is off or out of order, in a project that no other repository has."""
        try:
            return self.of(repo)
        except GenesisError as fault:
            if isinstance(fault, InputError) and fault.code != FACULTY_OFF:
                raise
            apart = provisional_project(self.identify(repo) or Repository())
            if fault.code != FACULTY_OFF:
                self._notify(f"{fault.message.splitlines()[0]}; this goal goes on in the project {apart}")
            return apart

    def find(self, repo: StrPath | None = None) -> pb.FoundProject:
        return self.find_identified(self.identify(repo))

    def identify(self, repo: StrPath | None = None) -> Repository | None:
        """This needs no node."""
        return identify(self._home, None if repo is None else find_root(Path(repo)))

    def find_identified(self, repository: Repository | None) -> pb.FoundProject:
        if repository is None:
            return pb.FoundProject(project=DEFAULT_PROJECT)
        request = pb.FindProjectRequest(repository=repository)
        # A worktree has two names to settle: the main folder's, and its own.
        while (found := self._ask(request)).unassigned:
            self._settle(repository, found)
        self._tell_if_new(found)
        return found

    def assign(self, project: str, repo: StrPath | None = None) -> str:
        """From now on the repository and its clones have this project. No memory moves."""
        if (repository := self.identify(repo)) is None:
            raise InputError("no_repo", "this folder is in no git repository\nGo to one, or give --repo.")
        return self._assign(repository, project).project

    def merge(self, source: str, target: str) -> int:
        """Move one project's memories and repositories to another. Says how many memories moved."""
        request = pb.MergeProjectsRequest(source=project_name(source), target=project_name(target))
        # Its name will stand for the target, all of which would then be offered.
        if request.source in self._shared():
            command = f"genesis peer unshare {shlex.quote(request.source)}"
            raise InputError(
                "project_shared", f"project {source} is shared with peers\nRun `{command}` first."
            )
        return self._call(lambda memory: memory.MergeProjects, request).moved

    def _ask(self, request: pb.FindProjectRequest) -> pb.FoundProject:
        return self._node.call(lambda node: node.memory.FindProject(request, PATIENCE_SECONDS, node.token))

    def _assign(self, repository: Repository, project: str) -> pb.FoundProject:
        request = pb.AssignProjectRequest(repository=repository, project=project_name(project))
        return self._call(lambda memory: memory.AssignProject, request)

    def _settle(self, repository: Repository, asked: pb.FoundProject) -> None:
        """Release 0.1.0 kept one project for any folder of that name. Its goals show which ones used it."""
        known, earlier = asked.project, asked.unassigned
        ours, has_others = self._episodes(repository, earlier)
        has_others |= asked.used_by_several
        shared = self._shared()
        if not has_others and known not in {*shared, *self._in_use()}:
            self._assign(repository, earlier)
        # Unasked, a merge must not offer memories to peers.
        elif not has_others and not shared & {known, earlier} and known != earlier:
            moved = self.merge(earlier, known)
            self._notify(
                f"projects {earlier} and {known} are one repository's, so {moved:,} moved to {known}"
            )
        else:
            request = pb.FindProjectRequest(
                repository=repository, decline_unassigned=True, used_by_several=has_others and bool(ours)
            )
            found = self._ask(request)
            if has_others and ours and found.project not in shared:
                moving = pb.MergeProjectsRequest(source=earlier, target=found.project, ids=ours)
                self._call(lambda memory: memory.MergeProjects, moving)
            self._tell_if_new(found)

    def _in_use(self) -> Iterable[str]:
        return MemoryShards(self._node, self._embedder, self._notify).overview().projects

    def _shared(self) -> set[str]:
        try:
            return {each.project for each in Peers(self._node, self._embedder).overview().shared}
        except InputError as error:
            # A home that has never been paired shares nothing, whether or not peers are switched off.
            if error.code != FACULTY_OFF or self._node.remote or self._home.identity.exists():
                raise
            return set()

    def _tell_if_new(self, found: pb.FoundProject) -> None:
        if found.is_new and found.namesake:
            self._notify(advice_on(found))
            self.has_advised = True

    def _episodes(self, repository: Repository, project: str) -> tuple[list[str], bool]:
        """The ids of the episodes that this repository's goals left there, and whether another's did."""
        memory = ProjectMemory(lambda: project, self._node, self._embedder)
        stored = {each.id for each in memory.export() if each.kind == pb.KIND_EPISODE}
        by_folder: dict[str, list[str]] = {}
        for goal in self._goals() if stored else ():
            if (episode := episode_id(goal.id)) in stored and Path(goal.repo).is_dir():
                by_folder.setdefault(goal.repo, []).append(episode)
        ours = [
            folder for folder in by_folder if are_related(repository, self.identify(folder) or repository)
        ]
        return [episode for folder in ours for episode in by_folder[folder]], len(ours) < len(by_folder)


def advice_on(found: pb.FoundProject) -> str:
    other, own = shlex.quote(found.namesake), shlex.quote(found.project)
    return (
        f"This repository has the project {own}. The project {other} dates from when projects were named "
        "after folders, and may hold memories from here too.\n"
        f"Look with `genesis memory export --project {other}`. If they all belong here, run "
        f"`genesis memory merge {other}`; if some do, give those lines to `genesis memory import`."
    )
