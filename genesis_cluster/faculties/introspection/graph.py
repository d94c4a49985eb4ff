"""A project's modules and the imports between them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import networkx as nx

from genesis_cluster.faculties.introspection.manifests import Manifests
from genesis_cluster.faculties.introspection.source import Source, When

# No module has these names, so they can stand for "any of these" at the two ends of a search.
_START, _END = 0, 1


@dataclass(frozen=True)
class Module:
    name: str
    path: str
    source: Source
    packages: tuple[str, ...]
    """The enclosing packages, whose __init__.py runs first."""


@dataclass(frozen=True, order=True)
class Import:
    importer: str
    imported: str
    when: When
    guarded: bool
    line: int
    takes_names: bool = False
    """`from module import name`, which fails if the module has not got that far."""
    on_the_way_to: str = ""
    """Set if the statement names this module, and runs the package `imported` only to reach it."""


@dataclass(frozen=True)
class ImportGraph:
    root: Path
    """The folder that paths are relative to."""
    modules: Mapping[str, Module]
    imports: tuple[Import, ...]
    """Between the project's modules: for each pair, the most binding statement."""
    library_imports: tuple[Import, ...]
    """Of anything else, by its top-level name."""
    manifests: Manifests

    @property
    def problems(self) -> dict[str, str]:
        """Why each file that could not be read in full could not."""
        sources = {each.path: each.source.problem for each in self.modules.values() if each.source.problem}
        return sources | self.manifests.problems

    def imports_into(self, modules: Collection[str]) -> list[Import]:
        return [each for each in self.imports if each.imported in modules and each.importer not in modules]

    def imports_from(self, modules: Collection[str]) -> list[Import]:
        return [each for each in self.imports if each.importer in modules and each.imported not in modules]

    def dependents(self, modules: Iterable[str]) -> set[str]:
        """The other modules that import any of these, however indirectly."""
        return _beyond(self._network.reverse(copy=False), modules)

    def dependencies(self, modules: Iterable[str]) -> set[str]:
        return _beyond(self._network, modules)

    def loaded_by(self, modules: Collection[str]) -> set[str]:
        """All that importing these may run: themselves, their dependencies, and the packages of both."""
        network = self._network.copy()
        network.add_edges_from((m.name, package) for m in self.modules.values() for package in m.packages)
        return {*modules, *_beyond(network, modules)}

    @cached_property
    def _network(self) -> nx.DiGraph:
        network = network_of(self.imports)
        network.add_nodes_from(self.modules)
        return network


def network_of(imports: Iterable[Import]) -> nx.DiGraph:
    return nx.DiGraph((each.importer, each.imported, {"import": each}) for each in imports)


def shortest_chain(imports: Iterable[Import], starts: Iterable[str], ends: Iterable[str]) -> list[Import]:
    """From any of `starts` to any of `ends`; empty if there is none."""
    network = network_of(imports)
    network.add_nodes_from((_START, _END))
    network.add_edges_from([*((_START, n) for n in sorted(starts)), *((n, _END) for n in sorted(ends))])
    try:
        names = nx.bidirectional_shortest_path(network, _START, _END)[1:-1]
    except nx.NetworkXNoPath:
        return []
    return [network.edges[pair]["import"] for pair in pairwise(names)]


def most_binding(imports: Iterable[Import]) -> tuple[Import, ...]:
    """One import for each pair of modules."""
    chosen: dict[tuple[str, str], Import] = {}
    for each in sorted(
        imports, key=lambda i: (i.when, i.guarded, not i.takes_names, i.on_the_way_to, i.line)
    ):
        chosen.setdefault((each.importer, each.imported), each)
    return tuple(chosen[pair] for pair in sorted(chosen))


def _beyond(network: nx.DiGraph, modules: Iterable[str]) -> set[str]:
    _, *layers = list(nx.bfs_layers(network, list(modules))) or [[]]
    return {name for layer in layers for name in layer}
