"""One goal's loop of proposing and trying, a batch at a time.

Proposers keep their state in memory. After a restart they begin again, and the trials in the journal
answer for the candidates that were already run.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from threading import Event as Flag

from genesis_cluster.errors import GenesisError
from genesis_cluster.internal.search_pb2 import Candidate, Trial
from genesis_cluster.planning.faults import as_genesis_errors
from genesis_cluster.planning.trials import Trials, key_of
from genesis_cluster.ports import Proposer
from genesis_cluster.stored.goal_pb2 import BatchTried, Contender, Event

# Small at first, since the best candidates come first and a proposer learns only between batches.
FIRST_BATCH = 16
LARGEST_BATCH = 256


class ProposerFailed(Exception):
    def __init__(self, error: GenesisError) -> None:
        self.error = error


@dataclass
class _Stream:
    proposer: Proposer
    batch_size: int = FIRST_BATCH
    untried: list[Candidate] = field(default_factory=list)


class Searches:
    def __init__(
        self,
        open_proposer: Callable[[str], Proposer],
        contender_for: Callable[[Candidate, str], Contender],
        journal: Iterable[Event],
    ) -> None:
        self._open_proposer = open_proposer
        self._contender_for = contender_for
        self._streams: dict[str, _Stream] = {}
        self._known: dict[bytes, Trial] = {
            tried.key: tried.trial for event in journal for tried in event.batch_tried.tried
        }

    def advance(self, name: str, trials: Trials, cold: bool, cancel: Flag) -> BatchTried:
        try:
            with as_genesis_errors():
                stream = self._refilled(name, cancel)
        except GenesisError as error:
            raise ProposerFailed(error) from error
        if stream is None:
            return BatchTried(proposer=name, exhausted=True)

        keyed = [(key_of(candidate), candidate) for candidate in stream.untried]
        fresh = {key: candidate for key, candidate in keyed if key not in self._known}
        batch = BatchTried(proposer=name)
        for key, trial in zip(fresh, trials.run(list(fresh.values()), cold), strict=False):
            batch.tried.add(key=key, trial=trial)
            if trial.passed:
                batch.passing.append(self._contender_for(fresh[key], name))
        self._known.update((tried.key, tried.trial) for tried in batch.tried)

        for key, candidate in keyed:
            if key not in self._known:
                break
            stream.proposer.observe(candidate, self._known[key])
            del stream.untried[0]
        return batch

    def _refilled(self, name: str, cancel: Flag) -> _Stream | None:
        if name not in self._streams:
            self._streams[name] = _Stream(self._open_proposer(name))
        stream = self._streams[name]
        if not stream.untried:
            proposed = stream.proposer.propose(stream.batch_size, cancel)
            if proposed is None:
                return None
            stream.untried = proposed
            stream.batch_size = min(2 * stream.batch_size, LARGEST_BATCH)
        return stream
