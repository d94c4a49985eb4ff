"""Collects what no goal needs, in a home where no node runs to do that."""

import time
from contextlib import closing, suppress

from filelock import FileLock

from genesis_cluster.base.home import Home
from genesis_cluster.core.evaluation.service import Evaluator
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.sandbox.isolation.backends import clear_scratch
from genesis_cluster.errors import GenesisError
from genesis_cluster.node.record import is_held, rotate_log

TIDY_SECONDS = 3600


def tidy_if_due(home: Home) -> None:
    """If it fails, a later goal tries again."""
    stamp = home.path / "cache" / "tidied"
    with suppress(FileNotFoundError):
        if 0 <= time.time() - stamp.stat().st_mtime < TIDY_SECONDS:
            return
    # No node may start meanwhile: it alone knows which blobs its clients have just sent.
    with suppress(GenesisError, OSError), FileLock(home.path / "start.lock", blocking=False):
        if not is_held(home):
            stamp.touch()
            _tidy(home)


def _tidy(home: Home) -> None:
    clear_scratch(home.scratch)
    rotate_log(home)
    with closing(Records(home)) as records:
        records.collect_garbage()
        if home.hidden_tests.exists():
            with closing(Evaluator(records.trees, home)) as evaluator:
                evaluator.release_unused_tests(records.hidden_tests_in_use())
