"""Advice, each piece from one measured fact. A rule keeps quiet where it might be wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from genesis_cluster.faculties.introspection.cycles import find_cycles
from genesis_cluster.faculties.introspection.graph import ImportGraph, Module
from genesis_cluster.faculties.introspection.layout import is_aside, is_test
from genesis_cluster.faculties.introspection.requirements import undeclared
from genesis_cluster.faculties.introspection.source import When
from genesis_cluster.faculties.introspection.wording import counted, some_of

HUB_IMPORTS = 20
OVERSIZED_LINES = 1000


@dataclass(frozen=True)
class Suggestion:
    kind: str
    fact: str
    advice: str
    modules: list[str]


def suggest(graph: ImportGraph) -> list[Suggestion]:
    return [suggestion for rule in RULES for suggestion in rule(graph)]


def product_of(graph: ImportGraph) -> dict[str, Module]:
    return {name: m for name, m in graph.modules.items() if not is_test(m.path) and not is_aside(m.path)}


def files_can_be_read(graph: ImportGraph) -> Iterator[Suggestion]:
    # Fixtures are often broken on purpose.
    if problems := [
        f"{path} ({problem})" for path, problem in graph.problems.items() if "fixtures/" not in path
    ]:
        fact = f"{counted(len(problems), 'file')} could not be read in full: {some_of(problems)}."
        modules = [name for name, module in graph.modules.items() if module.source.problem]
        yield Suggestion(
            "unreadable", fact, "Fix them, unless they are for a newer Python than Genesis's.", modules
        )


def no_cycles_at_import_time(graph: ImportGraph) -> Iterator[Suggestion]:
    for cycle in find_cycles(graph):
        if cycle.when == When.IMPORT_TIME:
            first = cycle.loop[0]
            loop = [first.importer, *(each.imported for each in cycle.loop)]
            shown = " -> ".join(loop if len(loop) <= 8 else [*loop[:6], "...", loop[-1]])
            yield Suggestion(
                "cycle",
                f"{len(cycle.modules):,} modules import one another at import time, as in {shown}.",
                "Move what they share into a module of its own, or defer the import at "
                f"{graph.modules[first.importer].path}:{first.line}.",
                list(cycle.modules),
            )


def imports_are_declared(graph: ImportGraph) -> Iterator[Suggestion]:
    if not graph.manifests.declares_requirements or graph.manifests.problems:
        return
    product, users = product_of(graph), defaultdict(list)
    # An import that is deferred or guarded is the usual way to make a library optional.
    for each in graph.library_imports:
        if each.importer in product and each.when == When.IMPORT_TIME and not each.guarded:
            users[each.imported].append(each)
    own = {word for name in graph.modules for word in name.split(".")}
    for library in undeclared(users.keys() - own, graph.manifests.requirements, graph.root):
        places = [f"{product[each.importer].path}:{each.line}" for each in users[library]]
        yield Suggestion(
            "undeclared",
            f"{library} is imported at {some_of(places, 3)}, and no manifest declares it.",
            "Add it to the project's requirements, even if another of them brings it along today.",
            [each.importer for each in users[library]],
        )


def tests_reach_every_module(graph: ImportGraph) -> Iterator[Suggestion]:
    tests = {name for name, module in graph.modules.items() if is_test(module.path)}
    if not tests:
        return
    if any(
        each.importer in tests and each.imported in ("subprocess", "runpy") for each in graph.library_imports
    ):
        # Such tests may run any of the project's programs without importing it.
        tests |= graph.manifests.entry_points & graph.modules.keys()
        tests |= {name for name, m in graph.modules.items() if m.source.runnable or name.endswith("__main__")}
    mentioned = {name for module in graph.modules.values() for name in module.source.mentions}
    reached = graph.loaded_by(tests | (mentioned & graph.modules.keys()))
    missed = [
        name
        for name, module in product_of(graph).items()
        if name not in reached
        and module.source.has_code
        and not (module.source.generated or name.endswith("__main__") or "migrations" in name.split("."))
    ]
    if missed:
        fact = f"No test imports {counted(len(missed), 'module')}, even indirectly: {some_of(missed)}."
        yield Suggestion("untested", fact, "Test or delete them, unless they are loaded by name.", missed)


def no_hubs(graph: ImportGraph) -> Iterator[Suggestion]:
    product = product_of(graph)
    imports = [i for i in graph.imports if i.importer in product and i.when != When.TYPE_CHECKING]
    inward, outward = Counter(i.imported for i in imports), Counter(i.importer for i in imports)
    for name, users in inward.most_common():
        # Gathering and handing on is what an __init__.py is for.
        if min(users, outward[name]) >= HUB_IMPORTS and not product[name].path.endswith("__init__.py"):
            fact = f"{name} imports {outward[name]} modules and is imported by {users}."
            advice = "Split off the part that its importers need, so that changes do not spread through it."
            yield Suggestion("hub", fact, advice, [name])


def no_oversized_modules(graph: ImportGraph) -> Iterator[Suggestion]:
    sizes = Counter({name: m.source.lines for name, m in product_of(graph).items() if not m.source.generated})
    if large := {name: lines for name, lines in sizes.most_common() if lines > OVERSIZED_LINES}:
        shown = some_of([f"{name} ({lines:,})" for name, lines in large.items()])
        fact = f"Over {OVERSIZED_LINES:,} lines long: {shown}."
        yield Suggestion("oversized", fact, "Split any that has more than one job.", list(large))


RULES = (
    files_can_be_read,
    no_cycles_at_import_time,
    imports_are_declared,
    tests_reach_every_module,
    no_hubs,
    no_oversized_modules,
)
