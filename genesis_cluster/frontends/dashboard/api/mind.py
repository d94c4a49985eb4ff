"""The mind's state, and Genesis's picture of its own code."""

from collections import Counter
from functools import cache

from genesis_cluster.faculties.introspection.reading import read_graph
from genesis_cluster.frontends.dashboard.calls import Area, Document, changes
from genesis_cluster.v1.mind_pb2 import MindStatus


class Mind(Area):
    def status(self) -> MindStatus:
        status = self.client.mind.status()
        temperament = status.temperament
        # Gauges drift all the time, and the page is drawn again whenever an answer differs.
        for gauge in (*temperament.emotions, *temperament.vitals, *temperament.needs):
            gauge.value = round(gauge.value, 2)
        if temperament.HasField("energy"):
            temperament.energy.value = round(temperament.energy.value, 2)
        return status

    def architecture(self) -> list[Document]:
        return _packages()

    @changes
    def tick(self) -> None:
        self.client.mind.tick()

    @changes
    def release(self, subject: str) -> None:
        self.client.mind.release(subject)


@cache
def _packages() -> list[Document]:
    """The top-level packages and modules that are not generated, with the imports between them."""
    graph = read_graph()
    package_of = {
        name: name.split(".")[1]
        for name, module in graph.modules.items()
        if "." in name and module.source.has_code and not module.source.generated
    }
    modules = Counter(package_of.values())
    lines: Counter[str] = Counter()
    for name, package in package_of.items():
        lines[package] += graph.modules[name].source.lines
    imports: dict[str, set[str]] = {package: set() for package in modules}
    for each in graph.imports:
        if each.importer in package_of and each.imported in package_of:
            imports[package_of[each.importer]].add(package_of[each.imported])
    return [
        {
            "name": name,
            "modules": modules[name],
            "lines": lines[name],
            "imports": sorted(imports[name] - {name}),
        }
        for name in sorted(modules, key=lambda name: (-len(imports[name] - {name}), name))
    ]
