"""Works out which modules a name in a question means."""

import difflib
import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from genesis_cluster.errors import InputError
from genesis_cluster.faculties.introspection.graph import ImportGraph
from genesis_cluster.faculties.introspection.layout import is_aside, is_test

_DESCRIBED = re.compile(
    r"(?:(?:the|my|our|your) )?(?:(module|package|file|folder|library|class) )?"
    r"(.+?)(?: (module|package|file|folder|directory|library|subsystem|class))?",
    re.IGNORECASE,
)
_QUOTES = "`'\"\u2018\u2019\u201c\u201d,"


@dataclass(frozen=True)
class Subject:
    name: str
    kind: Literal["module", "package", "folder", "library"]
    modules: frozenset[str]
    """Empty for a library."""
    asked: str = ""
    is_wider: bool = False
    """What was asked for is only a part of it: a class, or a library's submodule."""

    @property
    def label(self) -> str:
        """How to ask for it alone."""
        return f"the library {self.name}" if self.kind == "library" else self.name


def find_subjects(graph: ImportGraph, words: str) -> list[Subject]:
    """All that a name fits, best first: product before tests, then the shallow, then the much imported."""
    described = _DESCRIBED.fullmatch(words)
    assert described
    asked, hint = described[2].strip(_QUOTES), (described[1] or described[3] or "").lower()
    named, located = _by_name(graph), _by_path(graph)
    libraries = {
        each.imported: Subject(each.imported, "library", frozenset()) for each in graph.library_imports
    }
    path = _relative(asked, graph.root)
    # "planner actor" may be planner.actor, planner_actor or, with its plural, actors.planner.
    parts = asked.replace("-", "_").split()
    spellings = [asked, ".".join(parts), "_".join(parts), "s.".join(reversed(parts))]
    by_name, by_path = _fitting(named, spellings, "."), _fitting(located, [path], "/")
    fits = (by_path or by_name) if "/" in asked or asked.lower().endswith(".py") else (by_name or by_path)
    library = _fitting(libraries, spellings, ".")
    if hint == "library" and library:
        fits = []
    if hint == "class" or not (fits or library):
        fits = _defining(graph, asked) or fits
    if not fits and not library and (top := asked.partition(".")[0]) in libraries:
        library = [replace(libraries[top], is_wider=True)]
    if not fits and not library:
        raise _unknown(asked, [*named, *libraries])
    uses = Counter(each.imported for each in graph.imports)

    def rank(subject: Subject) -> tuple[object, ...]:
        paths = [graph.modules[name].path for name in subject.modules]
        return (
            hint in ("module", "package") and subject.kind != hint,
            all(is_test(each) or is_aside(each) for each in paths),
            subject.name.count("."),
            -sum(uses[name] for name in subject.modules),
            subject.name,
        )

    return [replace(each, asked=asked) for each in (*sorted(fits, key=rank), *library)]


def _by_name(graph: ImportGraph) -> dict[str, Subject]:
    members = defaultdict(set)
    for name, module in graph.modules.items():
        words = [name] if name == module.path else name.split(".")
        for end in range(1, len(words) + 1):
            members[".".join(words[:end])].add(name)
    return {
        name: Subject(name, "module" if inside == {name} else "package", frozenset(inside))
        for name, inside in members.items()
    }


def _by_path(graph: ImportGraph) -> dict[str, Subject]:
    members = defaultdict(set)
    for module in graph.modules.values():
        for folder in Path(module.path).parents[:-1]:
            members[str(folder)].add(module.name)
    folders = {path: Subject(f"{path}/", "folder", frozenset(inside)) for path, inside in members.items()}
    return folders | {m.path: Subject(m.name, "module", frozenset([m.name])) for m in graph.modules.values()}


def _defining(graph: ImportGraph, name: str) -> list[Subject]:
    modules = (module.name for module in graph.modules.values() if name in module.source.classes)
    return [Subject(each, "module", frozenset([each]), is_wider=True) for each in modules]


def _relative(asked: str, root: Path) -> str:
    path = os.path.expanduser(asked.replace("\\", "/").replace("\0", ""))
    return (
        os.path.relpath(os.path.realpath(path), root)
        if path.startswith(("/", ".."))
        else os.path.normpath(path)
    )


def _fitting(subjects: dict[str, Subject], spellings: list[str], separator: str) -> list[Subject]:
    if spellings[0] in subjects:
        return [subjects[spellings[0]]]
    if separator == ".":
        spellings = [each.strip("/").replace("/", ".") for each in spellings]
    folded = {each.casefold() for each in spellings}
    endings = tuple(separator + each for each in folded)
    whole = [subject for key, subject in subjects.items() if key.casefold() in folded]
    return whole or [subject for key, subject in subjects.items() if key.casefold().endswith(endings)]


def _unknown(asked: str, names: list[str]) -> InputError:
    wanted = asked.casefold().removesuffix(".py").replace("/", ".")
    by_ending = defaultdict(list)
    for name in sorted(names, key=len):
        by_ending[".".join(name.casefold().split(".")[-wanted.count(".") - 1 :])].append(name)
    endings = [word for word in wanted.split() if word in by_ending]
    endings += difflib.get_close_matches(wanted, by_ending, n=5) + [e for e in by_ending if wanted in e]
    near = list(dict.fromkeys(name for ending in endings for name in by_ending[ending][:2]))[:5]
    top = sorted({name.partition(".")[0] for name in names if "." in name}) or sorted(names)
    advice = (
        f"Near names: {', '.join(near)}."
        if near
        else f"Name a module or a path; there are {', '.join(top[:8])}."
    )
    return InputError("unknown_module", f"no module, package or path is called {asked[:80]!r}\n{advice}")
