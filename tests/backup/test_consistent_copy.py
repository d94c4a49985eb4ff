import subprocess
import sys

import pytest

from genesis_cluster.base.storage.database import Database
from genesis_cluster.faculties.backup import consistent_copy
from genesis_cluster.faculties.backup.consistent_copy import one_moment
from tests.backup import writer
from tests.backup.homes import back_up, records, refused, restore
from tests.instance import eventually, write


@pytest.fixture
def busy_home(tmp_path):
    command = [sys.executable, writer.__file__, tmp_path / "home"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield tmp_path / "home"
        process.kill()


def count_in(home):
    return int((home / "count").read_text())


def assert_of_one_moment(home):
    counts = []
    for name in writer.STORES:
        values = records(home / name).values()
        [number] = {word for value in values for word in value.split()}
        assert len(values) == writer.RECORDS
        counts.append(int(number))
    counts.append(count_in(home))
    assert counts == sorted(counts, reverse=True) and counts[0] - counts[-1] <= 1


def test_stores_and_files_that_another_process_keeps_writing_are_of_one_moment(busy_home, tmp_path):
    for number in range(10):
        before = count_in(busy_home)
        restore(copy := tmp_path / f"copy {number}", back_up(busy_home, tmp_path / "file").file)
        assert_of_one_moment(copy)
        assert count_in(copy) >= before


def test_writers_go_on_during_a_slow_backup_and_do_not_show_in_it(busy_home, tmp_path):
    with one_moment(busy_home) as members:
        latest = count_in(busy_home)
        for member in members:
            later = count_in(busy_home) + 4
            eventually(lambda later=later: count_in(busy_home) > later)
            write(tmp_path / "copy", {member.name: member.content.read(member.size)})
    assert_of_one_moment(tmp_path / "copy")
    assert count_in(tmp_path / "copy") <= latest


def test_a_home_that_never_holds_still_is_reported(home, tmp_path, monkeypatch):
    monkeypatch.setattr(consistent_copy, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(consistent_copy._Pages, "is_current", lambda pages: False)
    with refused("home_busy", untouched=tmp_path):
        back_up(home, tmp_path / "file")


def test_a_killed_backup_does_not_make_a_store_grow_for_ever(home):
    database = Database(home / "goals")
    holding = "import lmdb, os, sys; held = lmdb.open(sys.argv[1], readonly=True).begin(); os._exit(0)"
    subprocess.run([sys.executable, "-c", holding, home / "goals"], check=True)
    for _ in range(40):
        with database.write() as transaction:
            transaction.put(b"large", bytes(100_000))
    database.close()
    assert (home / "goals/data.mdb").stat().st_size < 1_000_000
