import pytest

from genesis_cluster.core.workspace import commits
from genesis_cluster.core.workspace.commits import fixes, small_commits
from genesis_cluster.errors import InputError
from tests.instance import write
from tests.repositories import git

FAULTY = b"a = 0\n" + b"pass\n" * 40
FIXED = FAULTY.replace(b"0", b"1")


def commit(root, message, files):
    write(root, files)
    git(root, "add", "-A")
    git(root, "commit", "-m", message)


@pytest.fixture
def repo(tmp_path):
    git(root := write(tmp_path / "repo", {"app/m.py": FAULTY, "app/tests.py": ""}), "init")
    commit(root, "Begin", {})
    return root


def test_packaging_is_left_out_and_tidying_is_no_fix(tmp_path, monkeypatch):
    monkeypatch.setattr(commits, "READ_AT_ONCE", 2)
    monkeypatch.setattr(commits, "MOST_FILE_BYTES", 50)
    git(tmp_path, "init")
    for message, files in (
        ("Begin", {"a b.py": "a = 0\n", "setup.py": "setup()\n", "large.py": "b = 0\n"}),
        ("Fix the classifiers", {"setup.py": "setup(classifiers=[])\n"}),
        ("Fix flake8", {"a b.py": "a = 1\n"}),
        ("Fix a large file", {"large.py": f"b = {'1' * 50}\n"}),
        ("Fix the total\n\nIt was a typo.", {"a b.py": "a = 2\n", "setup.py": "setup()\n"}),
    ):
        commit(tmp_path, message, files)

    found = [
        (fix.unlabelled, [state.content for state in (*fix.changes.before, *fix.changes.after)])
        for fix in fixes(tmp_path, small_commits(tmp_path, 10))
    ]

    assert found == [(True, [b"a = 0\n", b"a = 1\n"]), (False, []), (False, [b"a = 1\n", b"a = 2\n"])]


def test_a_fix_is_found_whatever_its_line_endings_its_tests_and_the_users_settings(repo):
    commit(repo, "Fix it", {"app/m.py": (saved := FIXED.replace(b"\n", b"\r\n")), "app/tests.py": FIXED})
    git(repo, "config", "diff.relative", "true")

    (fix,) = fixes(repo / "app", small_commits(repo / "app", 10))

    assert [(state.path, state.content) for state in fix.changes.after] == [("app/m.py", saved)]


def test_a_revert_that_gives_a_short_id_counts_against_its_commit(repo):
    commit(repo, "Fix it", {"app/m.py": FIXED})
    (fix,) = small_commits(repo, 10)
    commit(repo, f"Revert\n\nThis reverts commit {fix.id[:7]} (Fix it).", {"app/m.py": FAULTY})

    assert [(each.id, each.reverted) for each in small_commits(repo, 10)] == [(fix.id, True)]


def test_a_partial_clone_is_not_taken_for_one_without_fixes(repo, tmp_path):
    commit(repo, "Fix it", {"app/m.py": FIXED})
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", repo.as_uri(), "partial")
    git(tmp_path, "init", "empty")

    assert small_commits(tmp_path / "empty", 10) == []
    with pytest.raises(InputError, match="partial clone"):
        small_commits(tmp_path / "partial", 10)
