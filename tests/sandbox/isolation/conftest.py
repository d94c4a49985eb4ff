import shlex
import sys
from threading import Event

import pytest

from genesis_cluster.core.sandbox.isolation import landlock
from genesis_cluster.core.sandbox.isolation.backends import diagnose, open_sandbox
from genesis_cluster.core.sandbox.isolation.box import IsolatedSandbox
from genesis_cluster.core.sandbox.isolation.bubblewrap import BubblewrapConfinement
from genesis_cluster.v1.workspace_pb2 import Environment, Isolation, Limits, Workspace


class Project:
    """A repository in a private home, its snapshot, and a sandbox to open them in."""

    def __init__(self, sandbox, folder):
        self.sandbox = sandbox
        self.home = folder / "home"
        self.home.mkdir(mode=0o700)
        self.root = self.home / "repo"
        self.tree = folder / "tree"
        self.cancel = Event()
        self.write(self.root / "src/app.py", "VALUE = 'original'\n")
        self.write(self.tree / "src/app.py", "VALUE = 'snapshot'\n")

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def open(self, changes=(), *, limits=None, readable=(), mounts=(), concealed=(), **fields):
        environment = Environment(
            root=str(self.root),
            mounts=[sys.base_prefix, sys.prefix, *map(str, mounts)],
            concealed=map(str, concealed),
            **fields,
        )
        workspace = Workspace(environment=environment, limits=Limits(**limits or {}))
        return self.sandbox.open(self.tree, workspace, changes, self.cancel, readable=readable)

    def run(self, command, changes=(), **options):
        with self.open(changes, **options) as box:
            return box.run(command, {}, 60)

    def python(self, code):
        return shlex.join([sys.executable, "-c", code])


@pytest.fixture(params=["bubblewrap", "bubblewrap-copy", "landlock", "landlock-abi1"])
def project(request, tmp_path, monkeypatch):
    """Each back end, at its best and as it runs with the oldest bwrap or kernel that it accepts."""
    name, _, variant = request.param.partition("-")
    if problem := diagnose()[name]:
        pytest.skip(problem)
    scratch = tmp_path / "Zoë's scratch"
    if variant == "copy":
        return Project(IsolatedSandbox(name, BubblewrapConfinement, scratch), tmp_path)
    if variant == "abi1":
        monkeypatch.setattr(landlock, "abi_version", lambda: 1)
    return Project(open_sandbox(Isolation.Value(f"ISOLATION_{name.upper()}"), scratch), tmp_path)
