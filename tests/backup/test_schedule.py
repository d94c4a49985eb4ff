import json
import shutil
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.client.backup_schedule import LOOK_SECONDS, RETRY_SECONDS, Schedule
from genesis_cluster.client.daemons import Daemons
from tests.backup.homes import PASSPHRASE, put, records, refused, restore, tree
from tests.instance import Instance, eventually, write


@pytest.fixture
def schedule(home, tmp_path, monkeypatch):
    """Daily, keeping two. The test takes the background process's place."""
    monkeypatch.setattr(Daemons, "start", lambda *_: None)
    schedule = Schedule(Home(home))
    schedule.start(tmp_path / "kept", 24, 2, lambda: PASSPHRASE)
    return schedule


def archives(schedule):
    return list(schedule.archives(schedule.plan()).values())


def let_pass(schedule, days):
    for made, path in schedule.archives(schedule.plan()).items():
        earlier = made - timedelta(days=days)
        path.rename(path.with_name(path.name.replace(f"{made:%Y%m%dT%H%M%S}", f"{earlier:%Y%m%dT%H%M%S}")))


def test_a_backup_is_written_only_when_due_and_the_oldest_go(schedule, home, tmp_path):
    write(tmp_path / "kept", {"genesis-mine.backup": "not the schedule's"})
    let_pass(schedule, days=0.9)
    schedule.write_if_due()
    assert len(archives(schedule)) == 1
    for day in ("second", "third"):
        put(home / "goals", day=day)
        let_pass(schedule, days=1)
        assert schedule.write_if_due() == LOOK_SECONDS
    for archive, day in zip(archives(schedule), ("second", "third"), strict=True):
        restore(tmp_path / day, archive)
        assert records(tmp_path / day / "goals")["day"] == day
    assert (tmp_path / "kept/genesis-mine.backup").exists()


def test_a_schedule_from_release_0_1_0_goes_on(schedule, home, tmp_path):
    fields = json.loads((home / "backup.json").read_text())
    fields["padlock"] = fields.pop("archive_key")
    (home / "backup.json").write_text(json.dumps(fields))
    let_pass(schedule, days=1)
    put(home / "goals", day="second")
    schedule.write_if_due()
    restore(tmp_path / "copy", archives(schedule)[-1])
    assert records(tmp_path / "copy/goals")["day"] == "second"


def test_an_archive_from_a_clock_that_was_ahead_puts_nothing_off(schedule):
    let_pass(schedule, days=-400)
    assert schedule.due(schedule.plan()) <= datetime.now(UTC)


def test_a_failure_is_shown_and_tried_again(schedule, tmp_path):
    shutil.rmtree(tmp_path / "kept")
    assert schedule.write_if_due() == RETRY_SECONDS
    assert "there is no folder" in schedule.plan().problem
    (tmp_path / "kept").mkdir()
    schedule.write_if_due()
    assert len(archives(schedule)) == 1 and not schedule.plan().problem


def test_a_restored_copy_has_the_schedule_but_prunes_none_of_the_original_s_archives(schedule, tmp_path):
    [original] = archives(schedule)
    restore(tmp_path / "copy", original)
    copy = Schedule(Home(tmp_path / "copy"))
    for _ in range(3):
        let_pass(copy, days=1)
        copy.write_if_due()
    assert len(archives(copy)) == 2 and original.exists()


@pytest.mark.parametrize(("hours", "keep"), [(0, 1), (float("nan"), 1), (float("inf"), 1), (24, 0)])
def test_an_impossible_schedule_is_refused(home, tmp_path, hours, keep):
    with refused("bad_usage", untouched=tmp_path):
        Schedule(Home(home)).start(tmp_path / "kept", hours, keep, pytest.fail)


def test_the_background_process_catches_up_after_downtime_and_never_has_the_passphrase(home, tmp_path):
    genesis, schedule, daemons = Instance(home), Schedule(Home(home)), Daemons(Home(home))
    try:
        told = genesis.json("backup", tmp_path / "kept", "--every", 6, GENESIS_BACKUP_PASSPHRASE=PASSPHRASE)
        assert told["schedule"]["running"] and told["schedule"]["archives"] == [told["file"]]
        process = psutil.Process(int((home / "daemons/backup.lock").read_text()))
        assert PASSPHRASE not in " ".join([*process.environ().values(), *process.cmdline()])
        assert not any(content and b"correct horse" in content for content in tree(home).values())

        daemons.stop_all()
        put(home / "goals", later="while it was down")
        let_pass(schedule, days=3)
        daemons.resume()
        eventually(lambda: len(archives(schedule)) == 2)
        restore(tmp_path / "copy", archives(schedule)[-1])
        assert "later" in records(tmp_path / "copy/goals")

        assert genesis.json("backup", "--stop") == {"stopped": True}
        daemons.resume()
        assert not schedule.is_running() and len(list((tmp_path / "kept").iterdir())) == 2
    finally:
        daemons.stop_all()
