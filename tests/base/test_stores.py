import hashlib
import mmap
import os
import resource
import subprocess
import sys

import lmdb
import psutil
import pytest

from genesis_cluster.base.storage.blobs import BlobStore
from genesis_cluster.base.storage.database import FORMAT, Database
from genesis_cluster.base.storage.goals import GoalStore, position
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.stored.goal_pb2 import Event, GoalState


def sha(content):
    return hashlib.sha256(content).hexdigest()


def goal(goal_id, created):
    return GoalState(goal={"id": goal_id, "created": {"seconds": created}})


@pytest.fixture
def database(tmp_path):
    database = Database(tmp_path / "store")
    yield database
    database.close()


def test_a_store_of_a_newer_format_is_refused_untouched(tmp_path):
    with lmdb.open(str(tmp_path)) as newer, newer.begin(write=True) as transaction:
        transaction.put(b"format", str(FORMAT + 1).encode())
    before = (tmp_path / "data.mdb").read_bytes()
    with pytest.raises(EnvironmentFault, match="Upgrade Genesis"):
        Database(tmp_path)
    assert (tmp_path / "data.mdb").read_bytes() == before


def test_a_store_whose_header_could_not_be_written_works_once_there_is_room(database, tmp_path):
    """On Btrfs or ZFS even overwriting takes room. LMDB writes the header through a descriptor of its own."""
    blobs = BlobStore(database)
    blobs.put([b"before"])
    ours = [each for each in psutil.Process().open_files() if each.path == str(tmp_path / "store/data.mdb")]
    [header] = [each.fd for each in ours if each.flags & os.O_DSYNC]
    with open("/dev/full", "wb") as full:
        os.dup2(full.fileno(), header)
    with pytest.raises(EnvironmentFault, match="the disk is full"):
        blobs.put([b"refused"])
    blobs.put([b"after"])
    assert blobs.missing(map(sha, (b"before", b"refused", b"after"))) == [sha(b"refused")]


def test_a_store_that_another_container_holds_is_explained(tmp_path):
    """LMDB locks the byte at a reader's process id, and each container counts those from 1."""
    Database(tmp_path).close()
    hold = f"import fcntl; file = open('lock.mdb', 'r+b'); fcntl.lockf(file, fcntl.LOCK_EX, 1, {os.getpid()})"
    command = [sys.executable, "-c", f"{hold}; print(flush=True); input()"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(EnvironmentFault, match="another container"):
            Database(tmp_path)
        other.communicate(b"\n")


def test_a_file_that_is_not_a_store_is_explained(tmp_path):
    (tmp_path / "data.mdb").write_bytes(b"x" * 20_000)
    with pytest.raises(EnvironmentFault, match="Move it aside"):
        Database(tmp_path)


def test_a_store_that_was_cut_short_is_explained_before_reading_it_kills_the_process(tmp_path):
    database = Database(tmp_path)
    BlobStore(database).put([b"x" * 100_000])
    database.close()
    os.truncate(tmp_path / "data.mdb", 50_000)
    with pytest.raises(EnvironmentFault, match="its end is missing"):
        Database(tmp_path)


def test_a_store_whose_last_pages_are_free_and_unwritten_is_sound(tmp_path):
    Database(tmp_path).close()
    with lmdb.open(str(tmp_path)) as store:
        for size in (1, 1, 1, 1, 100_000):
            with store.begin(write=True) as transaction:
                transaction.put(b"passing", b"x" * size)
                transaction.delete(b"passing")
        assert (tmp_path / "data.mdb").stat().st_size < store.info()["last_pgno"] * mmap.PAGESIZE
    Database(tmp_path).close()


def test_a_limit_on_address_space_is_named(tmp_path):
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (8 << 30), before[1]))
    try:
        with pytest.raises(EnvironmentFault, match="ulimit -v"):
            Database(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def test_blobs_come_back_by_digest_until_they_are_collected(database):
    blobs = BlobStore(database)
    blobs.put([b"", b"kept", b"dropped"])
    assert blobs.keep_only({sha(b""), sha(b"kept")}) == 1
    assert blobs.read([sha(b"kept"), sha(b"")]) == [b"kept", b""]
    assert blobs.missing([sha(b"kept"), sha(b"dropped"), "", "x" * 600]) == [sha(b"dropped"), "", "x" * 600]
    with pytest.raises(InputError, match="does not have blob"):
        blobs.read([sha(b"dropped")])


def test_a_goal_is_found_by_a_unique_prefix(database):
    goals = GoalStore(database)
    for name in ("abcd1111", "abcd11112", "abcd2222"):
        goals.add(goal(name, 1))
    assert goals.find("ABCD2 ").goal.id == "abcd2222"
    assert goals.find("abcd1111").goal.id == "abcd1111"
    for prefix, code in (("abcd", "ambiguous_goal"), ("b", "unknown_goal"), ("", "unknown_goal")):
        with pytest.raises(InputError) as caught:
            goals.find(prefix)
        assert caught.value.code == code


def test_goals_are_listed_newest_first_from_any_position(database):
    goals = GoalStore(database)
    states = [goal("middle", 20), goal("oldest", 3), goal("newest", 100)]
    for state in states:
        goals.add(state)
    assert [state.goal.id for state in goals.newest_first()] == ["newest", "middle", "oldest"]
    assert [state.goal.id for state in goals.newest_first(position(states[0]))] == ["oldest"]


def test_a_journal_holds_one_goals_events_in_order(database):
    goals = GoalStore(database)
    for version in range(12):
        for name in ("one", "one2"):
            goals.checkpoint(
                Event(spent={"candidates": version}), GoalState(goal={"id": name}, version=version)
            )
    assert [event.spent.candidates for event in goals.journal("one")] == list(range(12))
