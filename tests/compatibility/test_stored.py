"""What a release stored opens, whole."""

import json
import tarfile

import lmdb
import pytest

from genesis_cluster.base.storage.database import FORMAT
from tests.compatibility.past import AT_REST, RELEASES
from tests.repositories import repository

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def unpack(release, home):
    with tarfile.open(release / "home.tar.xz") as archive:
        archive.extractall(home.parent, filter="data")


def answers_of(release):
    return json.loads((release / "answers.json").read_text("utf-8"))


def cut_to(then, now):
    """`now`, without the fields that were added since `then`."""
    match then, now:
        case dict(), dict():
            return {name: cut_to(then[name], value) for name, value in now.items() if name in then}
        case list(), list() if len(then) == len(now):
            return list(map(cut_to, then, now))
    return now


@each_release
def test_a_released_home_gives_the_answers_that_it_gave(release, own_genesis, tmp_path):
    unpack(release, own_genesis.home)
    for question, then in answers_of(release).items():
        assert cut_to(then, own_genesis.json(*question.split(), **AT_REST)) == then, question
    # Indexes, a peer's records and signatures show only in use.
    for project, word in {"shop": "PostgreSQL", "billing": "Invoices"}.items():
        assert word in own_genesis.json("memory", "search", word, "--project", project)["hits"][0]["text"]
    # The repository that had the project's name keeps it, and another of that name does not get it.
    for owner, found in (("own", True), ("other", False)):
        repo = repository(tmp_path / owner / "shop")
        assert bool(own_genesis.json("memory", "search", "PostgreSQL", cwd=repo)["hits"]) == found
    assert own_genesis.json("tools", "run", "compare_versions", "a=1.9.0", "b=1.10.0")["text"] == "-1"


@each_release
def test_a_released_backup_restores(release, own_genesis):
    own_genesis.json("restore", release / "home.backup", **AT_REST)
    with tarfile.open(release / "home.tar.xz") as archive:
        files = [member.name for member in archive if member.isfile()]
    assert files and [name for name in files if not (own_genesis.home.parent / name).exists()] == []
    assert own_genesis.json("token") == answers_of(release)["token"]


@each_release
def test_a_released_bundle_replays(release, genesis):
    assert genesis.json("experiment", "replay", release / "bundle.zip")["reproduced"]


def test_a_home_of_a_newer_format_is_refused_untouched(own_genesis):
    unpack(RELEASES[-1], own_genesis.home)
    stores = list(own_genesis.home.rglob("data.mdb"))
    for store in stores:
        with lmdb.open(str(store.parent), map_size=1 << 30) as opened, opened.begin(write=True) as writing:
            writing.put(b"format", str(FORMAT + 1).encode())
    before = [store.read_bytes() for store in stores]
    assert own_genesis.json("goals", code=3)["error"]["code"] == "newer_format"
    assert [store.read_bytes() for store in stores] == before
