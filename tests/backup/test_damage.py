"""Every store of a real home, cut short or overwritten. A signal here would end the test run."""

import mmap
import random
import shutil
import tarfile
from contextlib import closing

import lmdb
import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.blobs import BlobStore
from genesis_cluster.base.storage.checking import check_store
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.pages import Pages
from genesis_cluster.base.storage.table import Table
from genesis_cluster.client import backups
from genesis_cluster.client.backup_schedule import RETRY_SECONDS, Schedule
from genesis_cluster.client.daemons import Daemons
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.faculties.backup.cipher import ArchiveKey, Encrypting
from genesis_cluster.faculties.memory.store import MemoryStore
from genesis_cluster.frontends.cli.checkup import CHECKS
from genesis_cluster.frontends.gateway.decisions import Decisions
from genesis_cluster.v1.chat_pb2 import ChatTurn
from genesis_cluster.v1.memory_pb2 import RebuildRequest
from tests.backup.homes import PASSPHRASE, back_up, refused, restore
from tests.compatibility.past import AT_REST, RELEASES, unpack

PAGE = mmap.PAGESIZE
NOISE = random.Random(0).randbytes(PAGE)


@pytest.fixture
def home(tmp_path):
    unpack(RELEASES[-1], tmp_path)
    home = tmp_path / "home"
    with closing(Decisions(Home(home))) as decisions:
        decisions.put(b"asked", ["- fact: the port is 5433"])
    return home


def stores_of(home):
    return sorted(home.rglob("data.mdb"))


def used_pages(file):
    with file.open("rb") as opened:
        pages = Pages(opened)
        unused = set(pages.check().within(0, pages.size))
    return [at for at in range(0, pages.size, PAGE) if (at, at + PAGE) not in unused]


def overwritten(whole, at, page):
    return whole[:at] + page + whole[at + len(page) :]


def damaged_copies(file):
    whole, used = file.read_bytes(), used_pages(file)
    yield from (whole[:length] for length in (0, PAGE + 200, used[-1] + 100))
    yield overwritten(whole, PAGE, NOISE)
    yield overwritten(whole, used[-1], NOISE)
    yield overwritten(whole, used[2], bytes(PAGE))


def records_in(store):
    with lmdb.open(str(store), readonly=True, lock=False, max_dbs=32) as opened, opened.begin() as reading:
        return [list(reading.cursor(opened.open_db(name, reading))) for name in opened.dbs(reading)]


def archive_unchecked(home, stores, file):
    """As release 0.1.0 would have."""
    with file.open("wb") as opened:
        stream = Encrypting(opened, ArchiveKey.for_passphrase(PASSPHRASE))
        with tarfile.open(fileobj=stream, mode="w|gz") as tar:
            for store in stores:
                tar.add(store, str(store.relative_to(home)))
        stream.finish()


def test_a_sound_home_passes_and_its_records_come_back(home, archive, tmp_path):
    assert CHECKS["stores"](Home(home), None)[0] == "ok"
    assert backups.check(archive, lambda: PASSPHRASE).files == restore(tmp_path / "copy", archive).files
    for store in stores_of(home):
        assert records_in(tmp_path / "copy" / store.parent.relative_to(home)) == records_in(store.parent)


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_released_archive_passes_the_check(release):
    assert backups.check(release / "home.backup", lambda: AT_REST["GENESIS_BACKUP_PASSPHRASE"]).files


@pytest.mark.slow
def test_damage_to_any_store_is_refused_by_every_command(home, archive, tmp_path):
    good, unchecked = archive.read_bytes(), tmp_path / "unchecked"
    assert len(stores_of(home)) >= 11
    for store in stores_of(home):
        whole = store.read_bytes()
        for damaged in list(damaged_copies(store)):
            store.write_bytes(damaged)
            with pytest.raises(EnvironmentFault, match=f"{store.parent} cannot be read"):
                back_up(home, archive)
            level, detail = CHECKS["stores"](Home(home), None)
            assert level == "fail" and detail.startswith(f"{store.parent} cannot be read")
            archive_unchecked(home, [store], unchecked)
            with refused("damaged_backup", untouched=tmp_path / "copy"):
                backups.check(unchecked, lambda: PASSPHRASE)
            with refused("damaged_backup", untouched=tmp_path / "copy"):
                restore(tmp_path / "copy", unchecked)
        store.write_bytes(whole)
    assert archive.read_bytes() == good


def test_a_home_that_has_lost_a_memory_shard_does_not_replace_its_archive(home, archive, tmp_path):
    good = archive.read_bytes()
    [shard] = [each.parent for each in stores_of(home / "memory") if each.parent.name != "catalogue"]
    shard.rename(tmp_path / "aside")
    with pytest.raises(EnvironmentFault, match=f"files are not at {shard}"):
        back_up(home, archive)
    assert CHECKS["stores"](Home(home), None)[0] == "fail"
    assert archive.read_bytes() == good

    with closing(MemoryStore(home / "memory")) as memory:
        memory.rebuild(RebuildRequest(abandon_lost=True))
    back_up(home, archive)
    assert archive.read_bytes() != good


def test_an_archive_that_lacks_a_shard_fails_the_check_and_the_rest_of_it_restores(home, tmp_path):
    [shard] = [each.parent for each in stores_of(home / "memory") if each.parent.name != "catalogue"]
    archive_unchecked(home, stores_of(home / "memory"), whole := tmp_path / "whole")
    assert backups.check(whole, lambda: PASSPHRASE).files == 2
    shutil.rmtree(shard)
    archive_unchecked(home, stores_of(home / "memory"), lacking := tmp_path / "lacking")
    with refused("damaged_backup", untouched=tmp_path / "copy") as caught:
        backups.check(lacking, lambda: PASSPHRASE)
    assert shard.name in caught.value.message
    assert restore(tmp_path / "copy", lacking).lost_stores == (f"memory/{shard.name}",)
    assert records_in(tmp_path / "copy/memory/catalogue") == records_in(home / "memory/catalogue")


def test_shards_without_their_catalogue_pass_for_whole_nowhere(home, tmp_path):
    shutil.rmtree(home / "memory/catalogue")
    archive_unchecked(home, stores_of(home / "memory"), lacking := tmp_path / "lacking")
    with refused("damaged_backup", untouched=tmp_path / "copy") as caught:
        backups.check(lacking, lambda: PASSPHRASE)
    assert "memory/catalogue" in caught.value.message
    assert restore(tmp_path / "copy", lacking).lost_stores == ("memory/catalogue",)
    for use in (
        lambda: MemoryStore(home / "memory"),
        lambda: backups.back_up(Home(home), lacking, lambda: PASSPHRASE),
    ):
        with pytest.raises(EnvironmentFault, match="catalogue is not at"):
            use()
    assert not (home / "memory/catalogue").exists()


def test_a_store_with_any_page_damaged_is_refused_or_can_be_read_through(home):
    chance = random.Random(1)
    for store in stores_of(home):
        whole, refusals = store.read_bytes(), 0
        for at in used_pages(store):
            for damaged in (
                whole[:at],
                overwritten(whole, at, NOISE),
                overwritten(whole, at + chance.randrange(8, 40), chance.randbytes(2)),
            ):
                store.write_bytes(damaged)
                try:
                    Database(store.parent).close()
                except EnvironmentFault as fault:
                    assert fault.code == "damaged_store" and store.read_bytes() == damaged
                    refusals += 1
                else:
                    records_in(store.parent)
        assert refusals > 2


def test_a_page_in_the_middle_of_a_long_record_is_checked_too(tmp_path):
    with closing(Database(tmp_path / "goals")) as goals, closing(Database(tmp_path / "chats")) as chats:
        BlobStore(goals).put([b"x" * 5 * PAGE])
        Table(chats, "turns", ChatTurn).put("one", ChatTurn(answer="x" * 5 * PAGE))
    for store in stores_of(tmp_path):
        whole = store.read_bytes()
        store.write_bytes(overwritten(whole, whole.index(b"x" * PAGE) + PAGE, NOISE))
        with pytest.raises(EnvironmentFault, match="a record in its table"):
            check_store(tmp_path, store.parent.name)
    with closing(Database(tmp_path / "chats")) as chats, pytest.raises(EnvironmentFault, match="is damaged"):
        Table(chats, "turns", ChatTurn).get("one")


def test_a_schedule_keeps_its_good_archive_and_says_why(home, tmp_path, monkeypatch):
    monkeypatch.setattr(Daemons, "start", lambda *_: None)
    schedule = Schedule(Home(home))
    good = schedule.start(tmp_path / "kept", 24, 1, lambda: PASSPHRASE).file
    good = good.rename(good.with_name(f"{good.name.rpartition('-')[0]}-20200101T000000Z.backup"))
    (store := home / "chats/data.mdb").write_bytes(store.read_bytes()[: 2 * PAGE])
    assert schedule.write_if_due() == RETRY_SECONDS
    assert "its end is missing" in schedule.plan().problem
    assert list((tmp_path / "kept").iterdir()) == [good]
