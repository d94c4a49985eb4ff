"""Which of a home's files belong in a backup: all that are not named here, so new stores are covered."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from genesis_cluster.base.storage.environment import DRAFT_FILE
from genesis_cluster.base.storage.erasing import DUE_FILE
from genesis_cluster.base.storage.pages import STORE_FILE

# These folders gain files at any rate and in any number, and hold no store. Nothing refers to a log, and a
# replaced file is written before the receipt that names it.
UNRELATED = ("logs/", "replaced/")
STAGING = "restoring"
LEFT_OUT = re.compile(
    rf"""
      cache | {STAGING} | lost\+found
    | tmp\w{{8}}                            # a draft of Home.write_private
    | node\.json | placement\.json          # the running node
    | node\.log(\.old)? | (daemons|watchers)/[^/]+\.log
    | .*\.lock | .*/lock\.mdb | (daemons|watchers)/starting
    | .*/{re.escape(DRAFT_FILE)} | .*/{DUE_FILE}      # an archive's stores are whole, and erased
    """,
    re.VERBOSE,
)


def files_of(home: Path) -> Iterator[tuple[str, os.stat_result]]:
    """By their names within the home. Links are followed: a store may have been moved to another disk."""
    return _walk(home, "", frozenset())


def is_store(name: str) -> bool:
    return PurePosixPath(name).name == STORE_FILE and not name.startswith(UNRELATED)


def store_of(name: str) -> str:
    """The name of the store that has this file."""
    return str(PurePosixPath(name).parent)


def _walk(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[tuple[str, os.stat_result]]:
    if (real := folder.resolve()) in above:
        return
    with suppress(FileNotFoundError):
        for path in sorted(folder.iterdir()):
            if LEFT_OUT.fullmatch(name := prefix + path.name):
                continue
            with suppress(FileNotFoundError):
                status = path.stat()
                if stat.S_ISDIR(status.st_mode):
                    yield from _walk(path, f"{name}/", above | {real})
                elif stat.S_ISREG(status.st_mode):
                    yield name, status
