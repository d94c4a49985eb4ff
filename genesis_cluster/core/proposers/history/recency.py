"""How lately each line was changed."""

from collections.abc import Mapping

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.history.changes import changes, is_code


def recency(problem: Problem) -> Mapping[tuple[str, int], float]:
    """By path and line: 1 in a small uncommitted change, and less in an older or a larger one.

    Code that was removed, or turned into a comment, marks the lines beside it. Other lines are not listed.
    """
    found: dict[tuple[str, int], float] = {}
    for change in changes(problem):
        for text, hunk in change.hunks:
            written = [number for number, line in enumerate(text.of(hunk), hunk.line) if is_code(line)]
            for number in written or text.beside(hunk):
                found[text.path, number] = max(found.get((text.path, number), 0), change.weight)
    return found
