"""Imports and cycles, as text and as JSON."""

from collections.abc import Collection, Sequence
from typing import Any

from genesis_cluster.faculties.introspection.cycles import Cycle
from genesis_cluster.faculties.introspection.graph import Import, ImportGraph
from genesis_cluster.faculties.introspection.source import When

MOST_LINES = 60
_MARKS = {
    When.FUNCTION: "inside a function",
    When.MAIN: "only when run as a script",
    When.TYPE_CHECKING: "under TYPE_CHECKING",
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some_of(names: Collection[str], most: int = 5) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(list(names)[:most]) + rest


def indented(lines: Sequence[str]) -> list[str]:
    rest = (
        [f"... and {len(lines) - MOST_LINES:,} more, which --json lists"] if len(lines) > MOST_LINES else []
    )
    return [f"  {line}" for line in (*lines[:MOST_LINES], *rest)]


def place_of(graph: ImportGraph, each: Import) -> str:
    marks = [f"{graph.modules[each.importer].path}:{each.line}", _MARKS.get(each.when)]
    if each.on_the_way_to:
        marks.append(f"on the way to {each.on_the_way_to}")
    return f"({', '.join(filter(None, marks))})"


def steps_of(graph: ImportGraph, chain: Sequence[Import]) -> list[str]:
    return indented([chain[0].importer, *(f"-> {each.imported}  {place_of(graph, each)}" for each in chain)])


def effect_of(cycle: Cycle) -> str:
    if cycle.when != When.IMPORT_TIME:
        return f"harmless at import time: it is closed {_MARKS[cycle.when]}"
    if any(each.takes_names for each in cycle.loop):
        return "runs at import time, and can fail: a name is taken from a module that may be half loaded"
    return "runs at import time, and works while no module uses another as it loads"


def import_document(graph: ImportGraph, each: Import) -> dict[str, Any]:
    return {
        "importer": each.importer,
        "imported": each.imported,
        "path": graph.modules[each.importer].path,
        "line": each.line,
        "when": each.when.name.lower(),
    }


def problem_documents(graph: ImportGraph) -> list[dict[str, str]]:
    return [{"path": path, "problem": problem} for path, problem in graph.problems.items()]
