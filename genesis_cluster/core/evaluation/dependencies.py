"""Finds the dependencies that a change declares and the environment lacks. No test ran with those."""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from genesis_cluster.core.evaluation.manifests.declared import Declared, Role, table
from genesis_cluster.core.evaluation.manifests.files import declarations, line_of, line_of_pin, pins
from genesis_cluster.core.evaluation.manifests.ranges import poetry_range
from genesis_cluster.core.ports import Box
from genesis_cluster.core.sandbox.suite import Suite

SECONDS = 60

LIST = """
import sys
print("python", "%d.%d.%d" % sys.version_info[:3])
from importlib.metadata import distributions
for found in distributions():
    try:
        metadata = found.metadata
        print(metadata["Name"] or "", metadata["Version"] or "")
    except Exception:
        pass
"""
_PACKAGE_HEADING = re.compile(r"^==> .*node_modules/(.+)/package\.json <==$", re.MULTILINE)


@dataclass(frozen=True)
class Unmet:
    path: str
    line: int
    requirement: str
    installed: str
    """The version that is there, or ""."""
    optional: bool
    """It is not needed at run time, and the tests ran without its earlier form too."""


def unmet_requirements(
    before: Mapping[str, bytes], after: Mapping[str, bytes], installed: Callable[[], Mapping[str, str]]
) -> list[Unmet]:
    """`before` and `after` hold the changed files. `installed` is called only if a requirement changed."""
    installed = cache(installed)
    earlier: dict[str, list[tuple[str, Declared]]] = {}
    for path, content in before.items():
        for declared in declarations(path, content):
            earlier.setdefault(declared.name, []).append((path, declared))
    unmet: list[Unmet] = []
    for path, content in after.items():
        for declared in declarations(path, content):
            namesakes = earlier.get(declared.name, [])
            if not _is_unmet(declared, [old for _, old in namesakes], installed):
                continue
            version = installed().get(declared.name, "")
            replaced = [old for place, old in namesakes if place == path] or [old for _, old in namesakes]
            optional = declared.role is not Role.RUN_TIME and not _relied_on(version, replaced, installed())
            line = line_of(declared, before.get(path, b""), content)
            unmet.append(Unmet(path, line, declared.text, version, optional))
        if path in before:
            unmet += _moved_pins(path, before[path], content, installed)
    return sorted(dict.fromkeys(unmet), key=lambda each: (each.path, each.line))


def _is_unmet(
    new: Declared, namesakes: Sequence[Declared], installed: Callable[[], Mapping[str, str]]
) -> bool:
    # Moving a requirement changes nothing, unless it comes to be needed at run time.
    alike = [old for old in namesakes if old.versions == new.versions]
    alike = [old for old in alike if old.role is Role.RUN_TIME or new.role is not Role.RUN_TIME]
    if any((old.marker, old.pythons) == (new.marker, new.pythons) for old in alike):
        return False
    packages = installed()
    if not _applies(new, packages) or any(_applies(old, packages) for old in alike):
        return False
    if new.name not in packages:
        return new.role is not Role.CONSTRAINT
    return not (new.admits and new.admits(packages[new.name]))


def _relied_on(version: str, replaced: Sequence[Declared], packages: Mapping[str, str]) -> bool:
    """Whether the package is installed, and nothing shows that it came from elsewhere."""
    met = [not old.admits or old.admits(version) for old in replaced if _applies(old, packages)]
    return bool(version) and (not met or any(met))


def _applies(declared: Declared, packages: Mapping[str, str]) -> bool:
    """A condition that cannot be read is taken to hold."""
    variables: dict[str, str] = {}
    if python := packages.get("python"):
        variables = {"python_full_version": python, "python_version": ".".join(python.split(".")[:2])}
        if declared.pythons and (admits := poetry_range(declared.pythons)) and not admits(python):
            return False
    with suppress(ValueError, KeyError, RecursionError):
        return not declared.marker or Marker(declared.marker).evaluate(variables)
    return True


def _moved_pins(
    path: str, before: bytes, after: bytes, installed: Callable[[], Mapping[str, str]]
) -> Iterator[Unmet]:
    old = pins(path, before)
    for name, versions in pins(path, after).items():
        if (dropped := old.get(name, set()) - versions) and (version := installed().get(name, "")) in dropped:
            pinned = max(versions - old[name] or versions)
            shown = (
                f"{name.removeprefix('npm:')}@{pinned}" if name.startswith("npm:") else f"{name}=={pinned}"
            )
            yield Unmet(path, line_of_pin(name, pinned, after), shown, version, optional=False)


def installed_packages(suite: Suite) -> dict[str, str]:
    """Versions by canonical name, with npm's packages as "npm:NAME" and the interpreter as "python"."""
    environment = suite.workspace.environment
    nested = [mount for mount in environment.mounts if Path(mount).name == "node_modules"]
    packages: dict[str, str] = {}
    with suite.sandbox.open(suite.tree.path, suite.workspace, (), suite.cancel) as box:
        listed = list(_npm_packages(box, ["node_modules", *nested]))
        if environment.interpreter:
            listed += _python_packages(box, environment.interpreter)
    for name, version in listed:
        # The first is the one that an import finds.
        packages.setdefault(name, version)
    return packages


def _python_packages(box: Box, python: str) -> Iterator[tuple[str, str]]:
    for line in _output(box, shlex.join([python, "-c", LIST])).splitlines():
        if len(words := line.split()) == 2:
            yield canonicalize_name(words[0]), words[1]


def _npm_packages(box: Box, folders: Sequence[str]) -> Iterator[tuple[str, str]]:
    files = (f"{shlex.quote(folder)}/{names}/package.json" for folder in folders for names in ("*", "@*/*"))
    parts = _PACKAGE_HEADING.split(_output(box, f"tail -v -n +1 -- {' '.join(files)}"))
    for name, manifest in zip(parts[1::2], parts[2::2], strict=True):
        with suppress(ValueError, KeyError, RecursionError):
            yield f"npm:{name}", str(table(json.loads(manifest.lstrip("\ufeff")))["version"])


def _output(box: Box, command: str) -> str:
    """By way of a file, since a box drops the middle of a long output."""
    answer = box.exchange / "answer"
    # A command may leave a link in its place, so it is made anew and read by its descriptor.
    answer.unlink(missing_ok=True)
    with answer.open("x+", encoding="utf-8", errors="replace") as file:
        box.run(f"{command} > {shlex.quote(str(answer))}", {}, SECONDS)
        return file.read()
