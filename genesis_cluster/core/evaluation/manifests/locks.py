"""The versions that a lock file pins, by package."""

import json
import tomllib
from collections.abc import Callable

from packaging.utils import canonicalize_name

from genesis_cluster.core.evaluation.manifests.declared import table

Pins = dict[str, set[str]]


def _toml_pins(text: str) -> Pins:
    pins: Pins = {}
    packages = tomllib.loads(text).get("package")
    for package in map(table, packages if isinstance(packages, list) else []):
        source = table(package, "source")
        # The project locks itself too, and its version changes with every release.
        local = source.keys() & {"editable", "virtual", "directory"} or source.get("type") == "directory"
        if not local and "name" in package and "version" in package:
            pins.setdefault(canonicalize_name(str(package["name"])), set()).add(str(package["version"]))
    return pins


def _npm_pins(text: str) -> Pins:
    document = json.loads(text)
    packages = {
        path.removeprefix("node_modules/"): package
        for path, package in table(document, "packages").items()
        if path.startswith("node_modules/")
    } or table(document, "dependencies")
    return {
        f"npm:{name}": {str(each["version"])} for name, each in packages.items() if "version" in table(each)
    }


def _pipenv_pins(text: str) -> Pins:
    groups = (table(group) for name, group in table(json.loads(text)).items() if name != "_meta")
    return {
        canonicalize_name(name): {str(each["version"]).removeprefix("==")}
        for group in groups
        for name, each in group.items()
        if "version" in table(each)
    }


LOCK_FILES: dict[str, Callable[[str], Pins]] = {
    "uv.lock": _toml_pins,
    "poetry.lock": _toml_pins,
    "pdm.lock": _toml_pins,
    "Pipfile.lock": _pipenv_pins,
    "package-lock.json": _npm_pins,
    "npm-shrinkwrap.json": _npm_pins,
}
