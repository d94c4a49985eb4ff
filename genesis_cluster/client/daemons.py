"""Clients that run in the background, on the user's machine. `down` ends them.

Each has an entry that says how to start it, and a lock that it holds for as long as it lives.
"""

import fcntl
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Thread
from typing import IO

import psutil
from filelock import FileLock
from pydantic import BaseModel

from genesis_cluster.base.home import Home
from genesis_cluster.errors import EnvironmentFault, GenesisError
from genesis_cluster.node.record import this_build

STOP_SECONDS = 5
BACKUP = "backup"
"""The one that needs no node."""


class Daemon(BaseModel):
    """It runs as `python -m MODULE HOME ARGUMENTS...`. This is written down, so it holds no secret."""

    module: str
    arguments: list[str] = []
    variables: dict[str, str | None] = {}
    """Laid over the environment of whoever starts it. None unsets one."""
    port: int | None = None
    """Its stdin is then a listening loopback socket, so it can be called at once. Zero takes a free port."""
    lasting: bool = True
    """It comes back with the next node."""
    build: str = ""
    """That of the Genesis that last started it."""


class Daemons:
    def __init__(self, home: Home, folder: str = "daemons") -> None:
        self._home = home
        self._folder = home.path / folder

    def start(self, name: str, daemon: Daemon) -> Daemon:
        """It replaces any of that name, since the caller's code, settings and keys may be newer."""
        self._home.create()
        self._folder.mkdir(mode=0o700, exist_ok=True)
        with self._starting():
            earlier = self.running(name)
            if earlier and daemon.port and daemon.port != earlier.port:
                # A port that is taken must not cost the user the one that works.
                _listen(daemon.port).close()
            self.stop(name)
            if earlier and daemon.port == 0:
                daemon = daemon.model_copy(update={"port": earlier.port})
            return self._start(name, daemon, os.environ)

    def resume(self, name: str = "*") -> None:
        """Start the lasting ones that are not running, or the one of this name."""
        for entry in self._folder.glob(f"{name}.json"):
            # A command must not fail because of a daemon that it has nothing to do with.
            with suppress(OSError, ValueError, GenesisError), self._starting():
                if (daemon := Daemon.model_validate_json(entry.read_text())).lasting:
                    self._start(entry.stem, daemon, os.environ)

    def renew(self) -> None:
        """Replace those that still run the code from before an upgrade.

        Each keeps its port, and its environment, which may have keys that this command lacks.
        """
        build = cache(this_build)
        for name in (entry.stem for entry in self._folder.glob("*.json")):
            with suppress(OSError, psutil.Error, GenesisError), self._starting():
                daemon, process = self.running(name), self._process(name)
                # One that ended itself could not start its successor.
                if daemon and process and process.pid != os.getpid() and daemon.build != build():
                    environment = process.environ()
                    self.stop(name)
                    self._start(name, daemon, environment)

    def running(self, name: str) -> Daemon | None:
        with suppress(OSError, ValueError):
            if self._process(name):
                return Daemon.model_validate_json(self._file(name, "json").read_text())
        return None

    def stop(self, name: str) -> bool:
        """Says whether it was running."""
        if not (process := self._process(name)):
            return False
        with suppress(psutil.Error):
            for end in (process.terminate, process.kill):
                end()
                if _released(self._file(name, "lock")):
                    break
        return True

    def stop_all(self) -> None:
        for lock in self._folder.glob("*.lock"):
            self.stop(lock.stem)

    def remove(self, name: str) -> None:
        """It does not come back."""
        for ending in ("json", "log", "lock"):
            self._file(name, ending).unlink(missing_ok=True)

    def log_of(self, name: str) -> Path:
        return self._file(name, "log")

    def _starting(self) -> FileLock:
        """Or one that is being replaced could come back first, with its old settings."""
        return FileLock(self._folder / "starting")

    def _file(self, name: str, ending: str) -> Path:
        return self._folder / f"{name}.{ending}"

    def _process(self, name: str) -> psutil.Process | None:
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int(self._file(name, "lock").read_text()))
            # The pid may have gone to another process since.
            if process.cmdline()[1:4:2] == ["-m", str(self._home.path)]:
                return process
        return None

    def _start(self, name: str, daemon: Daemon, environment: Mapping[str, str]) -> Daemon:
        with ExitStack() as held:
            if not (lock := held.enter_context(_taken(self._file(name, "lock")))):
                return daemon
            stdin, daemon = subprocess.DEVNULL, daemon.model_copy(update={"build": this_build()})
            if daemon.port is not None:
                listener = held.enter_context(_listen(daemon.port))
                stdin, daemon = (
                    listener.fileno(),
                    daemon.model_copy(update={"port": listener.getsockname()[1]}),
                )
            self._home.write_private(self._file(name, "json"), daemon.model_dump_json())
            variables = {"GRPC_ENABLE_FORK_SUPPORT": "0", **environment, **daemon.variables}
            log = held.enter_context(self.log_of(name).open("wb"))
            process = subprocess.Popen(
                [sys.executable, "-m", daemon.module, self._home.path, *daemon.arguments],
                cwd=self._folder,
                env={key: value for key, value in variables.items() if value is not None},
                stdin=stdin,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
            lock.truncate(0)
            lock.write(str(process.pid))
        # A long-lived client would otherwise keep it as a zombie once it ends.
        Thread(target=process.wait, daemon=True).start()
        return daemon


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise EnvironmentFault(
            "port_taken", f"cannot listen on port {port}: {os.strerror(error.errno or 0)}\nChoose another."
        ) from None


@contextmanager
def _taken(path: Path) -> Iterator[IO[str] | None]:
    """The locked file, or None if a daemon holds it. A process that inherits it keeps it locked."""
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield None
        else:
            yield lock


def _released(path: Path) -> bool:
    deadline = time.monotonic() + STOP_SECONDS
    while time.monotonic() < deadline:
        with _taken(path) as lock:
            if lock:
                return True
        time.sleep(0.05)
    return False
