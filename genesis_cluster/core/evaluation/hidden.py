"""Hidden tests, which only the evaluator can read, and which judge one patch each."""

import hashlib
import secrets
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from threading import Lock
from typing import Protocol

from genesis_cluster.base.storage.database import Database, Transaction
from genesis_cluster.core.workspace.trees import check_snapshot
from genesis_cluster.errors import InputError
from genesis_cluster.internal.evaluation_pb2 import HeldTests, HiddenResult
from genesis_cluster.v1.workspace_pb2 import File, FileState, Snapshot


class HiddenStore(Protocol):
    def claim(self, handle: str, patch: str) -> HeldTests:
        """The tests, or their result if they have judged the patch with this digest. No other gets them."""

    def settle(self, handle: str, result: HiddenResult) -> HiddenResult:
        """Replace the tests by their result. Returns the one that stands."""


def judge(
    store: HiddenStore,
    handle: str,
    patch: Sequence[FileState],
    run: Callable[[Sequence[FileState]], HiddenResult],
) -> HiddenResult:
    """The patch claims the handle before `run` starts, so that not even a crash frees it for another."""
    states = sorted((state.path, state.content, state.mode, state.absent) for state in patch)
    held = store.claim(handle, hashlib.sha256(repr(states).encode()).hexdigest())
    return held.result if held.HasField("result") else store.settle(handle, run(held.files))


class HiddenTests:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._opened: Database | None = None
        self._opening = Lock()

    @property
    def _database(self) -> Database:
        """Most verdicts have no use for it."""
        with self._opening:
            if self._opened is None:
                self._opened = Database(self._path)
                self._table = self._opened.table("held")
            return self._opened

    def hold(self, files: Sequence[FileState]) -> str:
        if not files or any(file.absent for file in files):
            raise InputError(
                "no_hidden_tests",
                "the hidden tests hold no files\nName a folder with tests in --hidden-tests.",
            )
        check_snapshot(Snapshot(files=[File(path=file.path) for file in files]))
        handle = secrets.token_hex(16)
        with self._database.write() as transaction:
            self._put(transaction, handle, HeldTests(files=files, held_at=time.time()))
        return handle

    def release(self, handle: str) -> None:
        with self._database.write() as transaction:
            transaction.delete(_key(handle), db=self._table)

    def release_older_than(self, seconds: float, keep: Collection[str]) -> None:
        kept, deadline = set(map(_key, keep)), time.time() - seconds
        with self._database.write() as transaction:
            records = transaction.cursor(self._table)
            old = {key for key, value in records if HeldTests.FromString(value).held_at <= deadline}
            for key in old - kept:
                transaction.delete(key, db=self._table)

    def claim(self, handle: str, patch: str) -> HeldTests:
        with self._database.write() as transaction:
            held = self._get(transaction, handle)
            if held.patch not in ("", patch):
                raise InputError(
                    "hidden_tests_spent",
                    "these hidden tests have judged another patch\nSend them again to judge this one.",
                )
            held.patch = patch
            self._put(transaction, handle, held)
        return held

    def settle(self, handle: str, result: HiddenResult) -> HiddenResult:
        with self._database.write() as transaction:
            held = self._get(transaction, handle)
            # Of two deliveries that ran at once, the first to finish stands.
            if not held.HasField("result"):
                held.result.CopyFrom(result)
                del held.files[:]
                self._put(transaction, handle, held)
        return held.result

    def close(self) -> None:
        if self._opened:
            self._opened.close()

    def _get(self, transaction: Transaction, handle: str) -> HeldTests:
        stored = transaction.get(_key(handle), db=self._table)
        if stored is None:
            raise InputError(
                "unknown_hidden_tests",
                "no hidden tests have that handle\nSend them with EvaluatorService/HoldTests.",
            )
        return HeldTests.FromString(stored)

    def _put(self, transaction: Transaction, handle: str, held: HeldTests) -> None:
        transaction.put(_key(handle), held.SerializeToString(), db=self._table)


def _key(handle: str) -> bytes:
    # A client may send any string, and LMDB takes neither empty nor long keys.
    return hashlib.sha256(handle.encode()).digest()
