import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from genesis_cluster.core.sandbox.isolation.git import contents
from genesis_cluster.core.sandbox.trial_runner import TrialRunner
from genesis_cluster.core.sandbox.warm import WarmRunner
from genesis_cluster.core.workspace.snapshot import digest, read_content, take_snapshot
from genesis_cluster.core.workspace.trees import Trees
from genesis_cluster.internal.search_pb2 import Candidate, Edit
from genesis_cluster.internal.testing_pb2 import Acceptance, Baseline
from genesis_cluster.v1.workspace_pb2 import FileMode, FileState, GitFacts

CLEAN = "git diff-index --exit-code HEAD && git status --porcelain && git fsck --strict --no-dangling"


def git(project, command, changes=(), tag="", **options):
    result = project.run(command, changes, git=GitFacts(tag=tag), **options)
    assert result.code == 0, result.output
    return result.output.splitlines()


@pytest.fixture
def cached(project, tmp_path):
    """The project, with its snapshot laid out by `Trees`."""
    snapshot = take_snapshot(project.tree)
    blobs = {file.digest: read_content(project.tree, file) for file in snapshot.files}
    serialized = snapshot.SerializeToString()
    blobs[digest(serialized)] = serialized
    store = SimpleNamespace(read=lambda names: [blobs[name] for name in names])
    with Trees(tmp_path / "trees", store).checkout(digest(serialized)) as tree:
        project.tree = tree.path
        yield project


def test_there_is_one_tagged_commit_of_the_files_as_they_are(cached):
    changes = [
        FileState(path="src/app.py", content=b"patched\n"),
        FileState(path="src.é/a/go", mode=FileMode.FILE_MODE_EXECUTABLE),
        FileState(path="link", content=b"src", mode=FileMode.FILE_MODE_SYMLINK),
    ]
    asked = (
        "git ls-files -z | xargs -0; git show HEAD:src/app.py; git log --all --format='%an %as%d'; git remote"
    )
    assert git(cached, f"{CLEAN} && {asked}; git describe --dirty", changes, "rel/v1.2") == [
        "link src.é/a/go src/app.py",
        "patched",
        "Genesis 2024-01-01 (HEAD -> main, tag: rel/v1.2)",
        "rel/v1.2",
    ]
    git(cached, 'top=$PWD; cd src; test "$(git rev-parse --show-toplevel)" = "$top"')


def test_the_commit_is_the_one_that_git_would_make(project):
    for path in ("a/b/c", "a/d", "a.x", "gone/deep/x", "file", "folder/x"):
        project.write(project.tree / path, path * 999)
    changes = [FileState(path=path, content=b"new") for path in ("file/x", "folder", "a/b/e")]
    changes += [FileState(path=path, absent=True) for path in ("file", "folder/x", "gone/deep/x", "no/such")]
    again = "rm -rf .git && git init -q && git add -A && git write-tree"
    ours, theirs = git(project, f"{CLEAN} && git rev-parse HEAD^{{tree}} && {again}", changes)
    assert ours == theirs


def test_mounts_and_attributes_leave_the_status_clean(project):
    mounts = [project.write(project.root / name / "x", "").parent for name in (".venv", "src/out [1] ")]
    project.write(project.tree / ".gitattributes", "* text=auto eol=lf ident working-tree-encoding=UTF-16\n")
    project.write(project.tree / "dos", "$Id: 1 $\r\n")
    link = FileState(path="env", content=os.fsencode(sys.prefix), mode=FileMode.FILE_MODE_SYMLINK)
    command = "touch dos; git status --porcelain; git ls-files"
    assert git(project, command, [link], mounts=mounts) == [".gitattributes", "dos", "src/app.py"]


def test_nothing_of_a_box_outlives_it(cached):
    hidden = [FileState(path="test_hidden.py", content=b"assert SECRET")]
    git(cached, "echo SECRET > x; git add x; git commit -qm SECRET; git tag v9; git gc -q", hidden)
    git(cached, '! touch "$(cat .git/objects/info/alternates)/x" 2>/dev/null')
    assert git(cached, "git log --all --format=%s; git ls-files") == ["Snapshot", "src/app.py"]
    for file in filter(os.path.isfile, cached.tree.parent.rglob("*")):
        assert b"SECRET" not in file.read_bytes()
        assert b"test_hidden" not in file.read_bytes()


def test_a_snapshot_is_packed_once_and_again_if_a_part_is_lost(cached, monkeypatch):
    packed, pack = [], contents._pack
    monkeypatch.setattr(contents, "_pack", lambda *arguments: packed.append(1) or pack(*arguments))
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(git, [cached] * 3, [CLEAN] * 3)) == [[]] * 3
    assert len(packed) == 1
    shutil.rmtree(cached.tree.parent / "git/objects")
    assert git(cached, CLEAN) == []


def test_a_folders_own_repository_stays_out_of_sight(project):
    project.write(project.tree / ".git/hooks/pre-commit", "private")
    assert git(project, f"{CLEAN} && test ! -e .git/hooks") == []


def test_another_owner_is_not_dubious(project):
    assert git(project, "GIT_TEST_ASSUME_DIFFERENT_OWNER=1 git status --porcelain") == []


@pytest.mark.parametrize("project", ["bubblewrap"], indirect=True)
@pytest.mark.parametrize("tag", ["", "../../x", "v1\nx", "-f", "a.lock", "/a", "a b", "HEAD", "v" * 300])
def test_a_tag_that_git_would_refuse_is_left_out(project, tag):
    assert git(project, f"{CLEAN} && git tag", tag=tag) == []


def test_there_is_none_unasked_without_git_or_beyond_the_limit(cached, monkeypatch):
    assert cached.run("test -e .git").code == 1
    with monkeypatch.context() as patch:
        which = shutil.which
        patch.setattr(shutil, "which", lambda name: None if name == "git" else which(name))
        git(cached, "test ! -e .git")
    monkeypatch.setattr(contents, "MAX_BYTES", 3)
    git(cached, "test ! -e .git")


def test_a_test_that_asks_git_leaves_the_warm_runner_in_use(make_suite, each_isolation, monkeypatch):
    asking = (
        "import subprocess\ndef test_it(): subprocess.run('git status && git diff', shell=True, check=True)"
    )
    suite = make_suite({"app.py": "", "test_it.py": asking}, isolation=each_isolation)
    suite.workspace.environment.git.SetInParent()
    # Git writes its index again while a file is as new as the index.
    for path in suite.tree.files:
        os.utime(suite.tree.path / path, (1e9, 1e9))
    starts, start = [], WarmRunner._start
    monkeypatch.setattr(WarmRunner, "_start", lambda runner: starts.append(1) or start(runner))
    acceptance = Acceptance(targets=["test_it.py::test_it"])
    candidates = [Candidate(edits=[Edit(path="app.py", replacement=b"x = %d" % n)]) for n in range(3)]
    with closing(TrialRunner(suite, acceptance, suite.survey(Baseline(report=suite.run())))) as trial_runner:
        assert all(trial.passed for trial in trial_runner.try_candidates(candidates))
    assert len(starts) == 1
