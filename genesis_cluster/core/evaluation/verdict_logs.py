"""Keeps the test output behind verdicts."""

import math
import time
from contextlib import suppress

from genesis_cluster.base.home import Home
from genesis_cluster.base.ids import new_id
from genesis_cluster.base.logs.store import Spool

# Pruning looks at every log, and a busy node has thousands.
PRUNE_SECONDS = 60


class VerdictLogs:
    def __init__(self, home: Home) -> None:
        self._spool = Spool(home)
        self._pruned_at = -math.inf

    def keep(self, command: str, output: str) -> str:
        """The log's id. Empty if it cannot be written, since the verdict stands without it."""
        log_id = new_id()
        try:
            self._spool.keep(log_id, command, output)
        except OSError:
            return ""
        if time.monotonic() - self._pruned_at > PRUNE_SECONDS:
            self._pruned_at = time.monotonic()
            with suppress(OSError):
                self._spool.prune(sparing=log_id)
        return log_id
