"""Proposes single edits best first, and builds on those that get part of the way."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from itertools import count, pairwise
from threading import Event
from typing import NamedTuple

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.history.reversals import reversals
from genesis_cluster.core.proposers.search.ranking import Ranking
from genesis_cluster.core.proposers.source import Sources
from genesis_cluster.core.proposers.steps import Merged, Rank, Step
from genesis_cluster.core.proposers.values.observations import Observations, Record
from genesis_cluster.internal.search_pb2 import Candidate, Edit, Trial
from genesis_cluster.internal.testing_pb2 import Acceptance

_Key = tuple[tuple[str, int, int, bytes], ...]


class _Effort(NamedTuple):
    weight: float
    """How edits added to a patch rank against the same edits on their own."""
    reach: float
    """How many are tried."""
    places: int
    """How many patches are built on."""
    focus: float


_FRESH = _Effort(weight=1, reach=math.inf, places=1, focus=2)
_AFTER_FIXING = _Effort(weight=0.5, reach=3000, places=24, focus=2)
# A wrong edit often gets one assertion further, so this earns less. The test now runs code that
# the survey never saw it reach, so coverage counts for less too.
_AFTER_PROGRESS = _Effort(weight=0.1, reach=300, places=8, focus=0.5)
_MOST_RIVALS = 2
_MOST_STEPS = 8


@dataclass(frozen=True)
class _Patch:
    steps: tuple[Step, ...] = ()
    fixed: frozenset[str] = frozenset()
    progress: int = 0
    """With `fixed`, the result of its trial; before that, the result that it has to beat."""

    def beats(self, other: "_Patch") -> bool:
        return self.fixed > other.fixed or (self.fixed == other.fixed and self.progress > other.progress)

    def matches(self, other: "_Patch") -> bool:
        return (self.fixed, self.progress) == (other.fixed, other.progress)


@dataclass(frozen=True)
class _Branch:
    """Adds each step of a ranking, in turn, to one patch."""

    base: _Patch
    ranking: Merged
    weight: float
    reach: float


class EditSearch:
    def __init__(self, problem: Problem, rank: Rank | None = None, record: Record | None = None) -> None:
        """Without `rank`, it edits Python. With `record`, it also goes by the values in the tests."""
        self._problem = problem
        sources, observations = Sources(problem.files), Observations(problem, record)
        self._rank: Rank = rank or (lambda part, focus: Ranking(part, sources, observations, focus))
        self._rankings: dict[tuple[frozenset[str], float], Merged] = {}
        self._order = count()
        self._frontier: list[tuple[float, int, _Branch, int]] = []
        self._urgent: deque[_Patch] = deque()
        self._seen: set[_Key] = set()
        self._awaited: dict[_Key, _Patch] = {}
        self._gains: list[_Patch] = []
        self._bases: list[_Patch] = []

    def propose(self, limit: int, cancel: Event) -> list[Candidate] | None:
        if not self._rankings:
            self._branch(_Patch(), _FRESH)
        # The best results of the last batch take the places first.
        for patch in sorted(self._gains, key=lambda patch: (-len(patch.fixed), -patch.progress)):
            self._build_on(patch)
        self._gains.clear()
        batch: list[Candidate] = []
        while len(batch) < limit and not cancel.is_set():
            if not (self._urgent or self._frontier):
                return batch or None
            if candidate := self._candidate(self._urgent.popleft() if self._urgent else self._next()):
                batch.append(candidate)
        return batch

    def observe(self, candidate: Candidate, trial: Trial) -> None:
        before = self._awaited.pop(_key(candidate.edits), None)
        if before and trial.regressed and trial.fixed and len(before.steps) == 1:
            self._ranking(frozenset(), _FRESH.focus).ranking.promote(before.steps[0])
        if before and not trial.passed and not trial.regressed and len(before.steps) < _MOST_STEPS:
            after = _Patch(before.steps, frozenset(trial.fixed), trial.progress)
            if after.beats(before):
                self._gains.append(after)

    def _candidate(self, patch: _Patch) -> Candidate | None:
        edits = sorted((edit for step in patch.steps for edit in step.edits), key=lambda e: (e.path, e.start))
        key = _key(edits)
        if key in self._seen or any(a.path == b.path and a.end >= b.start for a, b in pairwise(edits)):
            return None
        self._seen.add(key)
        self._awaited[key] = patch
        summary = "; ".join(step.summary for step in patch.steps)
        likelihood = math.prod(step.likelihood for step in patch.steps)
        kind = patch.steps[-1].kind
        return Candidate(edits=edits, summary=summary, blind=True, likelihood=likelihood, kind=kind)

    def _next(self) -> _Patch:
        _, _, branch, rank = heappop(self._frontier)
        self._advance(branch, rank + 1)
        step = branch.ranking.step(rank)
        assert step
        return replace(branch.base, steps=(*branch.base.steps, step))

    def _advance(self, branch: _Branch, rank: int) -> None:
        if rank < branch.reach and (step := branch.ranking.step(rank)):
            heappush(self._frontier, (-branch.weight * step.urgency, next(self._order), branch, rank))

    def _branch(self, base: _Patch, effort: _Effort, share: float = 1) -> None:
        ranking = self._ranking(base.fixed, effort.focus)
        persistence = (self._problem.policy.genome.persistence or 1) if base.steps else 1
        self._advance(_Branch(base, ranking, effort.weight * share * persistence, effort.reach * share), 0)

    def _ranking(self, fixed: frozenset[str], focus: float) -> Merged:
        """Edits ranked by the targets that still fail, which may point at quite another place."""
        if (fixed, focus) not in self._rankings:
            whole = self._problem.acceptance
            left = [target for target in whole.targets if target not in fixed]
            problem = replace(
                self._problem, acceptance=Acceptance(targets=left, frozen_paths=whole.frozen_paths)
            )
            ranking = self._rank(problem, focus)
            self._rankings[fixed, focus] = Merged(ranking, reversals(problem, ranking.suspicion))
        return self._rankings[fixed, focus]

    def _build_on(self, patch: _Patch) -> None:
        effort = _AFTER_FIXING if patch.fixed else _AFTER_PROGRESS
        peers = [other for other in self._bases if bool(other.fixed) == bool(patch.fixed)]
        rivals = sum(other.beats(patch) or other.matches(patch) for other in peers)
        # Some places are kept back for results that nothing before has equalled.
        if rivals > _MOST_RIVALS or len(peers) >= effort.places * (1 if rivals else 2):
            return
        self._bases.append(patch)
        repeated = self._ranking(frozenset(), _FRESH.focus).ranking.throughout(patch.steps[-1])
        self._urgent += [replace(patch, steps=(*patch.steps[:-1], repeated)), _joined(patch, peers)]
        self._branch(patch, effort, share=1 / (1 + 2 * rivals))


def _joined(patch: _Patch, others: list[_Patch]) -> _Patch:
    """Add the patches that fix other tests in other functions: those are likely separate faults."""
    steps, fixed = patch.steps, patch.fixed
    for other in sorted(others, key=lambda other: -len(other.fixed)):
        complements = other.fixed - fixed and fixed - other.fixed
        if complements and not _homes(steps) & _homes(other.steps):
            steps, fixed = steps + other.steps, fixed | other.fixed
    return replace(patch, steps=steps)


def _homes(steps: Iterable[Step]) -> set[object]:
    return {step.home for step in steps}


def _key(edits: Iterable[Edit]) -> _Key:
    return tuple((edit.path, edit.start, edit.end, edit.replacement) for edit in edits)
