"""Proposes what has worked before, where it matches the suspect code."""

from collections import Counter, deque
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from threading import Event

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.candidates import identity, spliced
from genesis_cluster.core.proposers.schemas.imports import import_edits
from genesis_cluster.core.proposers.schemas.matches import Match
from genesis_cluster.core.proposers.schemas.offers import Matcher, Offer
from genesis_cluster.core.proposers.schemas.pattern import variables
from genesis_cluster.core.proposers.source import parse
from genesis_cluster.internal.search_pb2 import Candidate, Edit, Trial

BATCH = 4
# Once a candidate has passed, those that are this much less promising are not tried as its rivals.
RIVAL_SHARE = 0.5


class SchemaProposer:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._floor = 0.0
        self._promises: dict[bytes, float] = {}

    def propose(self, limit: int, cancel: Event) -> list[Candidate] | None:
        batch: list[Candidate] = []
        while self._offers and len(batch) < min(limit, BATCH) and self._offers[0].promise >= self._floor:
            if batch and self._offers[0].promise < RIVAL_SHARE * self._promises[identity(batch[0])]:
                break
            offer = self._offers.popleft()
            if (candidate := candidate_of(offer)) and identity(candidate) not in self._promises:
                self._promises[identity(candidate)] = offer.promise
                batch.append(candidate)
        return batch or None

    def observe(self, candidate: Candidate, trial: Trial) -> None:
        if trial.passed:
            self._floor = max(self._floor, RIVAL_SHARE * self._promises[identity(candidate)])

    @cached_property
    def _offers(self) -> deque[Offer]:
        return deque(Matcher(self._problem).offers(self._problem.policy.schemas))


def candidate_of(offer: Offer) -> Candidate | None:
    """None if the edits clash, need a name that the file cannot get, or do not give valid Python."""
    edits: list[Edit] = []
    for source in dict.fromkeys(match.site.source for match in offer.matches):
        here = _apart(match for match in offer.matches if match.site.source is source)
        taken = Counter(name for match in here for name in variables(match.pattern.before))
        brought = Counter(name for match in here for name in variables(match.pattern.after))
        if (imports := import_edits(source, taken, brought, offer.schema.imports)) is None:
            return None
        ordered = sorted([*imports, *(match.edit for match in here)], key=lambda edit: (edit.start, edit.end))
        patched = spliced(source.data, ordered)
        if any(a.end > b.start for a, b in pairwise(ordered)) or not parse(source.path, patched):
            return None
        edits += ordered
    first, others = offer.matches[0].site, len(offer.matches) - 1
    return Candidate(
        edits=sorted(edits, key=lambda edit: edit.path),
        summary=f"schema {offer.schema.id} at {first.source.path}:{first.node.lineno}"
        + (f" and {others} more" if others else ""),
        blind=True,
        likelihood=2 * offer.schema.confidence * max(offer.fit, 0.25),
        kind=offer.schema.id,
        commonplace=offer.commonplace,
    )


def _apart(found: Iterable[Match]) -> list[Match]:
    """Of two matches whose edits overlap, as in nested calls, the first."""
    kept: list[Match] = []
    for match in sorted(found, key=lambda match: (match.edit.start, match.edit.end)):
        if not kept or kept[-1].edit.end <= match.edit.start:
            kept.append(match)
    return kept
