"""The repository that a change to Genesis is made in: the code in use, and a checkout's tests.

The code never comes from the checkout, so what is tested is what would be installed.
"""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from genesis_cluster.base import integrity
from genesis_cluster.core.workspace.states import write_states
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.improvement.tasks import HELD_OUT
from genesis_cluster.faculties.improvement.versions import PACKAGE, base_digest
from genesis_cluster.stored.version_pb2 import Version

TESTS = "tests/proposers"
TEST_COMMAND = (
    f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest -q"
    f" -p {__package__}.selection --confcutdir={TESTS} {TESTS}"
)


@dataclass(frozen=True)
class Stage:
    root: Path
    base: str
    parent: Version
    """Empty if no version is in use."""
    secrets: list[Path]
    """The held-out tasks, wherever the interpreter's mounts might show them."""


@contextmanager
def staged(source: Path | None, parent: Version | None) -> Iterator[Stage]:
    checkout = _checkout(source)
    with tempfile.TemporaryDirectory(prefix="genesis-self-") as folder:
        root, base = Path(folder, "genesis").resolve(), base_digest()
        unwanted = shutil.ignore_patterns("__pycache__", ".*", HELD_OUT.name, Path(integrity.MANIFEST).name)
        shutil.copytree(integrity.ROOT / PACKAGE, root / PACKAGE, ignore=unwanted)
        shutil.copytree(checkout / "tests", root / "tests", ignore=unwanted, symlinks=True)
        shutil.copy(checkout / "pyproject.toml", root)
        write_states(root, parent.files if parent else [])
        secrets = [HELD_OUT, checkout / HELD_OUT.relative_to(integrity.ROOT)]
        yield Stage(root, base, parent or Version(), secrets)


def _checkout(source: Path | None) -> Path:
    checkout = (source or integrity.ROOT).expanduser().resolve()
    if (checkout / PACKAGE).is_dir() and (checkout / TESTS).is_dir() and integrity.is_checkout(checkout):
        return checkout
    problem = f"{source} is not a checkout of Genesis" if source else "this installation has no tests"
    raise InputError(
        "no_source", f"{problem}\nName a checkout of the release that is installed, with --source DIR."
    )
