from genesis_cluster.core.workspace import commits
from genesis_cluster.core.workspace.commits import fixes, small_commits
from tests.instance import write
from tests.repositories import git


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
        write(tmp_path, files)
        git(tmp_path, "add", "-A")
        git(tmp_path, "commit", "-m", message)

    found = [
        (fix.unlabelled, [state.content for state in (*fix.changes.before, *fix.changes.after)])
        for fix in fixes(tmp_path, small_commits(tmp_path, 10))
    ]

    assert found == [(True, [b"a = 0\n", b"a = 1\n"]), (False, []), (False, [b"a = 1\n", b"a = 2\n"])]
