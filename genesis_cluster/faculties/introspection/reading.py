"""Builds the import graph of a folder."""

import os
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from genesis_cluster.core.workspace.listing import list_folder
from genesis_cluster.core.workspace.snapshot import find_root
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.introspection.graph import Import, ImportGraph, Module, most_binding
from genesis_cluster.faculties.introspection.layout import Layout
from genesis_cluster.faculties.introspection.manifests import read_manifests
from genesis_cluster.faculties.introspection.source import read_source

GENESIS_PACKAGE = Path(__file__).resolve().parents[2]
# The listing knows a virtualenv by its bin/ folder, which one made on Windows lacks.
_INSTALLED = {"site-packages", "dist-packages", "__pypackages__", ".eggs"}


def read_graph(repo: Path | str | None = None, exclude: Sequence[Path] = ()) -> ImportGraph:
    """The graph of a project's folder, or else of Genesis's own package. Nothing is imported or run."""
    folder = find_root(Path(repo or GENESIS_PACKAGE))
    root = _above_packages(folder)
    files = {_legible(file.relative_to(root)): file for file in _files(folder, exclude)}
    manifests = read_manifests(root, files)
    sources = {path: read_source(file) for path, file in files.items() if path.endswith(".py")}
    imported = {each.module.partition(".")[0] for source in sources.values() for each in source.statements}
    # A stray __init__.py can make a package of a folder whose files still import one another by bare names.
    flat = folder != root and not {"", folder.relative_to(root).parts[0]} & imported
    layout = Layout(sources, manifests.roots, imported, folder.relative_to(root).parts if flat else ())
    names = layout.names
    modules = {
        names[path]: Module(
            names[path], path, source, tuple(map(names.__getitem__, layout.packages_above(path)))
        )
        for path, source in sources.items()
    }
    own: list[Import] = []
    libraries: list[Import] = []
    for module in modules.values():
        for each in module.source.statements:
            where = (each.when, each.guarded, each.line)
            place = layout.resolve(module.path, each.module, each.name)
            if place is None:
                libraries.append(Import(module.name, each.module.partition(".")[0], *where))
                continue
            submodule = layout.file_at((*place, each.name))
            target = submodule or layout.file_at(place)
            if target and target != module.path:
                own.append(Import(module.name, names[target], *where, bool(each.name) and not submodule))
    return ImportGraph(root, modules, most_binding(own), most_binding(libraries), manifests)


def _above_packages(folder: Path) -> Path:
    """A folder that is itself a package has its name, and its parents', in its modules' names."""

    def is_package(each: Path) -> bool:
        is_project = any((each / name).is_file() for name in ("pyproject.toml", "setup.py"))
        return each.name.isidentifier() and (each / "__init__.py").is_file() and not is_project

    packages = list(takewhile(is_package, (folder, *folder.parents)))
    return packages[-1].parent if packages else folder


def _files(folder: Path, exclude: Sequence[Path]) -> Iterator[Path]:
    try:
        paths = sorted(entry.path for entry in list_folder(folder, exclude) if entry.kept)
    except OSError as error:
        raise InputError(
            "unreadable_repo",
            f"cannot read {error.filename}: {error.strerror}\nMake it readable, or add it to .gitignore.",
        ) from None
    for path in paths:
        if (
            _INSTALLED.isdisjoint(path.split("/"))
            and not path.startswith("build/lib")
            and (folder / path).is_file()
        ):
            yield folder / path


def _legible(path: Path) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")
