"""A *slice*: the trials between two checkpoints. It hands out a proposal's untried candidates, in order."""

import time
from collections import deque
from collections.abc import Container, Iterator
from contextlib import contextmanager
from threading import Condition

from genesis_cluster.core.languages.registry import syntax_of
from genesis_cluster.core.planning.proposal import Proposal
from genesis_cluster.internal.search_pb2 import Candidate

# How often the goal checkpoints, reports progress and lets another proposer have a turn.
SLICE_SECONDS = 2.0
# A candidate that hangs holds up the checkpoint. For at most this long, the other workers go on meanwhile.
OVERTIME_SECONDS = 2.0
POLL_SECONDS = 0.05


def _can_be_switched(candidate: Candidate) -> bool:
    return all((syntax := syntax_of(edit.path)) and syntax.switches for edit in candidate.edits)


class Slice:
    def __init__(self, proposal: Proposal, known: Container[bytes], most: int | None, workers: int) -> None:
        self.taken: dict[bytes, Candidate] = {}
        self._proposal = proposal
        self._known = known
        self._most = most
        self._workers = workers
        self._read = proposal.reported
        self._fresh: dict[bytes, Candidate] = {}
        self._waiting: deque[bytes] = deque()
        self._due: list[float] = []
        """For each chunk that is being tried, when it should be done."""
        self._stopped = False
        self._changed = Condition()
        self._at_once = 0
        if all(_can_be_switched(candidate) for _, candidate in proposal.candidates[self._read :]):
            # One build serves many candidates, so each worker takes its whole share at once.
            proposal.wait_for_all()
            self._read_on()
            if all(map(_can_be_switched, self._fresh.values())):
                self._at_once = -(-len(self._fresh) // workers)
        self._deadline = time.monotonic() + SLICE_SECONDS

    def wait(self) -> bool:
        """Until there is something to take. False if there never will be."""
        while True:
            with self._changed:
                complete = self._proposal.complete
                self._read_on()
                if self._is_over() or (not self._waiting and (complete or len(self._fresh) == self._most)):
                    return False
                if self._size(1):
                    return True
                if self._waiting:
                    self._changed.wait(POLL_SECONDS)
                    continue
                read = self._read
            self._proposal.wait_for_more(read, POLL_SECONDS)

    @contextmanager
    def take(self, most: int, seconds_each: float) -> Iterator[dict[bytes, Candidate]]:
        """The next chunk, while it is tried. It is empty if another worker was first."""
        with self._changed:
            keys = [self._waiting.popleft() for _ in range(self._size(most))]
            chunk = {key: self._fresh[key] for key in keys}
            self.taken.update(chunk)
            self._due.append(due := time.monotonic() + 2 * len(chunk) * seconds_each)
        try:
            yield chunk
        finally:
            with self._changed:
                self._due.remove(due)
                self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def _is_over(self) -> bool:
        late = time.monotonic() - self._deadline
        return self._stopped or (bool(self.taken) and late > (OVERTIME_SECONDS if self._due else 0))

    def _size(self, most: int) -> int:
        now, left = time.monotonic(), len(self._waiting)
        if self._is_over():
            return 0
        if self.taken and now > self._deadline:
            return min(1, left) if any(due < now for due in self._due) else 0
        # Chunks shrink towards the end, so that the workers finish together.
        return min(left, self._at_once or min(most, -(-left // (2 * self._workers))))

    def _read_on(self) -> None:
        for key, candidate in self._proposal.candidates[self._read :]:
            self._read += 1
            if key not in self._known and key not in self._fresh and len(self._fresh) != self._most:
                self._fresh[key] = candidate
                self._waiting.append(key)
