"""Fills a home from an archive: all of it is unpacked and checked before any of it is moved into place."""

import fcntl
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from genesis_cluster.base.storage.checking import Checked, check_pages, check_store, lost_stores
from genesis_cluster.base.storage.database import FORMAT
from genesis_cluster.base.storage.faults import Damage
from genesis_cluster.base.storage.pages import Pages
from genesis_cluster.base.syncing import sync
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.faculties.backup.archive import explained, read_archive, unpack
from genesis_cluster.faculties.backup.cipher import Decrypting, damaged
from genesis_cluster.faculties.backup.contents import STAGING, files_of, is_store, store_of

# Genesis makes these unasked, and they mean nothing in a home that has nothing else.
MADE_ON_FIRST_USE = {"token", "signing.key", "tls.crt", "tls.key"}


def refuse_if_used(home: Path) -> None:
    """A home in which commands have only looked has keys and empty stores, and counts as new."""
    for name, _ in files_of(home):
        if name not in MADE_ON_FIRST_USE and not (is_store(name) and _is_empty(home, store_of(name))):
            raise InputError(
                "home_not_empty",
                f"{home} already has data, such as {name.partition('/')[0]}\n"
                "Set GENESIS_HOME to a new folder, or move this one aside.",
            )


class Staging:
    """A folder inside the home, which may be a disk of its own."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self.lost_stores: list[str] = []
        """Those that the archive lacks. The rest is restored all the same: it may be the only copy."""
        self._new, self._old = home / STAGING / "new", home / STAGING / "old"
        for folder in (home / STAGING, self._new, self._old):
            folder.mkdir(mode=0o700)

    def fill(self, stream: Decrypting, name: str) -> int:
        count = read_archive(stream, name, partial(unpack, self._new))
        named = {}
        for member, _ in files_of(self._new):
            if is_store(member):
                with (self._new / member).open("rb") as file:
                    named[store_of(member)] = _check_store(file, store_of(member), name).shards
        self.lost_stores = _lost(named)
        for path in self._new.rglob("*"):
            sync(path)
        return count

    def move_in(self) -> None:
        with ExitStack() as undo:
            for path in sorted(self._new.iterdir()):
                target = self._home / path.name
                if os.path.lexists(target):
                    undo.callback(target.rename(self._old / path.name).rename, target)
                undo.callback(path.rename(target).rename, path)
            # The top of a volume belongs to root, and what is in it is private already.
            with suppress(PermissionError):
                self._home.chmod(0o700)
            sync(self._home)
            undo.pop_all()


def check_archive(stream: Decrypting, name: str) -> int:
    """Refuse all but a whole archive, and count its files. One store at a time is put in a nameless file."""
    named: dict[str, list[str]] = {}

    def check(entry: tarfile.TarInfo, content: IO[bytes]) -> None:
        if is_store(entry.name):
            with explained(Path(tempfile.gettempdir())), tempfile.TemporaryFile() as file:
                shutil.copyfileobj(content, file)
                file.flush()
                named[store_of(entry.name)] = _check_store(file, store_of(entry.name), name).shards

    count = read_archive(stream, name, check)
    if lost := _lost(named):
        raise InputError(
            "damaged_backup",
            f"{name} lacks some of memory's stores: {', '.join(lost)}\n"
            "Use an earlier backup. `genesis restore` still brings back the rest of this one.",
        )
    return count


def _lost(named: Mapping[str, list[str]]) -> list[str]:
    """`named` has each of an archive's stores, with the shards it names. Release 0.1.0 did not compare."""
    return lost_stores((shard for shards in named.values() for shard in shards), named)


def _check_store(file: IO[bytes], store: str, name: str) -> Checked:
    try:
        checked = check_pages(Pages(file), store)
    except Damage as damage:
        raise damaged(name, f"its store {store} cannot be read: {damage}") from None
    if checked.format > FORMAT:
        raise InputError(
            "newer_format",
            f"{store} in {name} has format {checked.format}, and this Genesis reads format {FORMAT}\n"
            "Upgrade Genesis.",
        )
    return checked


@contextmanager
def staging(home: Path) -> Iterator[Staging]:
    """Unless something is moved in, no trace is left, not even the folders that lead to the home."""
    with ExitStack() as cleanup:
        for folder in reversed([path for path in (home, *home.parents) if not path.exists()]):
            folder.mkdir(mode=0o700 if folder == home else 0o777)
            cleanup.callback(_remove_if_empty, folder)
        descriptor = os.open(home, os.O_RDONLY)
        cleanup.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError("home_in_use", f"another restore is filling {home}\nWait for it.") from None
        # One that was killed may have left its folder.
        shutil.rmtree(home / STAGING, ignore_errors=True)
        cleanup.callback(shutil.rmtree, home / STAGING, ignore_errors=True)
        yield Staging(home)


def _is_empty(home: Path, store: str) -> bool:
    """Records live in tables. Beside those, a store has only notes about itself, such as its format."""
    with suppress(EnvironmentFault):
        return not check_store(home, store).records
    return False


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
