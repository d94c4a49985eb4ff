"""What must be synced, and in which order. `benchmarks/simulation` shows what is lost otherwise."""

import os
from pathlib import Path

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import Database


@pytest.fixture
def synced(monkeypatch):
    """Each synced path, with a file's content or a folder's names at that moment."""
    seen = []

    def fsync(descriptor):
        path = Path(os.readlink(f"/proc/self/fd/{descriptor}"))
        seen.append((path, sorted(os.listdir(path)) if path.is_dir() else path.read_bytes()))

    monkeypatch.setattr(os, "fsync", fsync)
    return seen


def test_the_names_that_lead_to_a_new_store_are_synced(tmp_path, synced):
    Database(store := tmp_path / "memory" / "catalogue").close()
    names = dict(synced)
    assert (names[tmp_path], names[store.parent]) == (["memory"], ["catalogue"])
    assert "data.mdb" in names[store]


def test_what_a_killed_writer_left_is_synced_before_anything_is_built_on_it(tmp_path, synced):
    Database(tmp_path).close()
    synced.clear()
    Database(tmp_path).close()
    assert [path for path, _ in synced] == [tmp_path / "data.mdb"]


def test_a_private_file_is_synced_before_it_has_its_name_and_the_name_after(tmp_path, synced):
    home = Home(tmp_path)
    home.write_private(home.identity, "key")
    [(draft, content), folder] = synced
    assert draft != home.identity and content == b"key"
    assert folder == (tmp_path, ["identity.key"])
