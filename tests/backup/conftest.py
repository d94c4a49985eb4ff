import pytest

from genesis_cluster.faculties.backup import cipher
from tests.backup.homes import back_up, furnish


@pytest.fixture(autouse=True)
def cheap_keys(monkeypatch):
    """A header names its own cost, so the real command opens these archives too."""
    monkeypatch.setattr(cipher, "PASSES", 1)
    monkeypatch.setattr(cipher, "MEBIBYTES", 1)


@pytest.fixture
def home(tmp_path):
    return furnish(tmp_path / "home")


@pytest.fixture
def archive(home, tmp_path):
    return back_up(home, tmp_path / "home.backup").file
