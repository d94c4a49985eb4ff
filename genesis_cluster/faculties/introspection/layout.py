"""Which name each file is imported by, and which file an import means.

Nothing says for certain what a project puts on `sys.path`, so this goes by its folders, its manifests and
the names that its own files import. Paths are tuples of parts, and `()` is the top folder.
"""

import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator

Parts = tuple[str, ...]

_TEST_FILE = re.compile(r"test_.*|.*_tests?|tests?|conftest")
_TEST_FOLDERS = {"test", "tests"}
_ASIDE_FOLDERS = {"benchmarks", "demo", "demos", "doc", "docs", "example", "examples", "samples", "scripts"}
_ASIDE_FILES = {"setup", "noxfile", "hatch_build", "fabfile"}


def stem_of(path: str) -> Parts:
    return tuple(path.removesuffix(".py").split("/"))


def is_test(path: str) -> bool:
    *folders, name = stem_of(path)
    return bool(_TEST_FOLDERS.intersection(folders) or _TEST_FILE.fullmatch(name))


def is_aside(path: str) -> bool:
    """An example, a document's source or a build script, rather than the product."""
    *folders, name = stem_of(path)
    return bool(_ASIDE_FOLDERS.intersection(folders)) or name in _ASIDE_FILES


class Layout:
    def __init__(
        self, paths: Collection[str], declared: Collection[Parts], imported: Collection[str], top: Parts
    ) -> None:
        """`declared` are the roots that manifests imply, `imported` the first words of absolute imports,
        and `top` a folder that every file sees."""
        stems = {stem_of(path): path for path in paths}
        self._packages = {stem[:-1]: path for stem, path in stems.items() if stem[-1] == "__init__"}
        # As in Python, a package hides a module of the same name.
        self._files = {stem: path for stem, path in stems.items() if stem[-1] != "__init__"} | self._packages
        self._folders = {stem[:end] for stem in stems for end in range(len(stem))}
        self._imported = imported
        sources = {folder for folder in self._folders if folder[-1:] == ("src",)}
        self._roots = {(), *(root for root in declared if not self._in_package(root))}
        self._roots |= {root for root in sources if "src" not in imported and not self._in_package(root[:-1])}
        self._roots |= {package[:-1] for package in self._packages if self._is_imported_bare(package)}
        self._offers = self._first_words(
            {top, *self._roots, *(r for r in sources if not self._in_package(r[:-1]))}
        )
        self.names = self._name(stems)

    def resolve(self, importer: str, module: str, name: str) -> Parts | None:
        """Where the module of `from module import name` would lie in the project, or None for a library."""
        folder, words = stem_of(importer)[:-1], tuple(filter(None, module.split(".")))
        if level := len(module) - len(module.lstrip(".")):
            return (*folder[: len(folder) - level + 1], *words) if level <= len(folder) + 1 else ("..",)
        if words[0] in sys.builtin_module_names:
            return None
        standard = words[0] in sys.stdlib_module_names
        own = self._root_of(folder)
        roots = [own] if standard else [*self._beside(folder, own), own, *self._offers.get(words[0], [])]
        places = [(*root, *words) for root in roots]
        for place in places:
            if self._files.get(place, importer) != importer or (
                not standard and (*place, name) in self._files
            ):
                return place
        # A package claims what it lacks, such as a compiled module. A folder without __init__.py does not,
        # since the rest of a namespace may be a library.
        for root, place in zip(roots, places, strict=True):
            if any(place[:end] in self._packages for end in range(len(root) + 1, len(place) + 1)):
                return place
        return None

    def file_at(self, place: Parts) -> str | None:
        return self._files.get(place)

    def packages_above(self, path: str) -> list[str]:
        """The __init__.py files that run before a file does."""
        stem = stem_of(path)
        folders = (stem[:end] for end in range(len(self._root_of(stem[:-1])) + 1, len(stem)))
        return [package for folder in folders if (package := self._packages.get(folder, path)) != path]

    def _in_package(self, folder: Parts) -> bool:
        return any(folder[:end] in self._packages for end in range(1, len(folder) + 1))

    def _root_of(self, folder: Parts) -> Parts:
        return next(folder[:end] for end in range(len(folder), -1, -1) if folder[:end] in self._roots)

    def _is_imported_bare(self, package: Parts) -> bool:
        """Whether backend/app/ goes by `app`, rather than being part of a namespace `backend`."""
        if not package or package[-1] in sys.stdlib_module_names or self._in_package(package[:-1]):
            return False
        outermost = package[len(self._root_of(package[:-1]))]
        return package[-1] in self._imported and outermost not in self._imported

    def _beside(self, folder: Parts, root: Parts) -> Iterator[Parts]:
        """A script sees its own folder, and a test those of its conftest.py files."""
        is_namespace = root[-1:] == ("src",) and folder != root and folder[len(root)] in self._imported
        for end in range(len(folder), len(root), -1):
            if not is_namespace and not self._in_package(folder[:end]):
                yield folder[:end]

    def _first_words(self, roots: set[Parts]) -> dict[str, list[Parts]]:
        """Which roots offer a top-level name to the whole project. Those of fixtures and examples do not."""
        shared = {root for root in roots if not (_TEST_FOLDERS | _ASIDE_FOLDERS).intersection(root)}
        offers: dict[str, list[Parts]] = {}
        for place in sorted(self._folders | self._files.keys()):
            if place and place[:-1] in shared:
                offers.setdefault(place[-1], []).append(place[:-1])
        return offers

    def _name(self, stems: dict[Parts, str]) -> dict[str, str]:
        def dotted(words: Parts) -> str:
            return ".".join(words).removesuffix(".__init__")

        short = {path: dotted(stem[len(self._root_of(stem[:-1])) :]) for stem, path in stems.items()}
        uses = Counter(short.values())
        long = {path: short[path] if uses[short[path]] == 1 else dotted(stem) for stem, path in stems.items()}
        uses = Counter(long.values())
        return {
            path: name if uses[name] == 1 or path.endswith(f"{name.replace('.', '/')}/__init__.py") else path
            for path, name in long.items()
        }
