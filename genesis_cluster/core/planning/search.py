"""One goal's loop of proposing and trying, a batch at a time.

After a restart, or the loss of its worker, a proposer begins again or from its memo, and the trials in the
journal answer for the candidates that were already run.
"""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Thread

from genesis_cluster.base.telemetry.traces import carried
from genesis_cluster.core.planning.commands import Search
from genesis_cluster.core.planning.faults import blamed_on
from genesis_cluster.core.planning.goal_context import GoalContext
from genesis_cluster.core.planning.hosted_proposers import HostedProposer, ProposerLost
from genesis_cluster.core.planning.hosting.messages import Observations, Observe, Progress
from genesis_cluster.core.planning.misses import closeness
from genesis_cluster.core.planning.proposal import Proposal, key_of
from genesis_cluster.core.planning.proposer_registry import Role
from genesis_cluster.core.planning.schedule import role_of
from genesis_cluster.core.planning.trials import Trials
from genesis_cluster.internal.search_pb2 import Candidate, Trial
from genesis_cluster.stored.agent_pb2 import AgentMemo
from genesis_cluster.stored.goal_pb2 import BatchTried, Miss, StoredCandidate

# Small at first, since the best candidates come first and a proposer learns only between batches.
FIRST_BATCH = 16
LARGEST_BATCH = 256
# A proposer that takes longer than this is waiting for its model.
PATIENCE_SECONDS = 0.2


@dataclass
class _Stream:
    proposer: HostedProposer
    role: Role
    batch_size: int = FIRST_BATCH
    proposal: Proposal | None = None
    in_background: bool = False
    """Another proposer has had the workers since its proposal was asked for."""
    unheard: list[tuple[Candidate, Trial]] = field(default_factory=list)
    """These go with the request for its next batch."""

    def tell(self, observations: Observations, *, checkpoint: bool) -> Progress | None:
        progress: Progress | None = None
        if self.role.in_parts:
            self.unheard += observations
        else:
            # The trials stand even so.
            with suppress(ProposerLost):
                progress = self.proposer.perform(Observe(observations, checkpoint))
        return progress


class Searches:
    def __init__(self, context: GoalContext, memos: Mapping[str, str]) -> None:
        self._context = context
        self._memos = dict(memos)
        self._trials = Trials(context)
        self._streams: dict[str, _Stream] = {}
        self._passed: dict[str, tuple[_Stream, Candidate]] = {}
        self._closest: Trial | None = None

    @cached_property
    def _known(self) -> dict[bytes, Trial]:
        journal = self._context.records.goals.journal(self._context.goal_id)
        return {tried.key: tried.trial for event in journal for tried in event.batch_tried.tried}

    def advance(self, search: Search) -> BatchTried:
        name = search.proposer
        stream = self._stream(name)
        proposal = stream.proposal = stream.proposal or self._ask(stream, search)
        batch = BatchTried(proposer=name)
        if stream.in_background:
            batch.background_seconds = time.monotonic() - proposal.asked_at
        while not proposal.wait_for_more(proposal.reported, PATIENCE_SECONDS):
            if self._context.lease.cancel.is_set():
                proposal.stop.set()
            elif search.meanwhile:
                stream.in_background = True
                return self.advance(replace(search, proposer=search.meanwhile, meanwhile=""))
        stream.in_background = False
        if proposal.reported == len(proposal.candidates):
            self._finish(name, stream, proposal)
            if proposal.candidates:
                return self.advance(search)
            batch.exhausted = proposal.exhausted
        else:
            self._try(stream, proposal, batch, search)
        self._report(stream, proposal, batch)
        return batch

    def refused(self, kept: StoredCandidate, reasons: Iterable[str]) -> None:
        """Tell a proposer that the evaluator refused what its trial had passed."""
        if passed := self._passed.pop(kept.changes, None):
            stream, candidate = passed
            trial = self._known[key_of(candidate)] = Trial(message="; ".join(reasons))
            stream.tell([(candidate, trial)], checkpoint=False)

    def settle(self) -> None:
        """End the model calls that run in the background, so that their tokens can be counted."""
        for stream in self._streams.values():
            if stream.proposal:
                # Any other batch is finished, since a shorter one would change the order of the search.
                if stream.role.waits:
                    stream.proposal.stop.set()
                stream.proposal.wait_for_all()

    def close(self) -> None:
        for stream in self._streams.values():
            if stream.proposal:
                stream.proposal.stop.set()
        self.settle()

    def _stream(self, name: str) -> _Stream:
        stream = self._streams.get(name)
        if not stream or (stream.proposer.lost and not stream.proposal):
            # It is no fault of the proposer's if there is no worker for it.
            self._context.place_proposers()
            with blamed_on(name):
                proposer = self._context.open_proposer(name, self._memos.get(name, ""))
            stream = self._streams[name] = _Stream(proposer, role_of(name))
        return stream

    def _ask(self, stream: _Stream, search: Search) -> Proposal:
        # The proposer keeps one worker's core busy, so only the other workers gain by starting early.
        early = stream.role.in_parts and self._trials.workers > 1
        # The first batch is made while they get ready, which takes them longer.
        first = stream.batch_size == FIRST_BATCH
        if early and first and not search.cold:
            self._trials.warm_up()
        proposal, unheard, stream.unheard = Proposal(), stream.unheard, []
        arguments = (stream.proposer, unheard, stream.batch_size, early and not first)
        Thread(target=carried(proposal.fill), args=arguments, name="proposal", daemon=True).start()
        return proposal

    def _finish(self, name: str, stream: _Stream, proposal: Proposal) -> None:
        stream.proposal = None
        if proposal.error:
            if stream.role.in_parts:
                # The candidates that it was in the middle of would never be offered again.
                del self._streams[name]
            with blamed_on(name):
                raise proposal.error
        stream.batch_size = min(2 * stream.batch_size, LARGEST_BATCH)

    def _try(self, stream: _Stream, proposal: Proposal, batch: BatchTried, search: Search) -> None:
        ran = self._trials.run(proposal, self._known, search.most, search.cold)
        for key, (candidate, trial) in ran.items():
            batch.tried.add(key=key, trial=trial, kind=candidate.kind, likelihood=candidate.likelihood)
            if trial.passed:
                batch.passing.append(self._context.keep(candidate, batch.proposer))
                self._passed[batch.passing[-1].changes] = stream, candidate
            elif not trial.regressed and (
                fallback := self._context.keep_as_fallback(candidate, batch.proposer)
            ):
                batch.fallback.CopyFrom(fallback)
        # One that could not even be laid out names no test.
        misses = [(candidate, trial) for candidate, trial in ran.values() if trial.test and not trial.passed]
        best = max(misses, key=lambda miss: closeness(miss[1]), default=None)
        if best and (self._closest is None or closeness(best[1]) > closeness(self._closest)):
            candidate, self._closest = best
            batch.nearest.CopyFrom(
                Miss(candidate=self._context.keep(candidate, batch.proposer), trial=best[1])
            )
        self._known.update((tried.key, tried.trial) for tried in batch.tried)

    def _report(self, stream: _Stream, proposal: Proposal, batch: BatchTried) -> None:
        """Tell the proposer of the candidates that have a trial by now, and take its memo."""
        observations = []
        for key, candidate in proposal.candidates[proposal.reported :]:
            if key not in self._known:
                break
            observations.append((candidate, self._known[key]))
            batch.reached = candidate.likelihood
        proposal.reported += len(observations)
        with blamed_on(batch.proposer):
            progress = stream.tell(observations, checkpoint=True)
        if progress:
            self._memos[batch.proposer] = self._context.records.keep(AgentMemo.FromString(progress.memo))
            batch.notes.extend(progress.notes)
            if progress.awaited:
                batch.awaited.CopyFrom(progress.awaited)
        batch.memo = self._memos.get(batch.proposer, "")
