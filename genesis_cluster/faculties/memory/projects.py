"""Gives each repository its project, and keeps the registry of them in the catalogue."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count

from genesis_cluster.base.project_names import DEFAULT_PROJECT, MAX_NAME_BYTES, project_name
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.memory import listings
from genesis_cluster.faculties.memory import registry as rules
from genesis_cluster.faculties.memory.catalogue import NO_PROJECT
from genesis_cluster.faculties.memory.moving import move_memories
from genesis_cluster.faculties.memory.shards import Shards, keys_for
from genesis_cluster.internal import exchange_pb2 as exchange
from genesis_cluster.stored.memory_pb2 import Registry
from genesis_cluster.v1 import memory_pb2 as pb
from genesis_cluster.v1.memory_pb2 import Repository

MOST_TOLD_TO_PEERS = 8
LONGEST_HASH = 64


class Projects:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._catalogue = shards.catalogue

    def find(self, request: pb.FindProjectRequest) -> pb.FoundProject:
        repository = _checked(request.repository)
        current = self._catalogue.registry
        row = rules.own_row(current, repository)
        # The usual case does not wait for a long import to let go of the lock.
        if row and not rules.undecided(current, repository, row):
            seen = (row.repository.origin, row.repository.first_commit)
            if seen == (repository.origin or seen[0], repository.first_commit or seen[1]):
                return self._found(current, repository, row.project)
        with self._changing() as registry:
            row = rules.own_row(registry, repository) or rules.folder_row(registry, repository)
            known = self._known(registry, repository)
            undecided = rules.undecided(registry, repository, row)
            if undecided and not request.decline_unassigned:
                several = undecided in registry.used_by_several
                return pb.FoundProject(project=known, unassigned=undecided, used_by_several=several)
            project = known or self._new(registry, repository)
            entered = rules.enter(registry, repository, project)
            if undecided:
                entered.declined.append(undecided)
                if request.used_by_several and undecided not in registry.used_by_several:
                    registry.used_by_several.append(undecided)
            self._claim(registry, project)
            return self._found(registry, repository, project, is_new=bool(undecided) or not known)

    def assign(self, request: pb.AssignProjectRequest) -> pb.FoundProject:
        repository, project = _checked(request.repository), self._named(request.project)
        with self._changing() as registry:
            for row in rules.clones(registry, repository):
                row.project = project
            rules.enter(registry, repository, project)
            self._claim(registry, project)
            return self._found(registry, repository, project)

    def merge(self, request: pb.MergeProjectsRequest) -> pb.MergeProjectsResponse:
        with self._changing() as registry:
            source, target = self._named(request.source), self._named(request.target)
            if source == target:
                return pb.MergeProjectsResponse()
            if source not in self._catalogue.projects:
                raise InputError(
                    "unknown_project", f"there is no project {source!r}\n`genesis memory status` lists them."
                )
            keys = self._catalogue.project(source), self._catalogue.add_project(target)
            # Outside a repository, `default` must not come to mean some repository's project.
            renames = source != DEFAULT_PROJECT and not request.ids
            moved = move_memories(self._shards, *keys, only=set(request.ids), with_peers=renames)
            if not request.ids:
                if rows := [row for row in rules.local_rows(registry) if row.project == source]:
                    for row in rows:
                        row.project = target
                    self._claim(registry, target)
                if source in registry.unassigned:
                    registry.unassigned.remove(source)
                if renames and not self._has_memories(source):
                    for name in [source, *(old for old, new in registry.merged.items() if new == source)]:
                        registry.merged[name] = target
            return pb.MergeProjectsResponse(moved=moved)

    def told_to_peers(self, unless_revision: int = 0) -> exchange.ProjectRepositories:
        registry = self._catalogue.registry
        told = exchange.ProjectRepositories(revision=registry.revision)
        for row in rules.local_rows(registry) if registry.revision != unless_revision else ():
            known = Repository(origin=row.repository.origin, first_commit=row.repository.first_commit)
            if known.ByteSize():
                listed = told.projects[row.project].repositories
                if known not in listed and len(listed) < MOST_TOLD_TO_PEERS:
                    listed.append(known)
        return told

    def place(self, request: exchange.PlaceRequest) -> exchange.Placed:
        """The project here for a peer's. Nothing is stored until a record is."""
        registry, name = self._catalogue.registry, self._named(request.name)
        repositories = list(request.repositories)
        if not repositories:
            return exchange.Placed(project=name)
        for rows in (rules.local_rows(registry), rules.peer_rows(registry)):
            if row := rules.related(rows, repositories):
                return exchange.Placed(project=row.project)
        # Where its records went while neither side knew the repository, they go on until this side does.
        told = self.told_to_peers().projects
        if name in request.held_in and name not in told and not self._is_from_peer(registry, name):
            return exchange.Placed(project=name)
        return exchange.Placed(project=self._free_name(registry, name, request.promised))

    def before_delivery(self, delivery: exchange.Delivery) -> None:
        """A peer may describe a project that it begins here, but has no say in any other."""
        with self._shards.lock:
            project = delivery.project
            if delivery.repositories and not self._is_taken(self._catalogue.registry, project):
                with self._changing() as registry:
                    for each in delivery.repositories:
                        registry.checkouts.add(project=project, repository=each, from_peer=True)
            if delivery.moved_from:
                # What the user forgot there stays forgotten here.
                old = self._catalogue.projects.get(delivery.moved_from, NO_PROJECT)
                new = self._catalogue.add_project(project)
                forgotten = self._catalogue.dismissed(keys_for(old, delivery.moved))
                self._catalogue.dismiss(new + key.removeprefix(old) for key in forgotten)

    def _known(self, registry: Registry, repository: Repository) -> str:
        """The project that this repository, or one related to it, has here already."""
        own = rules.own_row(registry, repository) or rules.folder_row(registry, repository)
        others = [row for row in rules.local_rows(registry) if row != own]
        relative = rules.related(others, [repository])
        if own and relative and own.project != relative.project:
            # It was seen before it had a history, and has turned out to be a clone.
            had_history = own.repository.first_commit or own.repository.origin
            if not had_history and not self._has_memories(own.project):
                return relative.project
        row = own or relative
        return row.project if row else ""

    def _new(self, registry: Registry, repository: Repository) -> str:
        if row := rules.related(rules.peer_rows(registry), [repository]):
            return row.project
        name = project_name(repository.name)
        reserved = {DEFAULT_PROJECT, *registry.unassigned, *registry.merged}
        # A project that has only ever been named, as with --project, is there for the taking.
        is_free = name not in reserved and all(row.project != name for row in registry.checkouts)
        return name if is_free else self._free_name(registry, name)

    def _free_name(self, registry: Registry, name: str, promised: Sequence[str] = ()) -> str:
        stem = name.encode()[: MAX_NAME_BYTES - 8].decode(errors="ignore")
        names = chain([name], (f"{stem}-{number}" for number in count(2)))
        return next(each for each in names if each not in promised and not self._is_taken(registry, each))

    def _is_taken(self, registry: Registry, name: str) -> bool:
        return (
            name in (DEFAULT_PROJECT, *registry.merged, *registry.unassigned)
            or any(row.project == name for row in registry.checkouts)
            or self._has_memories(name)
        )

    def _is_from_peer(self, registry: Registry, name: str) -> bool:
        return any(row.project == name for row in rules.peer_rows(registry))

    def _has_memories(self, name: str) -> bool:
        known = name in self._catalogue.projects
        return known and bool(self._shards.listed(self._catalogue.project(name) + listings.ALL, limit=1))

    def _claim(self, registry: Registry, project: str) -> None:
        """A repository here has the project, so what a peer said of it no longer counts."""
        rules.drop(registry, (row for row in rules.peer_rows(registry) if row.project == project))
        if project in registry.unassigned:
            registry.unassigned.remove(project)

    def _named(self, name: str) -> str:
        name = project_name(name)
        return self._catalogue.registry.merged.get(name, name)

    def _found(
        self, registry: Registry, repository: Repository, project: str, *, is_new: bool = False
    ) -> pb.FoundProject:
        earlier = repository.folder_name.strip()
        is_apart = earlier in registry.named_after_folders and self._named(earlier) != project
        return pb.FoundProject(project=project, namesake=earlier if is_apart else "", is_new=is_new)

    @contextmanager
    def _changing(self) -> Iterator[Registry]:
        with self._shards.lock:
            registry = Registry()
            registry.CopyFrom(self._catalogue.registry)
            yield registry
            if registry != self._catalogue.registry:
                registry.revision += 1
                self._catalogue.save_registry(registry)


def told_by_peer(repositories: list[Repository]) -> list[Repository]:
    """All that is believed of what a peer says of its project."""
    return [
        Repository(origin=each.origin[:LONGEST_HASH], first_commit=each.first_commit[:LONGEST_HASH])
        for each in repositories[:MOST_TOLD_TO_PEERS]
        if each.origin or each.first_commit
    ]


def _checked(repository: Repository) -> Repository:
    hashes = (repository.checkout, repository.folder, repository.origin, repository.first_commit)
    if not (repository.checkout or repository.folder) or max(map(len, hashes)) > LONGEST_HASH:
        raise InputError(
            "bad_request",
            f"a repository needs a checkout or a folder, and hashes of up to {LONGEST_HASH} characters\n"
            "memory.proto describes them.",
        )
    return repository
