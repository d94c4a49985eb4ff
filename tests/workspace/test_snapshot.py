import os
from pathlib import Path

import pytest

from genesis_cluster.core.workspace.snapshot import digest, find_root, read_content, take_snapshot
from genesis_cluster.errors import InputError
from genesis_cluster.v1.workspace_pb2 import FileMode


def paths(root, **options):
    return [file.path for file in take_snapshot(root, **options).files]


def test_uncommitted_work_is_included_and_the_index_is_untouched(root, write, git, commit):
    commit(write(root, {"edited": "old", "deleted": "", "tracked.log": ""}))
    write(root, {"edited": "new", "staged": "", "new/é x": "", "new/a.log": "", ".gitignore": "*.log"})
    (root / "deleted").unlink()
    git(root, "add", "staged")
    index = (root / ".git/index").read_bytes()

    files = {file.path: file.digest for file in take_snapshot(root).files}

    assert list(files) == [".gitignore", "edited", "new/é x", "staged", "tracked.log"]
    assert files["edited"] == digest(b"new")
    assert (root / ".git/index").read_bytes() == index


def test_submodules_and_nested_repositories_follow_their_own_ignore_rules(root, write, commit):
    commit(write(root / "module", {"a.py": "", ".gitignore": "secret", "secret": ""}))
    commit(root)
    commit(write(root / "deep/nested", {"b.py": ""}))
    assert paths(root) == ["deep/nested/b.py", "module/.gitignore", "module/a.py"]


@pytest.mark.parametrize("setting", ["plain folder", "git missing", "repository", "ignored by a repository"])
def test_gitignore_is_honoured_everywhere(setting, root, write, git, monkeypatch):
    project = write(
        root / "project", {".gitignore": "\ufeff*.log\r\n/out/\r\n!\r\n", "a.log": "", "out/x": ""}
    )
    write(project, {"sub/.gitignore": "!keep.log", "sub/keep.log": "", "sub/b.log": "", "sub/out/y": ""})
    if setting != "plain folder":
        git(root, "init", "-q")
    if setting == "git missing":
        monkeypatch.setenv("PATH", "")
    if setting == "ignored by a repository":
        write(root, {".gitignore": "project/"})
    assert paths(project) == [".gitignore", "sub/.gitignore", "sub/keep.log", "sub/out/y"]


def test_compiled_translations_are_included_though_ignored(root, write):
    write(root, {".gitignore": "*.mo", "locale/de/LC_MESSAGES/shop.mo": "", "other.mo": ""})
    assert paths(root) == [".gitignore", "locale/de/LC_MESSAGES/shop.mo"]


def test_environments_caches_pipes_and_excluded_paths_are_left_out(root, write):
    write(root, dict.fromkeys(["a.py", "py/pyvenv.cfg", "py/bin/python", "web/node_modules/x.js"], ""))
    write(root, dict.fromkeys(["__pycache__/a.pyc", ".mypy_cache/x", "hidden/test_a.py", "env/b.py"], ""))
    os.mkfifo(root / "pipe")
    assert paths(root, exclude=[root / "hidden"]) == ["a.py", "env/b.py"]


def test_modes_are_recorded_and_symlinks_are_not_followed(root, write, home):
    write(home, {"secret": "key"})
    (write(root, {"run": "x"}) / "run").chmod(0o755)
    (root / "link").symlink_to(home)
    link, run = take_snapshot(root).files
    assert (link.mode, read_content(root, link)) == (FileMode.FILE_MODE_SYMLINK, bytes(home))
    assert run.mode == FileMode.FILE_MODE_EXECUTABLE


def test_a_program_configured_by_the_repository_is_not_run(root, write, git, commit, tmp_path):
    commit(write(root, {"a": ""}))
    git(root, "config", "core.fsmonitor", f"touch {tmp_path}/ran #")
    assert paths(root) == ["a"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("limit", "setting"), [({"max_files": 3}, "max_repo_files"), ({"max_bytes": 25}, "max_repo_mb")]
)
def test_an_oversized_repository_names_the_offender_and_the_setting(root, write, limit, setting):
    write(root, {"a.py": "x", **{f"data/{n}": "0123456789" for n in range(5)}})
    with pytest.raises(InputError, match=rf"data/ accounts .*\n.*{setting}"):
        take_snapshot(root, **limit)


def test_a_huge_file_is_refused_by_name(root):
    with (root / "weights.bin").open("wb") as file:
        file.truncate(1 << 36)
    with pytest.raises(InputError, match=r"weights\.bin is 65,536\.0 MB"):
        take_snapshot(root)


def test_a_name_that_is_not_utf8_is_reported(root):
    (root / os.fsdecode(b"caf\xe9")).touch()
    with pytest.raises(InputError, match="is not UTF-8"):
        take_snapshot(root)


@pytest.mark.parametrize("change", [Path.unlink, lambda path: path.write_text("two")])
def test_a_file_that_changed_since_the_snapshot_is_reported(root, write, change):
    [file] = take_snapshot(write(root, {"a": "one"})).files
    change(root / "a")
    with pytest.raises(InputError, match="a changed while"):
        read_content(root, file)


def test_the_root_is_the_folder_given_or_else_the_enclosing_repository(root, write, git, monkeypatch):
    monkeypatch.chdir(write(root / "sub", {"a": ""}))
    assert find_root(None) == root / "sub"
    git(root, "init", "-q")
    assert (find_root(None), find_root(Path())) == (root, root / "sub")


@pytest.mark.parametrize(("name", "problem"), [("missing", "does not exist"), ("file", "is not a folder")])
def test_a_root_that_is_no_folder_is_bad_input(root, write, name, problem):
    with pytest.raises(InputError, match=problem):
        find_root(write(root, {"file": ""}) / name)
