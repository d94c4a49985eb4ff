"""The lines that a goal names as suspects if it finds no patch."""

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.locate import locate
from genesis_cluster.core.proposers.tree_search.locating import is_for_tree_sitter, places


def suspects_of(problem: Problem) -> list[tuple[str, int]]:
    try:
        if is_for_tree_sitter(problem):
            return list(dict.fromkeys((place.file.path, place.line) for place in places(problem)))
        return [(suspect.path, suspect.line) for suspect in locate(problem)]
    except RecursionError:
        # Code that is nested too deeply to be ranked can still be repaired by a model.
        return []
