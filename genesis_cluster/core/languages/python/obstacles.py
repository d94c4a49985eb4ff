"""What a Python suite lacks: an environment, or the packages that the project declares."""

import posixpath
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from genesis_cluster.core.languages.port import Files, Obstacle, TestCommand
from genesis_cluster.core.languages.python.detection import installer
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.core.workspace.virtualenvs import find_virtualenv


def obstacles(tree: Tree, test: TestCommand) -> Iterator[Obstacle]:
    if not (python := test.python):
        return
    installed = {canonicalize_name(re.split(r"-|\.egg", name)[0]) for name in python.distributions()}
    missing = [
        name for name in _declared(tree.files, test.folder) if canonicalize_name(name) not in installed
    ]
    runners = {"pytest": " -m pytest", "django": " manage.py test"}
    missing += [name for name, words in runners.items() if words in test.command and not python.has(name)]
    how = installer(tree.files, test.folder)
    makes_one = bool(how) and "pip install" not in how
    if find_virtualenv(tree.path, test.folder):
        if missing:
            remedy = f"Install them there{f' (try {how})' if how else ''}."
            yield Obstacle(f"not installed in {python.executable}: {Obstacle.some(missing)}", remedy)
    elif missing or makes_one:
        lacks = f", and {python.executable} lacks {Obstacle.some(missing)}" if missing else ""
        own = "Make one with `python -m venv .venv`, and install the project's dependencies in it."
        yield Obstacle(f"there is no virtualenv{lacks}", f"Run {how}." if makes_one else own)


def _declared(files: Files, folder: str) -> Iterator[str]:
    """Those that every platform needs."""

    def text(name: str) -> str:
        return files.get(posixpath.join(folder, name), b"").decode("utf-8-sig", "ignore").replace("\0", "")

    lines = [line.partition("#")[0].strip(" \t\\") for line in text("requirements.txt").splitlines()]
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        lines += tomllib.loads(text("pyproject.toml"))["project"]["dependencies"]
    for line in lines:
        with suppress(InvalidRequirement, TypeError):
            if not (requirement := Requirement(line)).marker:
                yield requirement.name
