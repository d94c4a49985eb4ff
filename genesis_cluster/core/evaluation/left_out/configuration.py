"""Which tests the project itself counts as its suite, by pytest's settings and by its folders' names."""

import ast
import configparser
import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise
from pathlib import PurePosixPath

from genesis_cluster.base.parsing import parse_python
from genesis_cluster.core.evaluation.layout import DEFINES_TESTS

# In pytest's order: each file, and the sections in which it may hold the settings.
_SETTINGS = {
    **dict.fromkeys(("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"), ("pytest",)),
    "pyproject.toml": ("tool.pytest.ini_options", "tool.pytest"),
    "tox.ini": ("pytest",),
    "setup.cfg": ("tool:pytest",),
}
_PYTEST_FILES = ("test_*.py", "*_test.py")
_UNITTEST_FILES = ("test*.py", "*_test.py")
_NOT_ENTERED = ("*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv", "{arch}")
_NOT_THE_SUITE = re.compile(
    r"(?i)(.*[_-])?(examples?|samples?|demos?|fixtures?|templates?|data)|(examples?|samples?)[_-].*|docs?"
    r"|testdata|resources|corpus|bench(marks?)?|_?vendor(ed)?|third[_-]?party|site-packages|.*\{\{.*"
)


class Configuration:
    def __init__(
        self, files: Mapping[str, bytes], ran: Sequence[str], folder: str, uses_pytest: bool
    ) -> None:
        """`ran` are the files whose tests the command ran, and `folder` is where it starts."""
        self._files, self._ran, self._uses_pytest = files, ran, uses_pytest
        self._ignored_by: dict[str, list[str]] = {}
        start = posixpath.commonpath([posixpath.dirname(path) for path in ran] or [folder])
        found = ((each, _settings_in(each, files)) for each in _folders_of(f"{start}/file".lstrip("/")))
        self._root, self._settings = next(((f, s) for f, s in found if s is not None), (folder, {}))

    def has_file(self, path: str) -> bool:
        """Whether the runner, given no arguments, is meant to run this file's tests."""
        names = self._words("python_files") or (_PYTEST_FILES if self._uses_pytest else _UNITTEST_FILES)
        if not (path.endswith(".py") and any(_is_named(path, pattern) for pattern in names)):
            return False
        if not DEFINES_TESTS.search(self._files[path]) and b"class Test" not in self._files[path]:
            return False
        if path in self._ran:
            return True
        roots = [self._from_root(each) for each in self._words("testpaths")]
        # What lies on the way to a test that did run, or to one of the test paths, is part of the suite.
        folders = [
            folder
            for folder in _folders_of(path)
            if folder not in self._folders_that_ran
            and not any(f"{r}/".startswith(f"{folder}/") for r in roots)
        ]
        return (
            any(_covers(root, path) for root in roots or [self._root])
            and not any(map(self._is_set_aside, folders))
            and not any(_covers(pattern, path) for pattern in self._ignored(path))
        )

    def has_test(self, test: str) -> bool:
        """The runner applies the project's markers itself, but not its `--deselect` and `-k`."""
        unwanted = (word for each in self._option("-k") for word in re.findall(r"\bnot[\s(]+(\w+)", each))
        return not (
            any(test.startswith(self._from_root(prefix)) for prefix in self._option("--deselect"))
            or any(word.lower() in test.lower() for word in unwanted)
        )

    @cached_property
    def _folders_that_ran(self) -> set[str]:
        return {"", *(folder for path in self._ran for folder in _folders_of(path))}

    @cached_property
    def _source_names(self) -> set[str]:
        paths = (PurePosixPath(path) for path in self._files if path.endswith(".py"))
        sources = (p for p in paths if not any(part.startswith(("test", "conftest")) for part in p.parts))
        return {name for path in sources for name in path.with_suffix("").parts[1:]}

    def _is_set_aside(self, folder: str) -> bool:
        if any(_is_named(folder, pattern) for pattern in self._words("norecursedirs") or _NOT_ENTERED):
            return True
        outer, name = posixpath.split(folder)
        # tests/data holds real tests if the source has a `data` for them to be about.
        mirrors_the_source = "test" in outer and name in self._source_names
        return bool(_NOT_THE_SUITE.fullmatch(name)) and not mirrors_the_source

    def _ignored(self, path: str) -> Iterator[str]:
        yield from map(self._from_root, [*self._option("--ignore"), *self._option("--ignore-glob")])
        for folder in _folders_of(path):
            if folder not in self._ignored_by:
                names = _collect_ignore(self._files.get(posixpath.join(folder, "conftest.py"), b""))
                self._ignored_by[folder] = [posixpath.normpath(posixpath.join(folder, n)) for n in names]
            yield from self._ignored_by[folder]

    def _option(self, name: str) -> list[str]:
        words = self._words("addopts")
        joined = [word.removeprefix(f"{name}=") for word in words if word.startswith(f"{name}=")]
        return joined + [value for option, value in pairwise(words) if option == name]

    def _words(self, setting: str) -> list[str]:
        value = self._settings.get(setting, "")
        try:
            return [str(each) for each in value] if isinstance(value, list) else shlex.split(str(value))
        except ValueError:
            return []

    def _from_root(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._root, path))


def _folders_of(path: str) -> list[str]:
    """Innermost first. The last is the root, which is empty."""
    parts = path.split("/")
    return ["/".join(parts[:length]) for length in reversed(range(len(parts)))]


def _is_named(path: str, pattern: str) -> bool:
    return (
        fnmatchcase(f"/{path}", f"*/{pattern}")
        if "/" in pattern
        else fnmatchcase(posixpath.basename(path), pattern)
    )


def _covers(pattern: str, path: str) -> bool:
    patterns = {pattern, pattern.replace("**/", "")}
    return pattern in ("", ".") or any(
        fnmatchcase(each, p) for each in (path, *_folders_of(path)) for p in patterns
    )


def _settings_in(folder: str, files: Mapping[str, bytes]) -> Mapping[str, object] | None:
    for name, sections in _SETTINGS.items():
        text = files.get(posixpath.join(folder, name), b"").decode("utf-8-sig", errors="replace")
        for section in sections if "pytest" in text else ():
            with suppress(ValueError, KeyError, TypeError, RecursionError, configparser.Error):
                if name.endswith(".toml"):
                    table = tomllib.loads(text)
                    for key in section.split("."):
                        table = table[key]
                    return dict(table)
                parser = configparser.ConfigParser(interpolation=None, strict=False)
                parser.read_file(text.splitlines())
                return dict(parser[section])
    return None


def _collect_ignore(conftest: bytes) -> list[str]:
    """Each string that may go into `collect_ignore` or `collect_ignore_glob`, under whatever condition."""
    if b"collect_ignore" not in conftest:
        return []
    try:
        nodes = list(ast.walk(parse_python(conftest)))
    except (SyntaxError, ValueError):
        return []
    simple = (
        node for node in nodes if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr)
    )
    parts = (part for node in simple if "collect_ignore" in ast.unparse(node) for part in ast.walk(node))
    return [p.value for p in parts if isinstance(p, ast.Constant) and isinstance(p.value, str) and p.value]
