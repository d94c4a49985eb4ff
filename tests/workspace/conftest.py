import os
import subprocess

import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home, so that the developer's git settings and active environments play no part."""
    folder = tmp_path / "home"
    folder.mkdir(mode=0o700)
    monkeypatch.setenv("HOME", str(folder))
    for name in list(os.environ):
        if name.startswith(
            ("GIT_", "GENESIS_", "XDG_", "CONDA_", "VIRTUAL_ENV", "PYTHON", "CARGO_", "RUSTUP_")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    return folder


@pytest.fixture
def root(tmp_path):
    (tmp_path / "repo").mkdir()
    return tmp_path / "repo"


@pytest.fixture
def write():
    def write(folder, files):
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder

    return write


@pytest.fixture
def git():
    def git(folder, *arguments, stdin=b""):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True)
        assert done.returncode == 0, (done.stderr, stdin)
        return done.stdout

    return git


@pytest.fixture
def commit(git):
    def commit(folder):
        git(folder, "init", "-q")
        git(folder, "add", ".")
        git(folder, "commit", "-qm", "Change things")

    return commit
