import errno
import gzip
import io
import os
import random
import tarfile
import unicodedata
from contextlib import closing
from pathlib import Path

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import Database
from genesis_cluster.client import backups
from genesis_cluster.faculties.backup import cipher
from genesis_cluster.faculties.backup.cipher import HEADER_BYTES, SEALED_CHUNK_BYTES, ArchiveKey, Encrypting
from genesis_cluster.faculties.backup.restoring import staging
from genesis_cluster.node.record import hold_home
from tests.backup.homes import FILES, PASSPHRASE, back_up, contents, put, records, refused, restore
from tests.instance import write


def test_every_file_and_store_comes_back_and_is_private(home, archive, tmp_path):
    copy = tmp_path / "not" / "there" / "yet"
    assert restore(copy, archive).files == len(FILES) + 2
    assert contents(copy) == contents(home) | {"start.lock": b""}
    assert records(copy / "memory" / "shard") == {"first": "a memory"}
    shared = [path.name for path in (archive, copy, *copy.rglob("*")) if path.stat().st_mode & 0o077]
    assert set(shared) <= {"start.lock"}


def test_ages_and_the_executable_bit_are_kept(home, tmp_path):
    (home / "logs/abc.log").chmod(0o4755)
    os.utime(home / "logs/abc.log", (1000, 1000))
    restore(tmp_path / "copy", back_up(home, tmp_path / "file").file)
    status = (tmp_path / "copy/logs/abc.log").stat()
    assert (status.st_mtime, status.st_mode & 0o7777) == (1000, 0o700)


def test_caches_and_what_describes_the_running_node_are_left_out(home, tmp_path):
    passing = ["cache/trees/a", "node.json", "node.log", "placement.json", "daemons/a.log", "daemons/a.lock"]
    write(home, dict.fromkeys(passing, "{}"))
    os.mkfifo(home / "pipe")
    assert back_up(home, tmp_path / "file").files == len(FILES) + 2


def test_a_store_that_was_moved_to_another_disk_is_followed(home, tmp_path):
    (home / "goals").symlink_to((home / "goals").rename(tmp_path / "elsewhere"))
    (home / "tools" / "loop").symlink_to(home)
    restore(tmp_path / "copy", back_up(home, tmp_path / "file").file)
    assert not (tmp_path / "copy/goals").is_symlink()
    assert records(tmp_path / "copy/goals") == {"first": "a goal"}


def test_neither_names_nor_contents_can_be_read(archive):
    sealed = archive.read_bytes()
    for plain in (b"identity.key", b"must not show", b"\x1f\x8b\x08\x00", FILES["logs/abc.log"][9000:9032]):
        assert plain not in sealed


def test_an_accent_may_be_typed_either_way(archive, tmp_path):
    assert restore(tmp_path / "copy", archive, unicodedata.normalize("NFD", PASSPHRASE)).files


def test_a_wrong_passphrase_changes_nothing(archive, tmp_path):
    with refused("wrong_passphrase", untouched=tmp_path):
        restore(tmp_path / "a" / "copy", archive, PASSPHRASE.upper())


def damaged_copies(whole):
    chunk = SEALED_CHUNK_BYTES
    head, first, second = whole[:HEADER_BYTES], HEADER_BYTES + chunk, HEADER_BYTES + 2 * chunk
    chance = random.Random(1)
    for at in (*range(16, HEADER_BYTES, 9), *chance.sample(range(first, len(whole)), 8), len(whole) - 1):
        yield whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    last_chunk = len(whole) - (len(whole) - HEADER_BYTES) % chunk
    for length in (20, HEADER_BYTES, HEADER_BYTES + 5, first, last_chunk, len(whole) - 1):
        yield whole[:length]
    yield whole + b"\n"
    yield whole[:first] + whole[second:]
    yield head + whole[first:second] + whole[HEADER_BYTES:first] + whole[second:]
    # As a transfer in text mode leaves it.
    yield whole.replace(b"\n", b"\r\n")


def test_any_damage_is_named_as_such_and_changes_nothing(archive, tmp_path):
    for damaged in damaged_copies(archive.read_bytes()):
        archive.write_bytes(damaged)
        with refused("damaged_backup", untouched=tmp_path):
            restore(tmp_path / "a" / "copy", archive)
        with refused("damaged_backup", untouched=tmp_path):
            backups.check(archive, lambda: PASSPHRASE)


@pytest.mark.parametrize(
    ("at", "field"), [(16, b"\xff" * 4), (20, b"\xff" * 4), (HEADER_BYTES - 20, b"\0" * 4)], ids=str
)
def test_a_right_checksum_does_not_get_an_altered_cost_or_date_through(archive, tmp_path, at, field):
    whole = archive.read_bytes()
    altered = whole[:at] + field + whole[at + 4 : HEADER_BYTES - 16]
    archive.write_bytes(cipher._with_checksum(altered) + whole[HEADER_BYTES:])
    with refused("damaged_backup", untouched=tmp_path):
        restore(tmp_path / "copy", archive)


@pytest.mark.parametrize(
    ("content", "code"),
    [(b"", "not_a_backup"), (b"PK\x03\x04" * 99, "not_a_backup"), (cipher.MAGIC + b"\0\2", "newer_format")],
    ids=["empty", "foreign", "newer"],
)
def test_another_kind_of_file_is_refused_before_the_passphrase_is_asked_for(tmp_path, content, code):
    write(tmp_path, {"file": content})
    with refused(code, untouched=tmp_path):
        backups.restore(Home(tmp_path / "copy"), tmp_path / "file", pytest.fail)


def test_a_store_of_a_newer_format_changes_nothing(home, tmp_path):
    with closing(Database(home / "goals")) as database, database.write() as transaction:
        transaction.put(b"format", b"2")
    archive = back_up(home, tmp_path / "file").file
    with refused("newer_format", untouched=tmp_path):
        restore(tmp_path / "copy", archive)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("../../../out", tarfile.REGTYPE),
        ("a/../../../../out", tarfile.REGTYPE),
        ("{outside}/out", tarfile.REGTYPE),
        ("restoring/new/a", tarfile.REGTYPE),
        ("node.json", tarfile.REGTYPE),
        ("harmless", tarfile.REGTYPE),
        ("link", tarfile.SYMTYPE),
        ("link", tarfile.LNKTYPE),
        ("pipe", tarfile.FIFOTYPE),
    ],
)
def test_only_plain_files_inside_the_home_are_unpacked(tmp_path, name, kind):
    entry = tarfile.TarInfo(name.format(outside=tmp_path))
    entry.type, entry.linkname = kind, str(tmp_path)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
        tar.addfile(tarfile.TarInfo("harmless"))
        tar.addfile(entry)
    with (tmp_path / "file").open("wb") as file:
        stream = Encrypting(file, ArchiveKey.for_passphrase(PASSPHRASE))
        stream.write(gzip.compress(packed.getvalue()))
        stream.finish()
    with refused("unsafe_backup", untouched=tmp_path):
        restore(tmp_path / "copy", tmp_path / "file")


@pytest.mark.parametrize("data", ["config.toml", "notes/mine.txt", "learning"])
def test_a_home_with_data_is_refused(archive, tmp_path, data):
    if data == "learning":
        put(tmp_path / "copy" / data, one="record")
    else:
        write(tmp_path / "copy", {data: ""})
    with refused("home_not_empty", untouched=tmp_path) as caught:
        restore(tmp_path / "copy", archive)
    assert data.partition("/")[0] in caught.value.message


def test_a_home_in_which_commands_have_only_looked_counts_as_new(archive, tmp_path):
    copy = write(tmp_path / "copy", {"token": "abc", "node.log": "started", "lost+found/1": ""})
    put(copy / "goals")
    restore(copy, archive)
    assert records(copy / "goals") == {"first": "a goal"}


def test_a_home_with_a_node_or_another_restore_is_refused(archive, tmp_path):
    (copy := tmp_path / "copy").mkdir()
    for occupant in (lambda: hold_home(Home(copy)), lambda: staging(copy)):
        with occupant(), refused("home_in_use", untouched=tmp_path):
            restore(copy, archive)


def test_what_a_killed_restore_left_is_cleared_away(home, archive, tmp_path):
    copy = write(tmp_path / "copy", {"restoring/new/config.toml": "half"})
    restore(copy, archive)
    assert contents(copy) == contents(home) | {"start.lock": b""}


def test_a_failure_while_moving_in_is_undone(archive, tmp_path, monkeypatch):
    put(tmp_path / "copy" / "goals")
    write(tmp_path / "copy", {"start.lock": ""})
    rename = Path.rename

    def failing(path, target):
        if path.name == "tools":
            raise OSError(errno.ENOSPC, "full")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", failing)
    with refused("disk_full", untouched=tmp_path):
        restore(tmp_path / "copy", archive)


def test_an_earlier_archive_stays_until_the_new_one_is_whole(home, archive, tmp_path, monkeypatch):
    def full(stream):
        raise OSError(errno.ENOSPC, "full")

    put(home / "goals", second="another")
    with monkeypatch.context() as patch, refused("disk_full", untouched=tmp_path):
        patch.setattr(Encrypting, "finish", full)
        back_up(home, archive)
    restore(tmp_path / "copy", back_up(home, archive).file)
    assert "second" in records(tmp_path / "copy/goals")


def test_an_empty_or_damaged_home_does_not_replace_a_good_archive(home, archive, tmp_path):
    with refused("empty_home", untouched=tmp_path):
        back_up(tmp_path / "mistyped", archive)
    write(home, {"goals/data.mdb": b"not a store" * 1000})
    with refused("damaged_store", untouched=tmp_path):
        back_up(home, archive)


@pytest.mark.parametrize("target", ["home/inside", "missing/file", "thesis.txt", "."])
def test_a_bad_place_is_refused_before_the_passphrase_is_asked_for(home, tmp_path, target):
    write(tmp_path, {"thesis.txt": "years of work"})
    with refused("bad_path", untouched=tmp_path):
        backups.back_up(Home(home), tmp_path / target, pytest.fail)


def test_a_node_on_another_machine_is_not_mistaken_for_this_home(home, tmp_path, monkeypatch):
    monkeypatch.setenv("GENESIS_NODE", "127.0.0.1:1")
    with refused("remote_node", untouched=tmp_path):
        back_up(home, tmp_path / "file")
