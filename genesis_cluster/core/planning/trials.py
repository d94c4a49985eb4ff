"""Spreads one goal's candidates over the workers."""

import time
from collections.abc import Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from statistics import median
from threading import Thread

from genesis_cluster.base.telemetry import metrics
from genesis_cluster.base.telemetry.traces import carried
from genesis_cluster.core.planning.faults import as_genesis_errors
from genesis_cluster.core.planning.goal_context import GoalContext
from genesis_cluster.core.planning.proposal import Proposal
from genesis_cluster.core.planning.services import Worker
from genesis_cluster.core.planning.slices import SLICE_SECONDS, Slice
from genesis_cluster.errors import GenesisError, Interrupted, TransientFault
from genesis_cluster.internal.search_pb2 import Candidate, Trial

# Long enough to hide the cost of a call, short enough that no worker waits long for the last one.
CHUNK_SECONDS = 0.12
LARGEST_CHUNK = 16


class Trials:
    def __init__(self, context: GoalContext) -> None:
        self._context = context
        self._pool = context.services.pool
        self._chunk = 1
        self._seconds_each = [SLICE_SECONDS]
        """In the latest chunks."""

    @property
    def workers(self) -> int:
        """How many the goal may use now."""
        return self._pool.share(self._context.lease.id)

    def warm_up(self) -> None:
        """Have them start their test runners, in the background."""

        def get_ready(lease_id: str) -> None:
            # The first trial meets the same fault, and reports it.
            with (
                suppress(GenesisError, Interrupted),
                as_genesis_errors(),
                self._pool.borrow(lease_id) as worker,
            ):
                self._on(worker, lease_id, [], cold=False)

        for _ in range(self.workers):
            Thread(target=carried(get_ready), args=[self._context.lease.id], daemon=True).start()

    def run(
        self, proposal: Proposal, known: Container[bytes], most: int | None, cold: bool
    ) -> dict[bytes, tuple[Candidate, Trial]]:
        """Tries the next candidates that are not `known`, until soon after a pass or the slice's end."""
        lease_id, workers = self._context.lease.id, self.workers
        slice_ = Slice(proposal, known, most, workers)
        done: dict[bytes, Trial] = {}

        def work() -> None:
            try:
                # No worker is held while waiting, since the proposer may need one to record values.
                while slice_.wait():
                    with (
                        self._pool.borrow(lease_id) as worker,
                        slice_.take(self._chunk, median(self._seconds_each)) as chunk,
                    ):
                        trials = self._try(worker, lease_id, list(chunk.values()), cold) if chunk else []
                    done.update(zip(chunk, trials, strict=True))
                    if any(trial.passed for trial in trials):
                        return
            finally:
                slice_.stop()

        with ThreadPoolExecutor(workers) as threads:
            for future in [threads.submit(carried(work)) for _ in range(workers)]:
                future.result()
        return {key: (candidate, done[key]) for key, candidate in slice_.taken.items()}

    def _try(self, worker: Worker, lease_id: str, chunk: Sequence[Candidate], cold: bool) -> list[Trial]:
        began = time.monotonic()
        trials = self._on(worker, lease_id, chunk, cold)
        each = max(time.monotonic() - began, 1e-6) / len(chunk)
        metrics.SANDBOX_SECONDS.note(each, "trial")
        self._seconds_each = [*self._seconds_each[-8:], each]
        self._chunk = max(1, min(LARGEST_CHUNK, int(CHUNK_SECONDS / each)))
        return trials

    def _on(self, worker: Worker, lease_id: str, chunk: Sequence[Candidate], cold: bool) -> list[Trial]:
        trials = worker.try_candidates(lease_id, chunk, cold)
        if trials is None:
            problem = self._context.problem
            worker.prepare(lease_id, self._context.workspace, problem.acceptance, problem.survey)
            trials = worker.try_candidates(lease_id, chunk, cold)
        if trials is None:
            raise TransientFault("worker_restarted", "a sandbox worker keeps restarting\nSee node.log.")
        return trials
