"""What a release stored opens, whole."""

import json
import re
import tarfile
import zipfile

import lmdb

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import FORMAT
from genesis_cluster.client import Client
from genesis_cluster.client.backup_schedule import Schedule
from genesis_cluster.client.consent import Consents
from tests.compatibility.past import (
    AT_REST,
    EDITOR_SETTINGS,
    IN_USE,
    RELEASES,
    SAMPLE,
    answers_of,
    each_of,
    each_release,
    unpack,
)
from tests.instance import write
from tests.repositories import repository

PRIVATE = re.compile(rb"/(?:root|tmp|work|Users)/\S*|(?<!sample)/home/\S*|https?://(?!127\.0\.0\.1)\S*")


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
    unpack(release, tmp_path)
    for question, then in answers_of(release).items():
        assert cut_to(then, own_genesis.json(*question.split(), **AT_REST)) == then, question
    # Indexes, a peer's records and signatures show only in use.
    for project, word in {"shop": "PostgreSQL", "billing": "Invoices"}.items():
        assert word in own_genesis.json("memory", "search", word, "--project", project)["hits"][0]["text"]
    # The repository that had the project's name keeps it, and another of that name does not get it.
    own = tmp_path / "shop" if release in IN_USE else repository(tmp_path / "shop")
    for repo, found in ((own, True), (repository(tmp_path / "other/shop"), False)):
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
    unpack(RELEASES[-1], own_genesis.home.parent)
    stores = list(own_genesis.home.rglob("data.mdb"))
    for store in stores:
        with lmdb.open(str(store.parent), map_size=1 << 30) as opened, opened.begin(write=True) as writing:
            writing.put(b"format", str(FORMAT + 1).encode())
    before = [store.read_bytes() for store in stores]
    assert own_genesis.json("goals", code=3)["error"]["code"] == "newer_format"
    assert [store.read_bytes() for store in stores] == before


@each_of(IN_USE)
def test_a_released_schedule_writes_backups_that_its_passphrase_opens(release, own_genesis, tmp_path):
    unpack(release, tmp_path)
    (tmp_path / "backups").mkdir()
    Schedule(Home(own_genesis.home)).write_if_due()
    schedule, [archive] = own_genesis.json("backup")["schedule"], (tmp_path / "backups").iterdir()
    assert (schedule["every_hours"], schedule["keep"], schedule["problem"]) == (24, 3, None)
    assert own_genesis.json("restore", archive, "--check", **AT_REST)["files"]


@each_of(IN_USE)
def test_a_released_consent_holds(release, tmp_path):
    unpack(release, tmp_path)
    [access] = Consents(Home(tmp_path / "home"), SAMPLE / "depot").granted()
    depot = write(tmp_path / "depot", {"genesis.toml": 'pass_variables = ["DEPOT_REGION"]'})
    # The words are the key, so new ones would ask every user again.
    with Client(tmp_path / "home", starts_node=False) as client:
        assert client.consent(depot) == [access]


@each_of(IN_USE)
def test_a_released_set_up_is_taken_out_again(release, own_genesis, tmp_path, monkeypatch):
    unpack(release, tmp_path)
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    own_genesis.json("setup", "claude-code", "--revert", HOME=str(tmp_path / "user"))
    assert json.loads((tmp_path / "user/.claude/settings.json").read_text()) == EDITOR_SETTINGS


def contents_of(file):
    if file.suffix == ".xz":
        with tarfile.open(file) as archive:
            return [archive.extractfile(member).read() for member in archive if member.isfile()]
    if file.suffix == ".zip":
        with zipfile.ZipFile(file) as archive:
            return list(map(archive.read, archive.namelist()))
    return [file.read_bytes()]


@each_release
def test_a_recording_names_no_folder_or_host_of_the_machine_that_made_it(release):
    contents = (content for file in release.iterdir() for content in contents_of(file))
    assert [found for content in contents for found in PRIVATE.findall(content)] == []
