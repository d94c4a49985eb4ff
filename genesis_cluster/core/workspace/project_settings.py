"""Reads a project's settings from `genesis.toml`, or `[tool.genesis]` in `pyproject.toml`."""

import difflib
import os
import posixpath
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from genesis_cluster.config import setting_name, split_commas, split_lines
from genesis_cluster.core.workspace.git_objects import SUBMODULE, list_commit, read_blobs
from genesis_cluster.core.workspace.programs import split_command
from genesis_cluster.core.workspace.snapshot import MAX_FILE_BYTES
from genesis_cluster.core.workspace.states import mode_of, read_state
from genesis_cluster.errors import InputError
from genesis_cluster.v1.workspace_pb2 import FileMode, FileState

OWN_FILE = "genesis.toml"
PYPROJECT = "pyproject.toml"
COMMANDS = ("test", "setup_command")
LISTS = ("protect", "allow", "mounts", "pass_variables")
_MENTION = re.compile(rb"""tool["' ]*\.["' ]*genesis\b""", re.IGNORECASE)

ReadFile = Callable[[str], FileState]


@dataclass(frozen=True)
class ProjectSettings:
    values: Mapping[str, Any] = field(default_factory=dict)
    source: str = field(default="", compare=False)
    """The file and its version, in words. Empty if the project has no settings."""
    shadows_pyproject: bool = field(default=False, compare=False)


def settings_on_disk(root: Path) -> ProjectSettings:
    return read_settings(lambda path: read_state(root, path))


def settings_in_commit(root: Path, commit: str) -> ProjectSettings:
    def read(path: str) -> FileState:
        entry = list_commit(root, commit, path).get(path)
        if entry is None or entry.mode == SUBMODULE:
            return FileState(path=path, absent=True)
        content = read_blobs(root, {path: entry}, MAX_FILE_BYTES)[path]
        return FileState(path=path, content=content, mode=mode_of(int(entry.mode, 8)))

    return read_settings(read, f" as of commit {commit[:7]}")


def read_settings(read: ReadFile, version: str = "") -> ProjectSettings:
    own, pyproject = (_follow(read, name) for name in (OWN_FILE, PYPROJECT))
    if own.mode == FileMode.FILE_MODE_SYMLINK:
        raise _bad(
            f"{OWN_FILE}{version} is a symlink that leads to no file of the project", "Make it a file."
        )
    table = _pyproject_table(pyproject.content, PYPROJECT + version)
    if not own.absent:
        source = OWN_FILE + version
        return ProjectSettings(_checked(_parse(own.content, source), source), source, table is not None)
    if table is None:
        return ProjectSettings()
    source = f"[tool.genesis] of {PYPROJECT}{version}"
    if not isinstance(table, dict):
        raise _bad(f"{source} is not a table", "Write the line [tool.genesis], and the settings under it.")
    return ProjectSettings(_checked(table, source), source)


def settings_differ(path: str, before: bytes | None, after: bytes | None) -> bool:
    if path != PYPROJECT:
        return path == OWN_FILE and before != after
    try:
        return _pyproject_table(before or b"", path) != _pyproject_table(after or b"", path)
    except InputError:
        return True


def _follow(read: ReadFile, name: str) -> FileState:
    """A symlink is followed only to a file of the project."""
    state = read(name)
    if state.mode != FileMode.FILE_MODE_SYMLINK:
        return state
    path = posixpath.normpath(os.fsdecode(state.content))
    if path.partition("/")[0] in ("", ".", "..", ".git") or not path.isprintable():
        return state
    return state if (target := read(path)).absent else target


def _pyproject_table(content: bytes, source: str) -> object:
    try:
        tools = _parse(content, source).get("tool")
    except InputError:
        # A broken file that has nothing for Genesis may be what the change mends.
        if _MENTION.search(content.replace(b"\0", b"")):
            raise
        return None
    tables = tools.items() if isinstance(tools, dict) else ()
    return next((table for name, table in tables if name.lower() == "genesis"), None)


def _parse(content: bytes, source: str) -> dict[str, Any]:
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        advice = 'Save it as UTF-8, with lines such as: test = "pytest"'
        raise _bad(f"{source} is not valid TOML: {error}", advice) from None


def _checked(table: Mapping[str, object], source: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in table.items():
        name, where = setting_name(key), f"{key[:80]!r} in {source}"
        if name in values:
            raise _bad(f"{where} is given twice", "Keep one.")
        if name in COMMANDS:
            values[name] = _command(name, value, where)
        elif name == "services":
            values[name] = _services(value, where)
        elif name in LISTS:
            values[name] = _names(name, value, where)
        else:
            raise _unknown(name, value, where)
    return values


def _command(name: str, value: object, where: str) -> str:
    if not isinstance(value, str) or "\0" in value or (name == "test" and not value.strip()):
        raise _bad(f"{where} cannot be {value!r:.200}", f'Give one shell command: {name} = "..."')
    if "\N{NO-BREAK SPACE}" in value:
        raise _bad(f"{where} holds a no-break space, as text from a web page may", "Type its spaces again.")
    try:
        split_command(value)
    except InputError as error:
        raise InputError("bad_setting", f"{where}: {error.message}") from None
    return value


def _services(value: object, where: str) -> list[str]:
    items = split_lines(value)
    if isinstance(items, list) and all(
        isinstance(each, str) and each.strip() and "\0" not in each for each in items
    ):
        return [_command("services", each, where) for each in items]
    raise _bad(
        f"{where} cannot be {value!r:.200}", 'Give a list of shell commands: services = ["...", "..."]'
    )


def _names(name: str, value: object, where: str) -> list[str]:
    items = split_commas(value)
    if isinstance(items, list) and all(
        isinstance(each, str) and each and each.isprintable() for each in items
    ):
        return items
    raise _bad(f"{where} cannot be {value!r:.200}", f'Give a list of strings: {name} = ["...", "..."]')


def _unknown(name: str, value: object, where: str) -> InputError:
    known = (*COMMANDS, "services", *LISTS)
    if isinstance(value, dict):
        advice = "Write the settings with no heading of their own above them."
    elif near := difflib.get_close_matches(name.replace("test_command", "test"), known, n=1):
        advice = f"Did you mean '{near[0]}'?"
    else:
        advice = f"A project can set {', '.join(known)}. The rest belong in the home's config.toml."
    return _bad(f"{where} is not a project setting", advice)


def _bad(problem: str, advice: str) -> InputError:
    return InputError("bad_setting", f"{problem}\n{advice}")
