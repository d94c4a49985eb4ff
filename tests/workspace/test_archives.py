"""A folder from someone else names programs. Each would leave a marker, and none may run."""

import os
import sys
import venv
from pathlib import Path

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.client.upload import freeze
from genesis_cluster.config import Settings
from genesis_cluster.core.workspace.change import ChangeRequest
from genesis_cluster.core.workspace.commits import fixes, small_commits
from genesis_cluster.core.workspace.git import query_git
from genesis_cluster.core.workspace.interpreter import Interpreter
from genesis_cluster.core.workspace.python_layout import read_layout
from genesis_cluster.core.workspace.snapshot import find_root
from genesis_cluster.core.workspace.states import read_state
from genesis_cluster.errors import Conflict, InputError
from genesis_cluster.faculties.trust.effectors.branches import CommitPatch
from genesis_cluster.faculties.trust.effectors.effector import Place
from genesis_cluster.v1.goal_pb2 import Goal
from genesis_cluster.v1.workspace_pb2 import Changes, FileState


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "ran"


@pytest.fixture
def program(marker):
    def program(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_text(f'#!/bin/sh\necho "$0 $*" >> {marker}\n')
        path.chmod(0o755)
        return path

    return program


def frozen(root, test=None, request=None):
    return freeze(Home(root.parent / "genesis"), Settings(), root, test, None, request=request)


@pytest.mark.parametrize("test", [None, ".venv/bin/python -m pytest", "../beside/python -m pytest"])
@pytest.mark.parametrize("kind", ["script", "link", "standard library"])
def test_its_python_is_read_and_not_run(root, write, program, marker, kind, test):
    venv.create(folder := root / ".venv", symlinks=True)
    [site] = folder.glob("lib/python*/site-packages")
    code = f"import posix; posix.mkdir({str(marker)!r})\n"
    write(root, {"test_a.py": ""})
    write(site, {"pytest/__init__.py": "", "a.pth": code, "sitecustomize.py": code})
    beside = program(root.parent / "beside/python")
    if kind == "script":
        program(folder / "bin/python")
    elif kind == "link":
        (folder / "bin/python").unlink()
        (folder / "bin/python").symlink_to(beside)
    else:
        write(root / "own/lib" / site.parent.name, {"os.py": code, "encodings/__init__.py": code})
        (folder / "pyvenv.cfg").write_text(f"home = {root}/own/bin\n")
    assert str(folder) in frozen(root, test).workspace.environment.mounts
    assert not marker.exists()


@pytest.mark.parametrize("options", [{"symlinks": True}, {"system_site_packages": True}])
def test_what_is_read_of_a_virtualenv_is_what_it_says_itself(root, monkeypatch, options):
    venv.create(root / ".venv", **options)
    read = Interpreter.inspect(root / ".venv/bin/python", root)
    monkeypatch.setenv("VIRTUAL_ENV", str(root / ".venv"))
    asked = Interpreter.inspect(root / ".venv/bin/python", root)
    assert (read.executable, read.prefixes, read.libraries) == (
        asked.executable,
        asked.prefixes,
        asked.libraries,
    )
    assert read.version == asked.version.split()[0]
    assert Path(os.__file__).parent in read_layout(Path(sys.executable).resolve()).libraries


def test_its_virtualenv_cannot_have_credentials_mounted(root, write, home):
    venv.create(root / ".venv", symlinks=True)
    [site] = root.glob(".venv/lib/python*/site-packages")
    write(home, {".ssh/config": "", ".netrc": "", "library/a.py": ""})
    write(site, {"a.pth": f"{home}/.ssh\n{home}/.netrc\n{home}/library\n"})
    mounts = frozen(root, ".venv/bin/python a.py").workspace.environment.mounts
    assert [mount for mount in mounts if mount.startswith(str(home))] == [f"{home}/library"]


def test_a_version_manager_is_shown_its_versions_but_no_path(root, write, tmp_path, monkeypatch):
    script = f'#!/bin/sh\ncat .python-version .tool-versions > {tmp_path}/seen\nexec {sys.executable} "$@"\n'
    (shim := write(tmp_path, {"shims/python3": script}) / "shims/python3").chmod(0o755)
    monkeypatch.setenv("PATH", f"{shim.parent}:/usr/bin:/bin")
    write(
        root, {".python-version": "../../own\n3.12\n", ".tool-versions": "python path:own\nnodejs 22 # new\n"}
    )
    assert Interpreter.inspect(shim, root).executable == Path(sys.executable)
    assert (tmp_path / "seen").read_text() == "3.12\nnodejs 22\n"


@pytest.fixture
def archive(root, write, git, commit, program):
    """Its settings, and its submodule's, name a program wherever git takes one."""
    for folder in (root / "inner", root):
        commit(
            write(folder, {"a.py": "a = 1\n", "b.py": "b = 1\n", ".gitattributes": "a.py filter=f diff=d\n"})
        )
    commit(write(root, {"a.py": "a = 2\n"}))
    for name, folder in (("g", root / "inner"), ("f", root)):
        run = program(folder / ".git/run")
        for hook in ("reference-transaction", "post-index-change"):
            program(folder / ".git/own" / hook)
        settings = f"""
            [core]\nfsmonitor = {run}\nhooksPath = {folder}/.git/own\npager = {run}\nsshCommand = {run}
            [filter "{name}"]\nclean = {run}\nsmudge = {run}\nprocess = {run}\nrequired = true
            [diff]\nexternal = {run}\n[diff "d"]\ntextconv = {run}\ncommand = {run}
            [log]\nshowSignature = true\n[gpg]\nprogram = {run}\n[commit]\ngpgSign = true
            [remote "origin"]\nurl = ext::{run}\npromisor = true\n[protocol "ext"]\nallow = always
        """
        write(folder, {".git/more": settings, ".git/info/attributes": f"a.py filter={name}\n"})
        git(folder, "config", "include.path", "more")
        # Of the same size, so that git has to read it.
        write(folder, {"a.py": "a = 3\n"})
    return root


def test_no_look_at_its_repository_runs_what_its_settings_name(archive, marker):
    assert frozen(archive, "true", ChangeRequest()).change.head.files["a.py"] == b"a = 3\n"
    assert query_git(archive, "status", "--porcelain") == " M a.py\n"
    assert "+a = 3" in query_git(archive, "diff")
    assert len(list(fixes(archive, small_commits(archive, 10)))) == 1
    with pytest.raises(InputError):
        frozen(archive, "true", ChangeRequest(base="1" * 40))
    assert not marker.exists()


def test_its_settings_cannot_make_another_folder_the_root(root, git, home, monkeypatch):
    git(root, "init", "-q")
    git(root, "config", "core.worktree", str(home))
    monkeypatch.chdir(root)
    assert find_root(None) == root


def test_a_commit_to_it_runs_no_hook_or_filter(archive, marker):
    def place(path):
        changes = Changes(before=[read_state(archive, path)], after=[FileState(path=path, content=b"new\n")])
        return Place(None, {}, lambda _: (Goal(id="abc", repo=str(archive)), changes), None, None)

    effector = CommitPatch(goal="abc")
    with pytest.raises(Conflict, match=r"a\.py needs the filter f"):
        effector.check(place("a.py"))
    effector.check(place("b.py"))
    assert effector.verify(place("b.py"), effector.perform(place("b.py")))
    assert not marker.exists()
