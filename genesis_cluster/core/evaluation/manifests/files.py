"""Which files declare dependencies, and where in them a declaration stands."""

import configparser
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from genesis_cluster.core.evaluation.manifests.conda import read_environment
from genesis_cluster.core.evaluation.manifests.declared import Declared, Role
from genesis_cluster.core.evaluation.manifests.locks import LOCK_FILES, Pins
from genesis_cluster.core.evaluation.manifests.npm import read_package_json
from genesis_cluster.core.evaluation.manifests.pip import (
    read_requirements_file,
    read_setup_cfg,
    read_setup_py,
)
from genesis_cluster.core.evaluation.manifests.pyproject import read_pipfile, read_pyproject

_READERS: dict[str, Callable[[str], Iterable[Declared]]] = {
    "pyproject.toml": read_pyproject,
    "Pipfile": read_pipfile,
    "setup.cfg": read_setup_cfg,
    "setup.py": read_setup_py,
    "package.json": read_package_json,
    "environment.yml": read_environment,
    "environment.yaml": read_environment,
}
_REQUIREMENTS = re.compile(
    r"(?i)(.*[/_.-])?(requirements?|reqs|constraints)([_.-][^/]*|/[^/]+)?\.(txt|in|pip)"
)
_RUN_TIME_WORDS = {
    "requirements",
    "requirement",
    "reqs",
    "base",
    "common",
    "core",
    "default",
    "main",
    "prod",
    "production",
    "runtime",
}
_SIDE_FOLDERS = re.compile(
    r"(^|/)(docs?|examples?|samples?|tests?|benchmarks?|scripts|tools|\.?ci|\.github)/"
)
_DATA_FOLDERS = re.compile(r"(^|/)(_*fixtures?_*|test_?data|node_modules)/")
_MALFORMED = (ValueError, SyntaxError, RecursionError, MemoryError, configparser.Error)


def is_manifest(path: str) -> bool:
    named = PurePosixPath(path).name in _READERS or _REQUIREMENTS.fullmatch(path)
    return bool(named) and not _DATA_FOLDERS.search(path)


def declarations(path: str, content: bytes) -> list[Declared]:
    with suppress(*_MALFORMED):
        return _declarations(path, content)
    return []


def pins(path: str, content: bytes) -> Pins:
    with suppress(*_MALFORMED):
        return _pins(path, content)
    return {}


def why_unreadable(path: str, content: bytes) -> str:
    """Empty for a file that can be read, and for one that is about something else."""
    try:
        _declarations(path, content)
        _pins(path, content)
    except _MALFORMED as error:
        return " ".join(str(error).split())[:200] or "it is nested too deeply"
    return ""


def _declarations(path: str, content: bytes) -> list[Declared]:
    file = PurePosixPath(path)
    if not is_manifest(path):
        return []
    if file.name in _READERS:
        found = list(_READERS[file.name](decode(content)))
    else:
        found = list(read_requirements_file(decode(content), _role_of(PurePosixPath(path.lower()))))
    if _SIDE_FOLDERS.search(path):
        return [replace(each, role=Role.OTHER) if each.role is Role.RUN_TIME else each for each in found]
    return found


def _pins(path: str, content: bytes) -> Pins:
    reader = LOCK_FILES.get(PurePosixPath(path).name)
    return reader(decode(content)) if reader and not _DATA_FOLDERS.search(path) else {}


def decode(content: bytes) -> str:
    """Names and versions are ASCII, so this also does for the UTF-16 of `pip freeze >` in PowerShell."""
    return content.decode("utf-8-sig", "ignore").replace("\0", "")


def line_of(declared: Declared, before: bytes, after: bytes) -> int:
    """The TOML, JSON and INI parsers keep no positions. Zero if the name is nowhere to be seen."""
    if declared.line:
        return declared.line
    old = set(decode(before).split("\n"))
    versions = declared.versions.replace(" ", "").split(",")[0]
    ranked = [
        (declared.text not in line and versions not in line.replace(" ", ""), line in old, number)
        for number, line in enumerate(decode(after).split("\n"), 1)
        if re.search(_name_pattern(declared.name), line, re.IGNORECASE)
    ]
    return min(ranked)[2] if ranked else 0


def line_of_pin(name: str, version: str, content: bytes) -> int:
    text = decode(content)
    entry = rf'"(node_modules/)?{_name_pattern(name)}"(: \{{)?\s+("name".*\s+)?(?="?version"?\s*[:=]\s*'
    found = re.search(rf'{entry}"(==)?{re.escape(version)}")', text, re.IGNORECASE)
    return text.count("\n", 0, found.end()) + 1 if found else 0


def _name_pattern(name: str) -> str:
    if name == "python":
        return r"\b(requires-python|python_requires|python(_full)?_version|python)\s*=(?!=)"
    spelled = "[-_.]+".join(map(re.escape, name.removeprefix("npm:").split("-")))
    return rf"(?<![\w.-]){spelled}(?![\w.-])"


def _role_of(file: PurePosixPath) -> Role:
    if "constraints" in file.stem or file.parent.name == "constraints":
        return Role.CONSTRAINT
    return Role.RUN_TIME if set(re.split(r"[_.-]", file.stem)) <= _RUN_TIME_WORDS else Role.OTHER
