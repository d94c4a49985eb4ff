"""How a client learns whether a node runs for its home, and where."""

import fcntl
import hashlib
import json
import os
import secrets
import shutil
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from filelock import FileLock

import genesis_cluster
from genesis_cluster.base.home import Home
from genesis_cluster.base.integrity import MANIFEST, ROOT

MAX_LOG_BYTES = 8 << 20


@dataclass(frozen=True)
class NodeRecord:
    pid: int
    build: str
    runtime: str
    """Ray's private folder. It is on the node's command line, so a reused pid is told apart."""
    address: str = ""
    """Empty until the node serves."""
    settings: str = "{}"
    stays: bool = False
    """It was told to stay up; true once it has stopped. A reload hands these two to the next node."""


def read_record(home: Home) -> NodeRecord | None:
    """The last node's record. It may have died since."""
    try:
        return NodeRecord(**json.loads((home.path / "node.json").read_text()))
    except (OSError, ValueError, TypeError):
        return None


def write_record(home: Home, record: NodeRecord) -> None:
    home.write_private(home.path / "node.json", json.dumps(asdict(record)))


def hold_home(home: Home) -> IO[bytes]:
    """Mark the home as having a node, until every process that has this file open has ended."""
    # The last node's address must be gone before anyone sees the lock held again.
    (home.path / "node.json").unlink(missing_ok=True)
    lock = (home.path / "node.lock").open("ab")
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


def is_held(home: Home) -> bool:
    return _is_locked(home.path / "node.lock")


def is_starting(home: Home) -> bool:
    """Whether a launcher is at work, as it is in the gap between a node and its replacement."""
    return _is_locked(home.path / "start.lock")


def _is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False


def token_of(home: Home, chosen: str = "") -> str:
    """The bearer token, made on first use. A `chosen` one replaces it."""
    home.create()
    with FileLock(home.path / "token.lock"):
        if chosen or not home.token.exists() or not home.token.read_text().strip():
            home.write_private(home.token, chosen or secrets.token_hex(32))
    return home.token.read_text().strip()


def rotate_log(home: Home) -> None:
    """By copying, since a running node has it open. A missing log is made, for its owner alone."""
    if not home.log.exists():
        home.log.touch(mode=0o600)
    elif home.log.stat().st_size > MAX_LOG_BYTES:
        shutil.copy(home.log, home.log.with_suffix(".log.old"))
        os.truncate(home.log, 0)


def this_build() -> str:
    """Changes when Genesis is upgraded, edited, or run from another installation."""
    sources = [*sorted(Path(genesis_cluster.__file__).parent.rglob("*.py")), *ROOT.glob(MANIFEST)]
    stamps = [(str(path), (stat := path.stat()).st_mtime_ns, stat.st_size) for path in sources]
    return hashlib.sha256(repr((sys.prefix, stamps)).encode()).hexdigest()[:16]
