"""The files that make up each version of the source in an exploration."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass

from genesis_cluster.core.evaluation.behaviour.observed_source import (
    Decision,
    ObservedSource,
    with_calls_reported,
)
from genesis_cluster.core.evaluation.behaviour.python_file import UNREADABLE, PythonFile
from genesis_cluster.core.evaluation.behaviour.source_change import SourceChange
from genesis_cluster.core.evaluation.judged_change import JudgedChange
from genesis_cluster.v1.workspace_pb2 import FileState


@dataclass(frozen=True)
class ObservedSides:
    head: list[FileState]
    """To lay over the base."""
    base: list[FileState]
    """To lay over that. A module that the change adds is emptied."""
    decisions: list[Decision]


def observed_sides(patch: JudgedChange, source: SourceChange) -> ObservedSides:
    observed = ObservedSource()
    new = observed.head(source)
    old = {file.path: with_calls_reported(file.old, set(file.functions.values())) for file in source.files}
    head = [
        FileState(
            path=each.path, content=new.get(each.path, each.content), mode=each.mode, absent=each.absent
        )
        for each in patch.request.changes.after
    ]
    base = [
        FileState(path=each.path, content=old.get(each.path, each.before or b""))
        for each in patch.changes
        if not (each.is_test or each.is_link) and (each.before is not None or each.path.endswith(".py"))
    ]
    return ObservedSides(head, base, observed.decisions)


def observed_version(files: Mapping[str, bytes], functions: Mapping[str, set[str]]) -> list[FileState]:
    """These files, with the calls of the named functions reported."""

    def observed(path: str) -> bytes:
        try:
            return with_calls_reported(PythonFile(path, files[path]), functions[path])
        except UNREADABLE:
            return files[path]

    return [
        FileState(path=path, content=observed(path) if path in functions else files[path]) for path in files
    ]


def constants_of(source: SourceChange) -> list[object]:
    nodes = (node for hunk in source.hunks for side in (hunk.new, hunk.old) for node in hunk.nodes(side))
    return list(dict.fromkeys(node.value for node in nodes if isinstance(node, ast.Constant)))
