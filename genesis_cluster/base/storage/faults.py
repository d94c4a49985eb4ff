"""LMDB's errors, as faults that name the store and the remedy."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import lmdb

from genesis_cluster.errors import EnvironmentFault, from_os_error

# Address space only: the file grows with its content.
MAP_BYTES = 1 << 38


class Damage(Exception):
    """What is wrong with a store's file."""


_DAMAGE = (Damage, lmdb.InvalidError, lmdb.CorruptedError, lmdb.PageNotFoundError, lmdb.VersionMismatchError)


def shard_lost(store: Path) -> EnvironmentFault:
    return EnvironmentFault(
        "shard_lost",
        f"a memory shard's files are not at {store}\n"
        "Put them back, or go on without them: genesis memory rebuild --abandon-lost",
    )


def catalogue_lost(store: Path) -> EnvironmentFault:
    return EnvironmentFault(
        "catalogue_lost",
        f"memory's catalogue is not at {store}, and its shards cannot be read without it\n"
        f"Put it back or restore a backup. To begin with no memories, move {store.parent} aside.",
    )


def is_failed_write(error: lmdb.Error) -> bool:
    # LMDB reports a short write, which is how a disk usually fills, as an I/O error.
    return error.code in (errno.ENOSPC, errno.EDQUOT, errno.EIO) or isinstance(error, lmdb.PanicError)


@contextmanager
def explained(store: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise EnvironmentFault(
            "damaged_store",
            f"{store} cannot be read: {error}\n"
            "Move it aside to start afresh, or restore a backup in a new home.",
        ) from error
    except lmdb.MapFullError as error:
        raise EnvironmentFault(
            "disk_full",
            f"{store} has reached {MAP_BYTES >> 30} GB, which is all that a store holds\nMove it aside.",
        ) from error
    except lmdb.MemoryError as error:
        raise EnvironmentFault(
            "system_error",
            f"{store} needs {MAP_BYTES >> 30} GB of address space, though little memory\n"
            "Lift the limit with `ulimit -v unlimited`.",
        ) from error
    except lmdb.LockError as error:
        # LMDB tells its readers apart by their process ids.
        raise EnvironmentFault(
            "system_error",
            f"{store} is in use by a process with this one's id, as in another container\n"
            "Give each container a GENESIS_HOME of its own.",
        ) from error
    except lmdb.Error as error:
        if is_failed_write(error):
            raise EnvironmentFault(
                "disk_full", f"cannot write to {store}: the disk is full or failing\nFree some space."
            ) from error
        if error.code in (errno.EACCES, errno.EPERM, errno.EROFS, errno.EMFILE, errno.ENOLCK):
            raise from_os_error(OSError(error.code, os.strerror(error.code), store)) from error
        raise
