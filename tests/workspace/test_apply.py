import errno
import itertools
from pathlib import Path

import pytest

from genesis_cluster.core.workspace.apply import apply_changes, undo_changes
from genesis_cluster.errors import Conflict, EnvironmentFault
from genesis_cluster.v1.workspace_pb2 import Changes, FileMode, FileState


def changes_of(**sides):
    return Changes(
        **{
            side: [
                FileState(path=path, content=content, absent=content is None)
                for path, content in files.items()
            ]
            for side, files in sides.items()
        }
    )


CHANGES = changes_of(
    before={"a": b"old", "gone": b"file", "gone/now/deep": None, "new/b": None},
    after={"a": b"new", "gone": None, "gone/now/deep": b"deep", "new/b": b"b"},
)


def everything(root):
    return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in root.rglob("*")}


@pytest.fixture(autouse=True)
def project(root, write):
    (write(root, {"a": "old", "gone": "file"}) / "a").chmod(0o640)


def test_apply_keeps_permissions_and_undo_restores_everything_including_the_index(root, write, git, commit):
    commit(root)
    git(write(root, {"staged": "s", "untracked": "u"}), "add", "staged")
    start = everything(root)
    apply_changes(root, CHANGES)
    assert everything(root)[root / "a"] == (0o100640, b"new")
    assert (root / "gone/now/deep").read_text() == "deep"
    undo_changes(root, CHANGES)
    assert everything(root) == start


def test_a_file_made_executable_is_so_only_for_its_readers(root):
    changes = changes_of(before={"a": b"old"}, after={"a": b"old"})
    changes.after[0].mode = FileMode.FILE_MODE_EXECUTABLE
    apply_changes(root, changes)
    assert (root / "a").stat().st_mode == 0o100750
    undo_changes(root, changes)
    assert (root / "a").stat().st_mode == 0o100640


@pytest.mark.parametrize("path", ["a", "new/b", "new", "new/b/inside"])
def test_a_conflict_names_the_file_and_changes_nothing(root, write, path):
    start = everything(write(root, {path: "mine"}))
    with pytest.raises(Conflict, match=f"^{path} changed since the goal started"):
        apply_changes(root, CHANGES)
    assert everything(root) == start


def test_a_folder_that_became_a_symlink_is_not_followed(root, home):
    (root / "new").symlink_to(home)
    with pytest.raises(Conflict, match=r"^new changed"):
        apply_changes(root, CHANGES)
    assert not list(home.iterdir())


def test_repeating_apply_or_undo_says_so(root):
    with pytest.raises(Conflict, match="is not applied"):
        undo_changes(root, CHANGES)
    apply_changes(root, CHANGES)
    with pytest.raises(Conflict, match="is already applied"):
        apply_changes(root, CHANGES)


def test_undo_keeps_a_folder_in_which_the_user_has_since_worked(root, write):
    apply_changes(root, CHANGES)
    undo_changes(write(root, {"new/mine": "mine"}), CHANGES)
    assert [path.name for path in (root / "new").iterdir()] == ["mine"]


@pytest.mark.parametrize("failing_step", range(3))
def test_a_disk_that_fills_midway_leaves_the_tree_as_it_was(root, monkeypatch, failing_step):
    start, steps, replace = everything(root), itertools.count(), Path.replace

    def replace_until_full(source, target):
        if next(steps) == failing_step:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_until_full)
    with pytest.raises(EnvironmentFault, match="No space left"):
        apply_changes(root, CHANGES)
    assert everything(root) == start
