"""Finds groups of modules that import one another, and when each group's loop closes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import networkx as nx

from genesis_cluster.faculties.introspection.graph import (
    Import,
    ImportGraph,
    most_binding,
    network_of,
    shortest_chain,
)
from genesis_cluster.faculties.introspection.source import When


@dataclass(frozen=True)
class Cycle:
    modules: tuple[str, ...]
    """Each reaches every other. Listing all loops among them could take exponential time."""
    when: When
    loop: tuple[Import, ...]
    """One short loop."""


def find_cycles(graph: ImportGraph) -> list[Cycle]:
    """The most binding first. A group comes again if less binding imports draw more modules into it."""
    imports = most_binding([*graph.imports, *_package_imports(graph)])
    cycles = []
    earlier = {name: number for number, name in enumerate(graph.modules)}
    for when in When:
        network = network_of(each for each in imports if each.when <= when)
        network.add_nodes_from(graph.modules)
        groups = list(nx.strongly_connected_components(network))
        group_of = {name: number for number, group in enumerate(groups) for name in group}
        inside = defaultdict(list)
        for each in imports:
            if each.when <= when and group_of[each.importer] == group_of[each.imported]:
                inside[group_of[each.importer]].append(each)
        for number, edges in inside.items():
            new = [
                each
                for each in edges
                if each.when == when and earlier[each.importer] != earlier[each.imported]
            ]
            if new:
                first = max(new, key=lambda each: each.takes_names)
                loop = (first, *shortest_chain(edges, [first.imported], [first.importer]))
                cycles.append(Cycle(tuple(sorted(groups[number])), when, loop))
        earlier = group_of
    return cycles


def _package_imports(graph: ImportGraph) -> Iterator[Import]:
    """`import a.b` runs a/__init__.py, which can close a loop that no statement spells out."""
    for each in graph.imports:
        running = {each.importer, *graph.modules[each.importer].packages}
        for package in graph.modules[each.imported].packages:
            if package not in running:
                yield replace(each, imported=package, takes_names=False, on_the_way_to=each.imported)
