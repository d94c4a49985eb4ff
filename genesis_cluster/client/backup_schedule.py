"""Backups on a schedule. Run as a module, this is the background client that writes them."""

import hashlib
import secrets
import signal
import sys
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import FileLock
from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from genesis_cluster.base.home import Home
from genesis_cluster.client.backups import PASSPHRASE_VARIABLE, AskPassphrase, refuse_if_remote
from genesis_cluster.client.daemons import BACKUP, Daemon, Daemons
from genesis_cluster.errors import GenesisError, InputError, from_os_error
from genesis_cluster.faculties.backup.archive import (
    PARTIAL,
    Written,
    check_outside,
    check_source,
    write_archive,
)
from genesis_cluster.faculties.backup.cipher import ArchiveKey

FEWEST_HOURS, MOST_HOURS = 0.01, 24 * 366
# Sleep does not count the time for which a laptop's lid was shut, so the clock is read this often.
LOOK_SECONDS = 30
RETRY_SECONDS = 600


class Plan(BaseModel):
    model_config = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex")

    folder: Path
    hours: float
    keep: int
    # Release 0.1.0 stored it as "padlock".
    archive_key: ArchiveKey = Field(validation_alias=AliasChoices("archive_key", "padlock"))
    series: str
    """Random, so that homes can share a folder."""
    problem: str = ""
    """Why the last attempt failed."""


class Schedule:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._file = home.path / "backup.json"
        self._daemons = Daemons(home)

    def plan(self) -> Plan | None:
        try:
            return Plan.model_validate_json(self._file.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValueError:
            raise InputError(
                "bad_schedule", f"{self._file} is damaged\nRun `genesis backup --stop`, and schedule again."
            ) from None

    def is_running(self) -> bool:
        return self._daemons.running(BACKUP) is not None

    def start(self, folder: Path, hours: float, keep: int, passphrase: AskPassphrase) -> Written:
        """It replaces any earlier schedule. The first archive is written before this returns."""
        self._check(folder, hours, keep)
        archive_key, earlier = ArchiveKey.for_passphrase(passphrase()), self.plan()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        series = earlier.series if earlier else secrets.token_hex(16)
        plan = Plan(folder=folder, hours=hours, keep=keep, archive_key=archive_key, series=series)
        self._daemons.stop(BACKUP)
        with self._turn():
            self._save(plan)
            self._daemons.start(BACKUP, Daemon(module=__name__, variables={PASSPHRASE_VARIABLE: None}))
            try:
                return self._write(plan)
            except GenesisError as error:
                note = "The schedule is set all the same, and will try again."
                raise type(error)(error.code, f"{error.message} {note}") from None

    def stop(self) -> bool:
        """Says whether there was a schedule. Its archives stay."""
        if not self._file.exists():
            return False
        self._daemons.stop(BACKUP)
        self._daemons.remove(BACKUP)
        self._file.unlink()
        return True

    def archives(self, plan: Plan) -> dict[datetime, Path]:
        """This schedule's own, oldest first."""
        found = {}
        for path in sorted(plan.folder.glob(f"{self._prefix(plan)}*")):
            with suppress(ValueError):
                found[datetime.strptime(path.name, self._pattern(plan)).replace(tzinfo=UTC)] = path
        return found

    def due(self, plan: Plan) -> datetime:
        """The folder is the only record, so after downtime a backup is simply overdue."""
        now = datetime.now(UTC)
        # One from a clock that was ahead must not put off all others.
        past = [made for made in self.archives(plan) if made <= now]
        return past[-1] + timedelta(hours=plan.hours) if past else now

    def run(self) -> None:
        """Until the schedule, or the whole home, is gone."""
        while self._file.exists():
            time.sleep(self.write_if_due())

    def write_if_due(self) -> float:
        """Returns the seconds until the next look."""
        with self._turn():
            if (plan := self.plan()) and self.due(plan) <= datetime.now(UTC):
                try:
                    print(f"wrote {self._write(plan).file}", flush=True)
                except GenesisError as error:
                    print(f"{datetime.now(UTC):%F %T} failed: {error}", flush=True)
                    return min(RETRY_SECONDS, plan.hours * 3600)
        return LOOK_SECONDS

    def _write(self, plan: Plan) -> Written:
        try:
            for draft in plan.folder.glob(f".{self._prefix(plan)}*{PARTIAL}"):
                draft.unlink()
            file = plan.folder / datetime.now(UTC).strftime(self._pattern(plan))
            written = write_archive(self._home.path, file, plan.archive_key)
            earlier = [path for path in self.archives(plan).values() if path != file]
            for path in earlier[::-1][plan.keep - 1 :]:
                path.unlink()
        except (GenesisError, OSError) as error:
            fault = from_os_error(error) if isinstance(error, OSError) else error
            self._note(plan, fault.message)
            raise fault from None
        self._note(plan, "")
        return written

    def _check(self, folder: Path, hours: float, keep: int) -> None:
        if not FEWEST_HOURS <= hours <= MOST_HOURS:
            raise InputError(
                "bad_usage", f"--every cannot be {hours:g}\nGive hours, from {FEWEST_HOURS} to {MOST_HOURS}."
            )
        if keep < 1:
            raise InputError("bad_usage", f"--keep cannot be {keep}\nKeep at least 1.")
        refuse_if_remote(self._home)
        check_source(self._home.path)
        check_outside(self._home.path, folder)
        if folder.exists() and not folder.is_dir():
            raise InputError("bad_path", f"{folder} is a file\nWith --every, name a folder.")

    def _prefix(self, plan: Plan) -> str:
        # With the home's path in it, a copy that is restored beside this home prunes none of its archives.
        owner = hashlib.sha256(plan.series.encode() + bytes(self._home.path)).hexdigest()[:8]
        return f"genesis-{owner}-"

    def _pattern(self, plan: Plan) -> str:
        return f"{self._prefix(plan)}%Y%m%dT%H%M%SZ.backup"

    def _turn(self) -> FileLock:
        return FileLock(self._home.path / "backup.lock")

    def _note(self, plan: Plan, problem: str) -> None:
        if problem != plan.problem:
            # The problem may be that the disk is full.
            with suppress(OSError):
                self._save(plan.model_copy(update={"problem": problem}))

    def _save(self, plan: Plan) -> None:
        self._home.write_private(self._file, plan.model_dump_json())


if __name__ == "__main__":
    # Leaving by an exception removes a half-written archive.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    Schedule(Home(Path(sys.argv[1]))).run()
