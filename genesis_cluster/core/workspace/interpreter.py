"""What a Python interpreter would import, found without running any of the project's code."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from genesis_cluster.base.parsing import parse_literal
from genesis_cluster.core.workspace.git import query_git
from genesis_cluster.core.workspace.python_layout import Layout, read_layout
from genesis_cluster.errors import EnvironmentFault

# .pth files and sitecustomize may import the project, so start-up is replayed without them.
_PROBE = """
import sys
sys.path[:] = filter(None, sys.path)
import site
site.addpackage = site.execsitecustomize = site.execusercustomize = lambda *arguments: None
site.main()
user_base = site.USER_BASE if site.USER_SITE in sys.path else ""
print(ascii([sys.executable, sys.version, user_base, [sys.prefix, sys.base_prefix], sys.path]))
"""
_PROBE_SECONDS = 30
_VERSIONS = re.compile(r"(?:\w[\w.+/-]*+[ \t]*+)++", re.ASCII)
_TOP_LEVEL = re.compile(r"\w+(/__init__)?\.py")
# Setuptools' finder holds a table; hatch and pdm, through `editables`, hold one call for each module.
_FINDER_TABLE = re.compile(r"^MAPPING\b[^=\n]*= *(\{.*\})$", re.MULTILINE)
_FINDER_CALL = re.compile(r"\.map_module(\(.*\))$", re.MULTILINE)


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    version: str
    user_base: str
    """Set if the user's own site-packages are in use."""
    prefixes: tuple[Path, ...]
    libraries: tuple[Path, ...]
    """The standard library and the site-packages folders."""
    editable: Mapping[Path, Path]
    """Source that editable installs point at, and the folder from which each can be imported."""

    @classmethod
    def inspect(cls, program: Path, root: Path) -> Self:
        if _came_with_the_repository(program, root):
            raise EnvironmentFault(
                "tests_cannot_start",
                f"{program.relative_to(root)} is tracked by git, and could show the tests any of your files\n"
                "Make a virtualenv of your own in its place, untracked; or activate it, if you trust it.",
            )
        if _is_the_users(program):
            program, layout = _ask(program, root)
        elif os.path.isfile(program) and os.access(program, os.X_OK):
            layout = read_layout(program)
        else:
            raise _broken(program, "there is no such program")
        editable = dict(pair for folder in layout.libraries for pair in _editable_installs(folder))
        return cls(program, layout.version, layout.user_base, layout.prefixes, layout.libraries, editable)

    def has(self, package: str) -> bool:
        return any((folder / package).is_dir() for folder in (*self.libraries, *self.editable.values()))

    def copies_of(self, root: Path) -> Iterator[str]:
        """The top-level files of the pure packages that were installed from the repository, as tox does."""
        for origin in (
            each for folder in self.libraries for each in folder.glob("*.dist-info/direct_url.json")
        ):
            source = re.search(r'"url":\s*"file://([^"]*)"', _text(origin))
            if source and Path(unquote(source[1])).is_relative_to(root):
                paths = [line.partition(",")[0] for line in _text(origin.with_name("RECORD")).splitlines()]
                if not any(path.endswith((".so", ".pth")) for path in paths):
                    yield from filter(_TOP_LEVEL.fullmatch, paths)

    def distributions(self) -> list[str]:
        """Names and versions, as the installed metadata folders spell them."""
        names = (name for folder in self.libraries for name in os.listdir(folder))
        return sorted(name for name in names if name.endswith((".dist-info", ".egg-info", ".egg-link")))


def _is_the_users(program: Path) -> bool:
    """Any other may have come with the project, and nothing on the disk tells whether it did."""
    activated = [
        f"{os.environ[name]}/bin" for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)
    ]
    folders = [*os.get_exec_path(), *activated, "/usr/local/bin", "/usr/bin", "/bin"]
    return program == Path(sys.executable) or program.parent in map(Path, filter(os.path.isabs, folders))


def _ask(program: Path, root: Path) -> tuple[Path, Layout]:
    """The executable behind a program, which may be a version manager's shim, and its layout."""
    try:
        with tempfile.TemporaryDirectory(prefix="genesis-python-") as folder:
            done = subprocess.run(
                [program, "-E", "-S", "-c", _PROBE],
                cwd=folder if _copy_versions(root, Path(folder)) else "/",
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_PROBE_SECONDS,
            )
    except OSError as error:
        raise _broken(program, str(error.strerror)) from None
    except subprocess.TimeoutExpired:
        raise _broken(program, f"no answer in {_PROBE_SECONDS} s") from None
    try:
        executable, version, user_base, prefixes, path = parse_literal(done.stdout.splitlines()[-1])
    except (IndexError, SyntaxError, TypeError, ValueError):
        complaint = done.stderr.strip().partition("\n")[0]
        raise _broken(program, complaint or "it does not answer as Python 3 would") from None
    libraries = tuple(Path(entry) for entry in path if os.path.isdir(entry))
    return Path(executable), Layout(version, user_base, tuple(map(Path, prefixes)), libraries)


def _copy_versions(root: Path, folder: Path) -> bool:
    """The project's choice of version, for a shim to find. At the root it could also find a path to run."""
    copied = False
    for name in (".python-version", ".tool-versions"):
        if files := [each / name for each in (root, *root.parents) if os.path.isfile(each / name)]:
            lines = (line.partition("#")[0].strip() for line in _text(files[0]).splitlines())
            plain = [line for line in lines if _VERSIONS.fullmatch(line) and ".." not in line]
            (folder / name).write_text("".join(f"{line}\n" for line in plain))
            copied = True
    return copied


def _editable_installs(site: Path) -> Iterator[tuple[Path, Path]]:
    for name in sorted(os.listdir(site)):
        if name.endswith(".pth"):
            for line in _text(site / name).splitlines():
                if line.strip() and not line.startswith(("#", "import ")) and os.path.exists(site / line):
                    folder = Path(os.path.normpath(site / line))
                    yield folder, folder
        elif name.startswith(("__editable__", "_editable_impl_")) and name.endswith(".py"):
            for module, location in _finder_modules(_text(site / name)).items():
                source = Path(location.removesuffix("/__init__.py"))
                source = source if source.exists() else source.with_suffix(".py")
                yield source, Path(*source.parts[: -len(module.split("."))])


def _finder_modules(finder: str) -> dict[str, str]:
    modules: dict[str, str] = {}
    with suppress(SyntaxError, ValueError):
        modules.update(map(parse_literal, _FINDER_CALL.findall(finder)))
        for table in _FINDER_TABLE.findall(finder):
            modules.update(parse_literal(table))
    return modules


def _text(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace") if file.is_file() and os.access(file, os.R_OK) else ""


def _came_with_the_repository(program: Path, root: Path) -> bool:
    """Its `pyvenv.cfg` counts too, since that says where the standard library is loaded from."""
    prefix = program.parent.parent
    if not program.is_relative_to(root) or os.environ.get("VIRTUAL_ENV") == str(prefix):
        return False
    listing = ("--literal-pathspecs", "ls-files", "--recurse-submodules", "--")
    paths = (program.parent.resolve() / program.name, prefix.resolve() / "pyvenv.cfg")
    return any(query_git(root, *listing, str(path)) for path in paths)


def _broken(program: Path, cause: str) -> EnvironmentFault:
    return EnvironmentFault(
        "tests_cannot_start",
        f"the tests could not start: {program} does not run: {cause}\n"
        "Create that environment again, or name your test command with --test.",
    )
