"""Overwrites deleted records with zeros, in the background. docs/backup.md says what that promises.

A deleted record stays in three places: in free pages, in the unused room of live pages, and in the page
buffers that LMDB reuses without clearing, from which a later commit would put it back in the file. So the
environment is opened again, which drops the buffers, and then every unused byte is zeroed. No byte that the
latest commit uses is written, so a crash does no harm. The write lock keeps writers out, and nothing is
zeroed while an earlier commit is being read.
"""

import logging
import os
import time
from pathlib import Path
from threading import Event, Lock, Thread

from genesis_cluster.base.storage.environment import Environment, Transaction
from genesis_cluster.base.storage.pages import STORE_FILE, Pages
from genesis_cluster.base.syncing import sync_names
from genesis_cluster.errors import GenesisError

log = logging.getLogger(__name__)

DUE_FILE = "erase-due"
"""Beside the store's file, from before a deletion is committed until it has been erased."""
DELETION_KEY = b"last-deletion"
"""Random, and new with each deletion. By it, other processes know that their buffers are stale."""
READERS_SECONDS = 0.05
PAUSE_SECONDS = 1
# A large store's writers wait for erasing at most a fifth of the time.
PAUSE_FACTOR = 4


class Eraser:
    def __init__(self, path: Path, environment: Environment) -> None:
        self._path = path
        self._environment = environment
        self._buffers_clean_of = self._last_deletion()
        self._lock = Lock()
        self._closing = Event()
        self._thread: Thread | None = None
        self._wanted = False

    def before_commit(self, transaction: Transaction) -> None:
        if transaction.erasing:
            transaction.put(DELETION_KEY, os.urandom(8))
        if transaction.get(DELETION_KEY) != self._buffers_clean_of:
            if not is_due(self._path):
                (self._path / DUE_FILE).touch(mode=0o600)
                sync_names(self._path)
            self.start()

    def start(self) -> None:
        with self._lock:
            self._wanted = True
            if self._thread is None:
                self._thread = Thread(target=self._run, name="eraser", daemon=True)
                self._thread.start()

    def close(self) -> None:
        """What is due is tried once more. If a reader holds it up, it is left to whoever opens the store."""
        self._closing.set()
        if thread := self._thread:
            thread.join()

    def _run(self) -> None:
        while self._take_request():
            last, began = self._closing.is_set(), time.monotonic()
            try:
                if not self._erase() and not last:
                    self._wanted = True
            except (GenesisError, OSError) as error:
                log.error("deleted records were not erased: %s", error)
            self._closing.wait(max(PAUSE_SECONDS, PAUSE_FACTOR * (time.monotonic() - began)))

    def _take_request(self) -> bool:
        with self._lock:
            wanted, self._wanted = self._wanted, False
            if not wanted:
                self._thread = None
            return wanted

    def _erase(self) -> bool:
        """Says whether it is done."""
        # With the write lock, so that the transaction which asked for this has ended.
        with self._environment.begin(write=True) as transaction:
            deletion = transaction.get(DELETION_KEY)
        if not self._environment.reopen():
            return False
        self._buffers_clean_of = deletion
        with self._environment.begin(write=True) as transaction:
            deadline = time.monotonic() + READERS_SECONDS
            while self._environment.has_earlier_readers():
                if time.monotonic() > deadline:
                    return False
                time.sleep(READERS_SECONDS / 10)
            _zero_unused(self._path / STORE_FILE)
            if done := transaction.get(DELETION_KEY) == deletion:
                (self._path / DUE_FILE).unlink(missing_ok=True)
        return done

    def _last_deletion(self) -> bytes | None:
        with self._environment.begin(write=False) as transaction:
            return transaction.get(DELETION_KEY)


def is_due(store: Path) -> bool:
    return (store / DUE_FILE).exists()


def _zero_unused(path: Path) -> None:
    with path.open("r+b", buffering=0) as file:
        pages = Pages(file)
        for start, end in pages.check().within(0, pages.size):
            if pages.read(start, end - start) != (zeros := bytes(end - start)):
                file.seek(start)
                file.write(zeros)
        os.fsync(file.fileno())
