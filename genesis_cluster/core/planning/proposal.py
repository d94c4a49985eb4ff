"""One batch of a proposer's candidates. One thread fills it, while others may try those that are there."""

import hashlib
import time
from threading import Condition, Event

from genesis_cluster.core.planning.hosted_proposers import HostedProposer
from genesis_cluster.core.planning.hosting.messages import Observations, Propose
from genesis_cluster.internal.search_pb2 import Candidate

# Parts grow, so that the workers start soon and a batch takes few calls.
FIRST_PART = 4
LARGEST_PART = 16


def key_of(candidate: Candidate) -> bytes:
    content = Candidate(edits=candidate.edits).SerializeToString(deterministic=True)
    return hashlib.blake2b(content, digest_size=12).digest()


class Proposal:
    def __init__(self) -> None:
        self.candidates: list[tuple[bytes, Candidate]] = []
        """With their keys. It only grows."""
        self.reported = 0
        """How many of them the goal is done with."""
        self.complete = False
        self.exhausted = False
        self.error: Exception | None = None
        self.stop = Event()
        self.asked_at = time.monotonic()
        self._changed = Condition()

    def fill(self, proposer: HostedProposer, observations: Observations, size: int, in_parts: bool) -> None:
        last: list[Candidate] | None = []
        try:
            while True:
                missing = size - len(self.candidates)
                part = (
                    min(missing, max(FIRST_PART, len(self.candidates)), LARGEST_PART) if in_parts else missing
                )
                last = proposer.perform(Propose(part, observations), self.stop)
                if last is None or not part <= len(last) < missing:
                    break
                self._add(last, complete=False)
                last, observations = [], ()
        except Exception as error:
            self.error = error
        # One that runs out in a later part may have more once it has heard of the earlier ones.
        self.exhausted = last is None and not self.candidates
        self._add(last or [], complete=True)

    def wait_for_more(self, seen: int, seconds: float) -> bool:
        """Whether it has more than `seen` candidates, or is complete."""
        with self._changed:
            return self._changed.wait_for(lambda: self.complete or len(self.candidates) > seen, seconds)

    def wait_for_all(self, seconds: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self.complete, seconds)

    def _add(self, candidates: list[Candidate], *, complete: bool) -> None:
        keyed = [(key_of(candidate), candidate) for candidate in candidates]
        with self._changed:
            self.candidates += keyed
            self.complete = complete
            self._changed.notify_all()
