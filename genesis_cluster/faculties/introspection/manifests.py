"""What a project's manifests declare: requirements, source folders and commands."""

import ast
import configparser
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.utils import canonicalize_name

from genesis_cluster.base.parsing import parse_python

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_REQUIREMENT_FILE = re.compile(r"(.*/)?([^/]*requirements[^/]*|requirements/[^/]+)\.(txt|in)")
_REQUIREMENT = re.compile(r"(?:.*#egg=|\s*)([A-Za-z0-9][\w.-]*)")
_ENTRY_POINT = re.compile(r"([\w.]+)\s*:\s*\w")
_REQUIREMENT_KEYS = ("dependencies", "dependency-groups", "requires", "packages")
_ROOT_KEYS = (
    "tool.setuptools.package-dir.",
    "tool.setuptools.packages.find.where",
    "tool.pytest.ini_options.pythonpath",
    "tool.pytest.pythonpath",
    "tool.poetry.packages.from",
    "tool.maturin.python-source",
)


@dataclass
class Manifests:
    requirements: set[str] = field(default_factory=set)
    """Distributions of every extra and group."""
    declares_requirements: bool = False
    roots: set[tuple[str, ...]] = field(default_factory=set)
    entry_points: set[str] = field(default_factory=set)
    problems: dict[str, str] = field(default_factory=dict)

    def require(self, lines: Iterable[str]) -> None:
        self.declares_requirements = True
        self.requirements |= {canonicalize_name(m[1]) for line in lines if (m := _REQUIREMENT.match(line))}


def read_manifests(root: Path, paths: Iterable[str]) -> Manifests:
    found = Manifests()
    for path in paths:
        folder, name = posixpath.split(path)
        if name in _PROJECT_FILES:
            found.roots.add(PurePosixPath(folder).parts)
        try:
            if name in ("pyproject.toml", "Pipfile"):
                _read_toml(found, folder, tomllib.loads((root / path).read_text("utf-8-sig")))
            elif name == "setup.cfg":
                _read_setup_cfg(found, (root / path).read_text("utf-8-sig"))
            elif name == "setup.py":
                _read_setup_py(found, (root / path).read_bytes())
            elif _REQUIREMENT_FILE.fullmatch(path):
                found.require((root / path).read_text("utf-8-sig").splitlines())
        except (OSError, ValueError, RecursionError, configparser.Error) as error:
            found.problems[path] = str(error).partition("\n")[0]
    return found


def _read_toml(found: Manifests, folder: str, document: dict[str, Any]) -> None:
    if "project" in document:
        found.require([])
    for keys, text in _strings(document, ()):
        if ".".join(keys) in _ROOT_KEYS:
            found.roots.add(PurePosixPath(posixpath.normpath(posixpath.join(folder, text))).parts)
        elif any(key.endswith(("scripts", "entry-points", "plugins")) for key in keys):
            found.entry_points.update(_ENTRY_POINT.findall(text))
        elif tables := [at for at, key in enumerate(keys) if key.endswith(_REQUIREMENT_KEYS)]:
            # Poetry and Pipenv have the name as a key, and the others in the value.
            by_key = "poetry" in keys or tables[0] == 0
            found.require([text, *keys[tables[0] + 1 :][:by_key]])


def _strings(value: object, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, str):
        yield keys, value
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each, keys)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _strings(each, (*keys, key))


def _read_setup_cfg(found: Manifests, text: str) -> None:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    for section in (name for name in parser if name.startswith("options")):
        for key, value in parser[section].items():
            if "require" in section + key:
                found.require(value.splitlines())
            found.entry_points.update(_ENTRY_POINT.findall(value))


def _read_setup_py(found: Manifests, content: bytes) -> None:
    """It is never run, so any string may be a requirement. Its errors are named with the modules'."""
    with suppress(SyntaxError):
        constants = (node.value for node in ast.walk(parse_python(content)) if isinstance(node, ast.Constant))
        lines = [line for text in constants if isinstance(text, str) for line in text.splitlines()]
        found.entry_points.update(_ENTRY_POINT.findall("\n".join(lines)))
        if b"install_requires" in content:
            found.require(lines)
