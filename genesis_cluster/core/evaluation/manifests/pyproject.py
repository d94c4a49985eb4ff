"""The dependencies in pyproject.toml and in a Pipfile."""

import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

from packaging.utils import canonicalize_name

from genesis_cluster.core.evaluation.manifests.declared import Declared, Role, strings, table
from genesis_cluster.core.evaluation.manifests.pip import read_requirement, without_project
from genesis_cluster.core.evaluation.manifests.ranges import poetry_range

_SOURCES = ("git", "hg", "svn", "url", "file")
_REVISIONS = ("rev", "ref", "tag", "branch", "subdirectory")


def read_pyproject(text: str) -> list[Declared]:
    document = tomllib.loads(text)
    project, uv = table(document, "project"), table(document, "tool", "uv")
    poetry = table(document, "tool", "poetry")
    python = project.get("requires-python")
    lists = {
        Role.RUN_TIME: [project.get("dependencies"), [f"python{python}"] if python else []],
        Role.OTHER: [
            *table(project, "optional-dependencies").values(),
            *table(document, "dependency-groups").values(),
            *table(document, "tool", "pdm", "dev-dependencies").values(),
            uv.get("dev-dependencies"),
        ],
        Role.CONSTRAINT: [uv.get("constraint-dependencies"), uv.get("override-dependencies")],
    }
    found = [
        declared
        for role, groups in lists.items()
        for group in groups
        for item in strings(group)
        for declared in read_requirement(item, role)
    ]
    found += _read_table(table(poetry, "dependencies"), Role.RUN_TIME)
    found += _read_table(table(poetry, "dev-dependencies"), Role.OTHER)
    for name, group in table(poetry, "group").items():
        found += _read_table(table(group, "dependencies"), Role.RUN_TIME if name == "main" else Role.OTHER)
    found += (each for each in _read_table(table(uv, "sources"), Role.CONSTRAINT) if not each.admits)
    return without_project(found, project.get("name") or poetry.get("name"))


def read_pipfile(text: str) -> Iterator[Declared]:
    document = tomllib.loads(text)
    for key, wildcard in (("python_version", ".*"), ("python_full_version", "")):
        if version := table(document, "requires").get(key):
            yield from read_requirement(f"python=={version}{wildcard}", Role.RUN_TIME)
    for name in document:
        if name not in ("source", "requires", "scripts", "pipenv"):
            yield from _read_table(table(document, name), Role.RUN_TIME if name == "packages" else Role.OTHER)


def _read_table(packages: Mapping[str, Any], role: Role) -> Iterator[Declared]:
    """Each name has a range, a table, or a list of tables for different platforms."""
    for name, value in packages.items():
        for choice in value if isinstance(value, list) else [value]:
            fields = {"version": choice} if isinstance(choice, str) else table(choice)
            if not fields or "path" in fields:
                continue
            remote = any(key in fields for key in _SOURCES)
            source = " ".join(str(fields[key]) for key in (*_SOURCES, *_REVISIONS) if key in fields)
            versions = source if remote else str(fields.get("version", "*"))
            yield Declared(
                canonicalize_name(name),
                f"{name} {versions}",
                versions.replace(" ", ""),
                Role.OTHER if fields.get("optional") else role,
                None if remote else poetry_range(versions),
                _marker(fields),
                str(fields.get("python", "")),
            )


def _marker(fields: Mapping[str, Any]) -> str:
    parts = [fields[key] for key in ("markers", "marker") if key in fields]
    parts += [f"{key} {fields[key]}" for key in ("sys_platform", "os_name") if key in fields]
    if "platform" in fields:
        parts.append(f"sys_platform == '{fields['platform']}'")
    return " and ".join(f"({part})" for part in parts)
