"""The secrets that a project's tests can reach: in its files, in mounted files and in passed variables."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from genesis_cluster.base.secrets.known_secrets import KnownSecrets, Value, assignments
from genesis_cluster.base.secrets.secret_files import is_dotenv, is_secret_file
from genesis_cluster.core.workspace.listing import is_virtualenv
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.core.workspace.variables import passed_variables
from genesis_cluster.v1.workspace_pb2 import Environment, FileMode, FileState

LARGEST_BYTES = 1 << 20
# How many levels of a mounted folder are searched. Toolchains are mounted too, and they are large.
DEPTH_INSIDE, DEPTH_OUTSIDE = 4, 2
WITHHELD = "REDACTED"
_PACKAGES = ("node_modules", "site-packages", "dist-packages", ".git")


class ProjectSecrets:
    def __init__(self, tree: Tree, environment: Environment) -> None:
        self._tree = tree
        self._environment = environment

    @cached_property
    def files(self) -> frozenset[str]:
        """The snapshot's files that hold secrets. A link of such a name stands for its target."""
        tree, found = self._tree, set()
        for path in filter(is_secret_file, tree.modes):
            if tree.modes[path] == FileMode.FILE_MODE_SYMLINK:
                target = os.fsdecode(tree.state(path).content)
                path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
            if path in tree.files:
                found.add(path)
        return frozenset(found)

    @cached_property
    def mounted(self) -> list[Path]:
        root = Path(self._environment.root)
        found: list[Path] = []
        for mount in map(root.joinpath, self._environment.mounts):
            found += _secret_files(mount, DEPTH_INSIDE if mount.is_relative_to(root) else DEPTH_OUTSIDE)
        return found

    @cached_property
    def known(self) -> KnownSecrets:
        contents = [self._tree.files[path][:LARGEST_BYTES] for path in self.files]
        values = _values_in([*contents, *_contents(self.mounted)])
        values += [Value(*pair) for pair in passed_variables(self._environment.variables).items()]
        return _other_than_names(values, [self._environment.root, *self._tree.modes])

    def emptied_files(self) -> list[FileState]:
        """The snapshot's secret files without their secrets. A `.env` keeps its names, so that code runs."""
        states = [self._tree.state(path) for path in sorted(self.files)]
        for state in states:
            uncommented = re.sub(r"(?m)^[ \t]*#.*", "", _text(state.content))
            values = assignments(uncommented) if is_dotenv(state.path) else ()
            named = (value for value in values if re.fullmatch(r"[A-Za-z_]\w*", value.name))
            state.content = "".join(f"{value.name}={_harmless(value)}\n" for value in named).encode()
        return states

    def emptied_environment(self) -> Environment:
        """Without the mounted secret files, and the passed variables' values."""
        environment = Environment()
        environment.CopyFrom(self._environment)
        environment.concealed.extend(filter(str.isprintable, map(str, self.mounted)))
        if environment.HasField("kit"):
            environment.kit.without_secrets = True
        for name, text in passed_variables(self._environment.variables).items():
            environment.variables[name] = _harmless(Value(name, text))
        return environment


def secrets_in_folder(root: Path, paths: Iterable[str]) -> KnownSecrets:
    """Those of a working tree, ignored or not. `paths` are its files."""
    values = _values_in(_contents(_secret_files(root, DEPTH_INSIDE)))
    return _other_than_names(values, [str(root), *paths])


def secret_files_in_kit(kit: Tree) -> list[Path]:
    outputs = (path for path in kit.modes if path.startswith("root/") and is_secret_file(path))
    return [kit.path / path for path in outputs if set(path.split("/")).isdisjoint(_PACKAGES)]


def _contents(files: Iterable[Path]) -> Iterator[bytes]:
    for file in files:
        with suppress(OSError), file.open("rb") as opened:
            yield opened.read(LARGEST_BYTES)


def _values_in(contents: Iterable[bytes]) -> list[Value]:
    return [value for content in contents for value in assignments(_text(content))]


def _other_than_names(values: list[Value], files: list[str]) -> KnownSecrets:
    """A value may be the project's name, and a file whose path is masked cannot be asked for."""
    paths = "/".join(files) if values else ""
    names = set(re.split(r"[/._-]", paths)) | set(re.split(r"[/.]", paths))
    return KnownSecrets(each for each in values if each.text not in (names if each.is_credential else paths))


def _harmless(value: Value) -> str:
    return value.text if value.is_trivial and not value.is_credential else WITHHELD


def _text(content: bytes) -> str:
    """Empty for a binary file. Without its zero bytes, the UTF-16 of PowerShell's `>` reads as ASCII."""
    text = content.decode("utf-8-sig", "ignore").replace("\0", "")
    return "" if b"\0" in content and re.search(r"[\x01-\x08]", text) else text


def _secret_files(path: Path, depth: int) -> Iterator[Path]:
    if is_secret_file(str(path)) and os.path.isfile(path):
        yield path
    elif depth and path.name not in _PACKAGES and not is_virtualenv(path):
        with suppress(OSError), os.scandir(path) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) or is_secret_file(entry.path):
                    yield from _secret_files(Path(entry.path), depth - 1)
