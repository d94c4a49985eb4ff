"""Commands' output on disk, for a week or until it takes too much room."""

import json
import os
import re
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO

from genesis_cluster.base.home import Home
from genesis_cluster.errors import InputError

KEEP_SECONDS = 7 * 86400
KEEP_BYTES = 500 * 10**6
# Of a run that alone would fill the spool, the middle is left out and this much of its end is kept.
TAIL_BYTES = 10 * 10**6


@dataclass(frozen=True)
class Run:
    id: str
    command: str
    folder: str
    started: float
    exit_code: int | None = None
    seconds: float = 0
    lines: int = 0
    summary: str = ""


class Log:
    """One run's output. A full disk ends the log, but not the command."""

    def __init__(self, file: BinaryIO, limit: int) -> None:
        self.fault = ""
        self._file = file
        self._tail_bytes = min(TAIL_BYTES, limit // 4)
        self._room = limit - 2 * self._tail_bytes
        self._tail: deque[bytes] = deque()
        self._held = self._dropped = 0

    def write(self, text: str) -> None:
        data = text.encode()
        self._room -= len(data)
        if self._room >= 0:
            self._store(data)
            return
        self._tail.append(data)
        self._held += len(data)
        while self._held - len(self._tail[0]) >= self._tail_bytes:
            size = len(self._tail.popleft())
            self._held, self._dropped = self._held - size, self._dropped + size

    def close(self) -> None:
        if self._dropped:
            self._store(f"\n[genesis: {self._dropped:,} bytes did not fit in the spool]\n".encode())
        self._store(b"".join(self._tail))
        with suppress(OSError):
            self._file.close()

    def _store(self, data: bytes) -> None:
        try:
            if not self.fault:
                self._file.write(data)
                self._file.flush()
        except OSError as error:
            self.fault = str(error.strerror)


class Spool:
    def __init__(self, home: Home, limit: int = KEEP_BYTES) -> None:
        self._home = home
        self._limit = limit

    def begin(self, command: str) -> tuple[Run, Log]:
        self._home.create()
        self._home.logs.mkdir(mode=0o700, exist_ok=True)
        run = Run(uuid.uuid4().hex[:8], command, str(Path.cwd()), time.time())
        log = Log(self._path(run.id, "log").open("wb"), self._limit)
        self.save(run)
        return run, log

    def keep(self, log_id: str, label: str, text: str) -> None:
        """Output that came from elsewhere, already cleaned, under an id of up to 12 hex digits."""
        self._home.logs.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._home.write_private(self._path(log_id, "log"), text)
        self.save(Run(log_id, label, "", time.time(), lines=text.removesuffix("\n").count("\n") + 1))

    def renew(self, log_id: str) -> bool:
        """Start its week afresh. Says whether it is still there."""
        with suppress(FileNotFoundError):
            os.utime(self._path(log_id, "log"))
            return self._path(log_id, "json").exists()
        return False

    def save(self, run: Run) -> None:
        self._home.write_private(self._path(run.id, "json"), json.dumps(asdict(run)))

    def runs(self, prefix: str = "") -> list[Run]:
        """Newest first."""
        runs = []
        for path in self._home.logs.glob(f"{prefix}*.json"):
            with suppress(FileNotFoundError):
                runs.append(Run(**json.loads(path.read_text())))
        return sorted(runs, key=lambda run: -run.started)

    def find(self, prefix: str) -> Run:
        wanted = prefix.strip().lower()
        matches = self.runs(wanted) if re.fullmatch(r"[0-9a-f]{1,12}", wanted) else []
        if len(matches) != 1:
            problem = "several logs start with" if matches else "there is no log"
            raise InputError(
                "unknown_log", f"{problem} {prefix[:40]!r}\n`genesis log` lists the last week's."
            )
        return matches[0]

    def lines(self, run: Run, pattern: str = "") -> Iterator[tuple[int, str]]:
        """With their numbers. `pattern` is a regular expression that they must contain."""
        try:
            wanted = re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise InputError(
                "bad_pattern", f"{pattern[:80]!r} is not a regular expression: {error}\nEscape it with \\."
            ) from None
        with self._path(run.id, "log").open(encoding="utf-8", errors="replace", newline="\n") as file:
            for number, line in enumerate(file, 1):
                if wanted.search(line):
                    yield number, line.removesuffix("\n")

    def prune(self, sparing: str) -> None:
        files = []
        for path in self._home.logs.glob("*.log"):
            with suppress(FileNotFoundError):
                files.append((path.stat(), path))
        total = 0
        for stat, path in sorted(files, key=lambda file: (file[1].stem != sparing, -file[0].st_mtime)):
            total += stat.st_size
            if path.stem != sparing and (total > self._limit or time.time() - stat.st_mtime > KEEP_SECONDS):
                path.with_suffix(".json").unlink(missing_ok=True)
                path.unlink(missing_ok=True)

    def _path(self, run_id: str, suffix: str) -> Path:
        return self._home.logs / f"{run_id}.{suffix}"
