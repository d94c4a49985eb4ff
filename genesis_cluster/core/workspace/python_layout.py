"""Where a Python keeps its libraries, read from its files. For one that may not be run."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_LIBRARY = re.compile(r"(?:python|pypy)(3\.(\d+))t?")


@dataclass(frozen=True)
class Layout:
    version: str
    user_base: str
    """Set if the user's own site-packages are in use."""
    prefixes: tuple[Path, ...]
    libraries: tuple[Path, ...]


def read_layout(program: Path) -> Layout:
    """As Python's `getpath` and `site` would find it. Empty for a script that only has Python's name."""
    prefix, real = program.parent.parent, Path(os.path.realpath(program))
    settings = _settings(prefix / "pyvenv.cfg")
    homes = [Path(settings["home"]).parent] if os.path.isabs(settings.get("home", "")) else []
    stated = settings.get("version") or settings.get("version_info") or ""
    hint = re.search(r"3\.\d+", f"{stated} {real.name}")
    standard = [
        folder
        for base in (*homes, real.parent.parent)
        for folder in _library_folders(base, hint[0] if hint else "")
        if os.path.isfile(folder / "os.py")
    ][:1]
    own = _library_folders(prefix, hint[0] if hint else "")[:1] if settings else []
    if not (named := own or standard):
        return Layout("", "", (prefix,) if settings else (), ())
    name = named[0].name
    bases = [folder.parent.parent for folder in standard]
    folders = [*standard, *(folder / "lib-dynload" for folder in standard)]
    folders += _site_packages([prefix], name) if settings else []
    user_base = Path(os.environ.get("PYTHONUSERBASE") or Path.home() / ".local")
    user_site = user_base / "lib" / name / "site-packages"
    if settings.get("include-system-site-packages", "true").lower() == "true":
        folders += [user_site, *_site_packages(bases, name)]
    libraries = {os.path.realpath(folder): folder for folder in reversed(folders) if os.path.isdir(folder)}
    number = name.removeprefix("python").removeprefix("pypy").removesuffix("t")
    return Layout(
        stated if stated.startswith(f"{number}.") else number,
        str(user_base) if user_site in libraries.values() else "",
        (prefix, *bases) if settings else tuple(bases),
        tuple(folder for folder in dict.fromkeys(folders) if folder in libraries.values()),
    )


def _settings(file: Path) -> dict[str, str]:
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        return {}
    lines = file.read_text("utf-8", "replace").replace("\0", "").splitlines()
    pairs = (line.partition("=") for line in lines)
    return {"home": ""} | {name.strip().lower(): value.strip() for name, _, value in pairs}


def _library_folders(prefix: Path, version: str) -> list[Path]:
    """Such as lib/python3.12: those of `version`, or without one all, the newest first."""
    parents = [folder for folder in (prefix / "lib", prefix / "lib64") if _is_readable_folder(folder)]
    found = [
        (int(match[2]), parent / name)
        for parent in parents
        for name in sorted(os.listdir(parent))
        if (match := _LIBRARY.fullmatch(name)) and version in ("", match[1])
    ]
    return [folder for _, folder in sorted(found, key=lambda pair: -pair[0])]


def _site_packages(prefixes: Iterable[Path], name: str) -> list[Path]:
    # The last three are Fedora's and Debian's.
    places = (
        *(f"lib/{name}/site-packages", f"lib64/{name}/site-packages", f"local/lib/{name}/site-packages"),
        *(f"local/lib/{name}/dist-packages", "lib/python3/dist-packages"),
    )
    return [prefix / place for prefix in prefixes for place in places if _is_readable_folder(prefix / place)]


def _is_readable_folder(path: Path) -> bool:
    return os.path.isdir(path) and os.access(path, os.R_OK)
