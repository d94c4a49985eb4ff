"""The versions of this instance, each one signed file. A file without a true signature does not count."""

import hashlib
import re
import shutil
from pathlib import Path

from genesis_cluster.base import integrity
from genesis_cluster.base.enums import enum_name
from genesis_cluster.base.home import Home
from genesis_cluster.base.signing import is_signed, sign
from genesis_cluster.core.workspace.states import write_states
from genesis_cluster.errors import Conflict, InputError
from genesis_cluster.stored.version_pb2 import Version

PACKAGE = "genesis_cluster"
PROPOSERS = f"{PACKAGE}/core/proposers/"
SIGNATURE_BYTES = 32
# The modules that a version may name, as 0.1.0 had them.
_MOVED = {"proposers": "core/proposers", "ports": "core/ports", "tokens": "base/token_counts"}
_OLD_NAME = re.compile(rf"\b{PACKAGE}([./])({'|'.join(_MOVED)})\b")


def base_digest() -> str:
    """Unlike a node's build, it is the same after the same code has been installed again."""
    files = integrity.fingerprints(integrity.ROOT, [PACKAGE])
    files.pop(integrity.MANIFEST, None)
    return hashlib.sha256(ascii(sorted(files.items())).encode()).hexdigest()


def lay_out(version: Version, folder: Path) -> Path:
    """Write the version's proposers under `folder`, and return what goes on the path of `core`."""
    shutil.copytree(integrity.ROOT / PROPOSERS, folder / PROPOSERS)
    write_states(folder, [file for file in version.files if file.path.startswith(PROPOSERS)])
    return (folder / PROPOSERS).parent


class Versions:
    def __init__(self, home: Home) -> None:
        self._home = home

    def all(self) -> list[Version]:
        """Newest first."""
        signed = filter(None, map(self._read, self._files()))
        return sorted(signed, key=lambda version: -version.created.ToNanoseconds())

    def installed(self) -> list[Version]:
        """The one in use, and then its ancestors."""
        return [version for version in self.all() if version.fate == Version.FATE_INSTALLED]

    def current(self) -> Version | None:
        return next(iter(self.installed()), None)

    def find(self, prefix: str) -> Version:
        found = [version for version in self.all() if prefix and version.id.startswith(prefix)]
        if len(found) != 1:
            raise InputError(
                "unknown_version",
                f"{prefix[:64]!r} does not name one version that has passed its checks\n"
                "`genesis self versions` lists them, and `genesis self improve` makes one.",
            )
        return found[0]

    def installable(self, version_id: str) -> Version:
        version, current = self.find(version_id), self.current()
        if version.fate != Version.FATE_CHECKED:
            problem = f"is marked {enum_name(Version.Fate, version.fate)}"
        elif version.parent != (current.id if current else "") or version.base != base_digest():
            problem = "was checked on other code than is now in use"
        else:
            return version
        raise Conflict("not_installable", f"version {version.id} {problem}\n{how_to_retry(version)}")

    def save(self, version: Version) -> None:
        content = version.SerializeToString()
        self._home.versions.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self._home.versions / f"{version.id}.draft"
        draft.write_bytes(sign(self._home, _purpose(version.id), content) + content)
        draft.replace(draft.with_suffix(".version"))

    def mark(self, version: Version, fate: Version.Fate.ValueType, note: str = "") -> None:
        version.fate, version.note = fate, note
        self.save(version)

    def remove_unsigned(self) -> list[Path]:
        """Returns where the files with a false signature now are."""
        return [file.replace(file.with_suffix(".unsigned")) for file in self._files() if not self._read(file)]

    def _files(self) -> list[Path]:
        return [file for file in self._home.versions.glob("*.version") if file.is_file()]

    def _read(self, file: Path) -> Version | None:
        stored = file.read_bytes()
        signature, content = stored[:SIGNATURE_BYTES], stored[SIGNATURE_BYTES:]
        signed = is_signed(self._home, _purpose(file.stem), content, signature)
        return _in_current_layout(Version.FromString(content)) if signed else None


def how_to_retry(version: Version) -> str:
    return f"To check it again: genesis self versions {version.id} --patch | genesis self improve --patch -"


def _in_current_layout(version: Version) -> Version:
    """A version from 0.1.0 is never run as it is, but its patch can be checked again."""

    def moved(found: re.Match[str]) -> str:
        return f"{PACKAGE}/{_MOVED[found[2]]}".replace("/", found[1])

    version.patch = _OLD_NAME.sub(moved, version.patch)
    for file in version.files:
        file.path = _OLD_NAME.sub(moved, file.path)
    return version


def _purpose(version_id: str) -> str:
    """With the id in it, a copy of a file under another name is not a second version."""
    return f"version {version_id!a}"
