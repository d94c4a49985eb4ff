"""Which project each repository has. These are the rules alone; `projects.py` applies and stores them."""

from collections.abc import Iterable, Sequence

from genesis_cluster.stored.memory_pb2 import Checkout, Registry
from genesis_cluster.v1.memory_pb2 import Repository

# Builds make clone after clone. One that is dropped is known again by its origin or its first commit.
MOST_ALIKE = 32


def own_row(registry: Registry, repository: Repository) -> Checkout | None:
    """This very checkout, as it was last seen."""
    rows = local_rows(registry)
    same = (row for row in rows if repository.checkout and row.repository.checkout == repository.checkout)
    return next(same, None)


def folder_row(registry: Registry, repository: Repository) -> Checkout | None:
    """The plain folder at this path, which may have become a repository since."""
    plain = (row for row in local_rows(registry) if not row.repository.checkout)
    return next((row for row in plain if row.repository.folder == repository.folder), None)


def undecided(registry: Registry, repository: Repository, row: Checkout | None) -> str:
    """A project from before the registry that is named after this folder, and may be this repository's."""
    names = (repository.name.strip(), repository.folder_name.strip())
    declined = row.declined if row else ()
    return next((name for name in names if name in registry.unassigned and name not in declined), "")


def local_rows(registry: Registry) -> list[Checkout]:
    return [row for row in registry.checkouts if not row.from_peer]


def peer_rows(registry: Registry) -> list[Checkout]:
    return [row for row in registry.checkouts if row.from_peer]


def related(rows: Sequence[Checkout], repositories: Sequence[Repository]) -> Checkout | None:
    """A clone of one of these; or else a fork, which has the same first commit and another origin."""
    for test in (_is_clone, _is_fork):
        for row in rows:
            if any(test(row.repository, each) for each in repositories):
                return row
    return None


def are_related(one: Repository, other: Repository) -> bool:
    same_place = (one.checkout or one.folder) == (other.checkout or other.folder)
    return same_place or _is_clone(one, other) or _is_fork(one, other)


def clones(registry: Registry, repository: Repository) -> list[Checkout]:
    """The checkouts that go with this one when it is assigned. Forks stay where they are."""

    def goes_along(other: Repository) -> bool:
        both_have_origins = bool(other.origin and repository.origin)
        return _is_clone(other, repository) or (_is_fork(other, repository) and not both_have_origins)

    return [row for row in local_rows(registry) if goes_along(row.repository)]


def enter(registry: Registry, repository: Repository, project: str) -> Checkout:
    """Note what this checkout now looks like, and its project."""
    row = own_row(registry, repository) or folder_row(registry, repository)
    if row is None:
        looks = (project, repository.origin, repository.first_commit)
        alike = [
            each
            for each in local_rows(registry)
            if (each.project, each.repository.origin, each.repository.first_commit) == looks
        ]
        if len(alike) >= MOST_ALIKE and (repository.origin or repository.first_commit):
            registry.checkouts.remove(alike[-1])
        row = registry.checkouts.add()
    row.project = project
    # What it no longer shows is kept. A folder's name and path are left out: worktrees differ in them.
    seen = row.repository
    seen.checkout, seen.folder = repository.checkout, "" if repository.checkout else repository.folder
    seen.origin = repository.origin or seen.origin
    seen.first_commit = repository.first_commit or seen.first_commit
    return row


def drop(registry: Registry, rows: Iterable[Checkout]) -> None:
    for row in list(rows):
        registry.checkouts.remove(row)


def _is_clone(one: Repository, other: Repository) -> bool:
    if one.origin and one.origin == other.origin:
        # An address can be given to another repository.
        return not (one.first_commit and other.first_commit) or _is_fork(one, other)
    # A clone of a folder on this machine has that checkout for its origin.
    return any(a.origin and a.origin == b.checkout for a, b in ((one, other), (other, one)))


def _is_fork(one: Repository, other: Repository) -> bool:
    return bool(one.first_commit) and one.first_commit == other.first_commit
