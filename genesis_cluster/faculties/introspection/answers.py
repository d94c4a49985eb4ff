"""Answers a question from the import graph."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from genesis_cluster.errors import InputError
from genesis_cluster.faculties.introspection.cycles import find_cycles
from genesis_cluster.faculties.introspection.graph import Import, ImportGraph, shortest_chain
from genesis_cluster.faculties.introspection.questions import Kind, parse_question
from genesis_cluster.faculties.introspection.reading import read_graph
from genesis_cluster.faculties.introspection.source import When
from genesis_cluster.faculties.introspection.subjects import Subject, find_subjects
from genesis_cluster.faculties.introspection.wording import (
    MOST_LINES,
    counted,
    effect_of,
    import_document,
    indented,
    place_of,
    problem_documents,
    some_of,
    steps_of,
)

MOST_READINGS = 4

Findings = tuple[list[str], dict[str, Any]]


@dataclass(frozen=True)
class Answer:
    text: str
    facts: dict[str, Any]
    """The same as plain JSON, with no list cut short."""


def ask(question: str, project: ImportGraph | Path | str | None = None) -> Answer:
    """About a folder, a graph that has been read already, or by default Genesis."""
    parsed = parse_question(question)
    graph = project if isinstance(project, ImportGraph) else read_graph(project)
    if not graph.modules:
        raise InputError(
            "no_python",
            f"{graph.root} has no Python files but ignored ones\nName a Python project with --repo.",
        )
    readings = [find_subjects(graph, name) for name in parsed.names]
    likeliest = [fits[0] for fits in readings]
    subjects = _linked(graph, *readings) if parsed.kind == "chain" else likeliest
    lines, facts = _ANSWERS[parsed.kind](graph, *subjects)
    others = [[each.label for each in fits if each != s] for s, fits in zip(subjects, readings, strict=True)]
    notes = [
        f"Took {each.asked!r} as the {'whole ' * each.is_wider}{each.kind} {each.name}."
        + (f" It also fits {some_of(rest)}." if rest else "")
        for each, rest in zip(subjects, others, strict=True)
        if rest or each.is_wider
    ]
    if subjects != likeliest:
        notes.append(f"No chain leads from {likeliest[0].name} to {likeliest[1].name}, the likelier reading.")
    if problems := graph.problems:
        lines += ["", "Imports may be missing from files that could not be read in full:"]
        lines += indented([f"{path}: {problem}" for path, problem in problems.items()])
    taken = [
        {"asked": each.asked, "name": each.name, "kind": each.kind, "also_fits": rest}
        for each, rest in zip(subjects, others, strict=True)
    ]
    return Answer(
        "\n".join([*notes, *([""] if notes else []), *lines]),
        {"kind": parsed.kind, "subjects": taken, **facts, "problems": problem_documents(graph)},
    )


def _dependents(graph: ImportGraph, subject: Subject) -> Findings:
    imports = _imports_of(graph, subject)
    direct = {each.importer for each in imports}
    indirect = graph.dependents(subject.modules | direct)
    if imports:
        lines = [f"{_title(subject)} is imported by {counted(len(direct), 'module')}:"]
        lines += _listing(graph, imports, lambda each: each.importer)
    else:
        lines = [f"Nothing {'else ' * (len(subject.modules) > 1)}in the project imports {_title(subject)}."]
    return lines + _through_them(indirect), _reach(graph, imports, direct, indirect)


def _dependencies(graph: ImportGraph, subject: Subject) -> Findings:
    _require_own(subject)
    imports = graph.imports_from(subject.modules)
    direct = {each.imported for each in imports}
    indirect = graph.dependencies(subject.modules) - direct
    if imports:
        lines = [f"{_title(subject)} imports {counted(len(direct), 'module')} of the project:"]
        lines += _listing(graph, imports, lambda each: each.imported)
    else:
        lines = [f"{_title(subject)} imports no other module of the project."]
    lines += _through_them(indirect)
    outside = {each.imported for each in graph.library_imports if each.importer in subject.modules}
    libraries, standard = sorted(outside - sys.stdlib_module_names), sorted(outside & sys.stdlib_module_names)
    for label, names in (("Libraries", libraries), ("Standard library", standard)):
        lines += [f"{label}: {some_of(names, MOST_LINES)}"] if names else []
    return lines, _reach(graph, imports, direct, indirect) | {
        "libraries": libraries,
        "standard_library": standard,
    }


def _chain(graph: ImportGraph, start: Subject, end: Subject) -> Findings:
    _require_own(start)
    if start.modules == end.modules:
        raise InputError("same_module", f"both ends of the chain are {start.name}\nName two different ones.")
    reverse: list[Import] = []
    if chain := _route(graph, start, end):
        lines = [
            f"{start.name} reaches {end.name} in {counted(len(chain), 'import')}:",
            *steps_of(graph, chain),
        ]
    else:
        lines = [f"No chain of imports leads from {start.name} to {end.name}."]
        if reverse := _route(graph, end, start):
            lines += ["One leads the other way:", *steps_of(graph, reverse)]
    return lines, {
        "chain": _names_along(chain),
        "imports": [import_document(graph, each) for each in chain],
        "reverse_chain": _names_along(reverse),
    }


def _cycles(graph: ImportGraph, *subjects: Subject) -> Findings:
    cycles = [c for c in find_cycles(graph) if all(each.modules.intersection(c.modules) for each in subjects)]
    through = " and ".join(each.name for each in subjects)
    scope = f"through {through}" if subjects else f"among {counted(len(graph.modules), 'module')}"
    biting = sum(cycle.when == When.IMPORT_TIME for cycle in cycles)
    lines = [f"{counted(len(cycles), 'import cycle')} {scope}; {biting or 'none'} at import time."]
    for cycle in cycles[:MOST_LINES]:
        lines += [
            "",
            f"A cycle of {len(cycle.modules):,} modules, {effect_of(cycle)}.",
            *steps_of(graph, cycle.loop),
        ]
        if rest := sorted(set(cycle.modules) - {each.importer for each in cycle.loop}):
            lines.append(f"  Other loops draw in {some_of(rest, 10)}.")
    if len(cycles) > MOST_LINES:
        lines += ["", "--json lists the rest."]
    documents = [
        {
            "modules": list(cycle.modules),
            "at_import_time": cycle.when == When.IMPORT_TIME,
            "when": cycle.when.name.lower(),
            "loop": [import_document(graph, each) for each in cycle.loop],
        }
        for cycle in cycles
    ]
    return lines if cycles else [f"No import cycles {scope}."], {"cycles": documents}


_ANSWERS: dict[Kind, Callable[..., Findings]] = {
    "dependents": _dependents,
    "dependencies": _dependencies,
    "chain": _chain,
    "cycles": _cycles,
}


def _imports_of(graph: ImportGraph, subject: Subject) -> list[Import]:
    if subject.kind == "library":
        return [each for each in graph.library_imports if each.imported == subject.name]
    return graph.imports_into(subject.modules)


def _linked(graph: ImportGraph, starts: list[Subject], ends: list[Subject]) -> list[Subject]:
    """Whoever asks for a chain expects one, so a reading that has one beats a likelier one that has none."""
    pairs = product(starts[:MOST_READINGS], ends[:MOST_READINGS])
    return next(([start, end] for start, end in pairs if _route(graph, start, end)), [starts[0], ends[0]])


def _route(graph: ImportGraph, start: Subject, end: Subject) -> list[Import]:
    if end.kind == "library":
        # A module may bear the library's name, so the search aims at a name that none has.
        last = {each.importer: each for each in _imports_of(graph, end)}
        chain = shortest_chain(
            [*graph.imports, *(replace(i, imported="") for i in last.values())], start.modules, [""]
        )
        return [each if each.imported else last[each.importer] for each in chain]
    # If one is inside the other, the outer one stands for the rest of itself.
    if start.modules < end.modules:
        return shortest_chain(graph.imports, start.modules, end.modules - start.modules)
    return shortest_chain(graph.imports, start.modules - end.modules, end.modules)


def _require_own(subject: Subject) -> None:
    if subject.kind == "library":
        raise InputError(
            "not_in_project",
            f'{subject.name} is a library, which is not read\nAsk "what depends on {subject.name}".',
        )


def _listing(graph: ImportGraph, imports: list[Import], name_of: Callable[[Import], str]) -> list[str]:
    """A line for each module, with the most binding of its imports."""
    chosen: dict[str, Import] = {}
    for each in sorted(imports, key=lambda each: (name_of(each), each.when, each.line)):
        chosen.setdefault(name_of(each), each)
    return indented([f"{name}  {place_of(graph, each)}" for name, each in chosen.items()])


def _through_them(names: set[str]) -> list[str]:
    return [f"Indirectly, {len(names):,} more:", *indented(sorted(names))] if names else []


def _reach(graph: ImportGraph, imports: list[Import], direct: set[str], indirect: set[str]) -> dict[str, Any]:
    documents = [import_document(graph, each) for each in imports]
    return {"direct": sorted(direct), "indirect": sorted(indirect), "imports": documents}


def _names_along(chain: list[Import]) -> list[str]:
    return [each.importer for each in chain[:1]] + [each.imported for each in chain]


def _title(subject: Subject) -> str:
    if subject.kind in ("package", "folder"):
        return f"{subject.name} ({counted(len(subject.modules), 'module')})"
    return f"{subject.name} (a library)" if subject.kind == "library" else subject.name
