"""Proposes single edits best first, and builds on those that get part of the way."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from itertools import count, pairwise
from threading import Event

from genesis_cluster.internal.search_pb2 import Candidate, Edit, Trial
from genesis_cluster.internal.testing_pb2 import Acceptance
from genesis_cluster.ports import Problem
from genesis_cluster.proposers.search.ranking import Ranking, Step
from genesis_cluster.proposers.source import Sources

_Key = tuple[tuple[str, int, int, bytes], ...]

_MOST_STEPS = 6
# A wrong edit often gets one assertion further, and seldom fixes a whole test. So each kind of
# partial result has its own weight against fresh single edits, number of places, and reach.
_FIXED_WEIGHT, _FIXED_PLACES, _FIXED_REACH = 0.5, 24, 3000
_FURTHER_WEIGHT, _FURTHER_PLACES, _FURTHER_REACH = 0.08, 8, 250


@dataclass(frozen=True)
class _Patch:
    steps: tuple[Step, ...] = ()
    fixed: frozenset[str] = frozenset()
    progress: int = 0


@dataclass(frozen=True)
class _Branch:
    """Adds each step of a ranking, in turn, to one patch."""

    base: _Patch
    ranking: Ranking
    weight: float
    reach: float


class EditSearch:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._sources = Sources(problem.files)
        self._rankings: dict[frozenset[str], Ranking] = {}
        self._order = count()
        self._frontier: list[tuple[float, int, _Branch, int]] = []
        self._urgent: deque[_Patch] = deque()
        self._seen: set[_Key] = set()
        self._awaited: dict[_Key, _Patch] = {}
        self._partial: list[_Patch] = []
        self._gains: list[_Patch] = []

    def propose(self, limit: int, cancel: Event) -> list[Candidate] | None:
        if not self._rankings:
            self._advance(_Branch(_Patch(), self._ranking(frozenset()), 1, float("inf")), 0)
        # The best results of the last batch take the places first.
        for patch in sorted(self._gains, key=lambda patch: (-len(patch.fixed), -patch.progress)):
            self._build_on(patch)
        self._gains.clear()
        batch: list[Candidate] = []
        while len(batch) < limit and not cancel.is_set():
            if not (self._urgent or self._frontier):
                return batch or None
            patch = self._urgent.popleft() if self._urgent else self._next()
            edits = sorted((e for step in patch.steps for e in step.edits), key=lambda e: (e.path, e.start))
            key = _key(edits)
            if key not in self._seen and not any(
                a.path == b.path and a.end >= b.start for a, b in pairwise(edits)
            ):
                self._seen.add(key)
                self._awaited[key] = patch
                batch.append(
                    Candidate(edits=edits, summary="; ".join(s.summary for s in patch.steps), blind=True)
                )
        return batch

    def observe(self, candidate: Candidate, trial: Trial) -> None:
        before = self._awaited.pop(_key(candidate.edits), None)
        if not before or trial.passed or trial.regressed or len(before.steps) >= _MOST_STEPS:
            return
        fixed = frozenset(trial.fixed)
        if fixed > before.fixed or (fixed == before.fixed and trial.progress > before.progress):
            self._gains.append(_Patch(before.steps, fixed, trial.progress))

    def _next(self) -> _Patch:
        _, _, branch, rank = heappop(self._frontier)
        self._advance(branch, rank + 1)
        step = branch.ranking.step(rank)
        assert step
        return replace(branch.base, steps=(*branch.base.steps, step))

    def _advance(self, branch: _Branch, rank: int) -> None:
        if rank < branch.reach and (step := branch.ranking.step(rank)):
            heappush(self._frontier, (-branch.weight * step.likelihood, next(self._order), branch, rank))

    def _ranking(self, fixed: frozenset[str]) -> Ranking:
        """Edits ranked by the targets that still fail, which may point at quite another place."""
        if fixed not in self._rankings:
            acceptance = Acceptance(
                targets=[target for target in self._problem.acceptance.targets if target not in fixed],
                frozen_paths=self._problem.acceptance.frozen_paths,
            )
            self._rankings[fixed] = Ranking(replace(self._problem, acceptance=acceptance), self._sources)
        return self._rankings[fixed]

    def _build_on(self, patch: _Patch) -> None:
        peers = [other for other in self._partial if bool(other.fixed) == bool(patch.fixed)]
        rivals = sum(
            o.fixed > patch.fixed or (o.fixed == patch.fixed and o.progress >= patch.progress) for o in peers
        )
        weight, places, reach = (
            (_FIXED_WEIGHT, _FIXED_PLACES, _FIXED_REACH)
            if patch.fixed
            else (_FURTHER_WEIGHT, _FURTHER_PLACES, _FURTHER_REACH)
        )
        # A result that beats all before it gets a place even when they are taken.
        if rivals > 2 or len(peers) >= (places if rivals else 2 * places):
            return
        self._partial.append(patch)
        last = patch.steps[-1]
        if repeats := tuple(self._ranking(frozenset()).repeats(last)):
            everywhere = replace(last, edits=(last.edits[0], *repeats), summary=f"{last.summary}, throughout")
            self._urgent.append(replace(patch, steps=(*patch.steps[:-1], everywhere)))
        if patch.fixed:
            self._urgent.append(_merge(patch, peers))
        share = 1 + 2 * rivals
        self._advance(_Branch(patch, self._ranking(patch.fixed), weight / share, reach / share), 0)


def _merge(patch: _Patch, others: list[_Patch]) -> _Patch:
    """Join the patches that fix other tests in other functions: those are likely separate faults."""
    steps, fixed = patch.steps, patch.fixed
    for other in sorted(others, key=lambda other: -len(other.fixed)):
        if (
            not other.fixed <= fixed
            and not fixed <= other.fixed
            and not _places(steps) & _places(other.steps)
        ):
            steps, fixed = steps + other.steps, fixed | other.fixed
    # It counts as a gain, and so is built on in its turn, if it fixes more than `patch` did.
    return replace(patch, steps=steps)


def _places(steps: Iterable[Step]) -> set[object]:
    return {step.site.scope.function or step.site.statement for step in steps}


def _key(edits: Iterable[Edit]) -> _Key:
    return tuple((edit.path, edit.start, edit.end, edit.replacement) for edit in edits)
