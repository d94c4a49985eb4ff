"""Spreads one goal's candidates over the workers."""

import hashlib
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

from genesis_cluster.base.telemetry import metrics
from genesis_cluster.base.telemetry.traces import carried
from genesis_cluster.core.languages.registry import syntax_of
from genesis_cluster.core.planning.goal_context import GoalContext
from genesis_cluster.core.planning.services import Worker
from genesis_cluster.errors import TransientFault
from genesis_cluster.internal.search_pb2 import Candidate, Trial

# Long enough to hide the cost of a call, short enough that no worker waits long for the last one.
CHUNK_SECONDS = 0.12
LARGEST_CHUNK = 16
# How often the goal checkpoints, reports progress and lets another proposer have a turn.
SLICE_SECONDS = 2.0


def key_of(candidate: Candidate) -> bytes:
    content = Candidate(edits=candidate.edits).SerializeToString(deterministic=True)
    return hashlib.blake2b(content, digest_size=12).digest()


def _can_be_switched(candidate: Candidate) -> bool:
    return all((syntax := syntax_of(edit.path)) and syntax.switches for edit in candidate.edits)


class Trials:
    def __init__(self, context: GoalContext) -> None:
        self._context = context
        self._pool = context.services.pool
        self._chunk = 1

    def run(self, candidates: Sequence[Candidate], cold: bool) -> list[Trial]:
        """The trials of a prefix of `candidates`: it stops soon after a pass, or when the slice is over."""
        deadline = time.monotonic() + SLICE_SECONDS
        lease_id = self._context.lease.id
        lock, hands = Lock(), self._pool.share(lease_id)
        done: dict[int, list[Trial]] = {}
        # One build serves many candidates, so each worker takes its whole share at once.
        at_once = -(-len(candidates) // hands) if all(map(_can_be_switched, candidates)) else 0
        taken = 0
        stop = False

        def work() -> None:
            nonlocal taken, stop
            try:
                while True:
                    with self._pool.borrow(lease_id) as worker:
                        with lock:
                            if stop or taken >= len(candidates) or (taken and time.monotonic() > deadline):
                                return
                            # Chunks shrink towards the end, so that the workers finish together.
                            share = -(-(len(candidates) - taken) // (2 * hands))
                            start, taken = taken, taken + (at_once or min(self._chunk, share))
                            chunk = candidates[start:taken]
                        done[start] = self._try(worker, lease_id, chunk, cold)
                    if any(trial.passed for trial in done[start]):
                        return
            finally:
                stop = True

        with ThreadPoolExecutor(hands) as threads:
            for future in [threads.submit(carried(work)) for _ in range(hands)]:
                future.result()
        return [trial for start in sorted(done) for trial in done[start]]

    def _try(self, worker: Worker, lease_id: str, chunk: Sequence[Candidate], cold: bool) -> list[Trial]:
        began = time.monotonic()
        trials = worker.try_candidates(lease_id, chunk, cold)
        if trials is None:
            problem = self._context.problem
            worker.prepare(lease_id, self._context.workspace, problem.acceptance, problem.survey)
            trials = worker.try_candidates(lease_id, chunk, cold)
        if trials is None:
            raise TransientFault("worker_restarted", "a sandbox worker keeps restarting\nSee node.log.")
        each = max(time.monotonic() - began, 1e-6) / len(chunk)
        metrics.SANDBOX_SECONDS.note(each, "trial")
        self._chunk = max(1, min(LARGEST_CHUNK, int(CHUNK_SECONDS / each)))
        return trials
