"""Searches for small edits on top of a model's failed patches, before the model is asked again."""

import time
from collections import ChainMap, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from threading import Event

from genesis_cluster.core.ports import Problem, Proposer
from genesis_cluster.core.proposers.candidates import spliced
from genesis_cluster.core.proposers.search.proposer import EditSearch
from genesis_cluster.core.proposers.source import Function, first_line, last_line, parse, statements
from genesis_cluster.internal.search_pb2 import Candidate, Edit, Trial
from genesis_cluster.internal.testing_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    Acceptance,
    TestReport,
    TestResult,
)

SHARE = 0.5
"""Seconds of search for each second that the model took."""
QUICKEST_ANSWER = 1.0
"""A quicker one counts as this many seconds, so that its likeliest edits are still tried."""
REACH = 200
"""The most candidates on one miss; twice that if it got further, and four times if it fixed a target."""
LARGEST_BATCH = 64


class NearMissSearch:
    def __init__(
        self, problem: Problem, proposer: Proposer, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._problem = problem
        self._proposer = proposer
        self._clock = clock
        self._misses: list[_Miss] = []
        self._searching: _Miss | None = None
        """Whose batch is out; None while it is the model's."""
        self._seconds_left = 0.0
        self._trial_seconds = 0.0
        self._batch_size = 0
        self._mark = clock()

    def propose(self, limit: int, cancel: Event) -> list[Candidate] | None:
        self._mark = self._clock()
        self._misses = [miss for miss in self._misses if miss.spent < 1]
        if self._misses and self._seconds_left > self._trial_seconds:
            self._searching = min(self._misses, key=lambda miss: (miss.spent, -miss.reach))
            affordable = int(self._seconds_left / max(self._trial_seconds, 1e-6))
            batch = self._searching.propose(min(limit, affordable, LARGEST_BATCH), cancel)
            self._seconds_left -= self._lap()
        else:
            self._searching = None
            if (answer := self._proposer.propose(limit, cancel)) is None:
                return None
            batch = answer
            self._seconds_left += SHARE * max(self._lap(), QUICKEST_ANSWER)
        self._batch_size, self._trial_seconds = len(batch), 0 if batch else self._trial_seconds
        return batch

    def observe(self, candidate: Candidate, trial: Trial) -> None:
        seconds = self._lap()
        self._trial_seconds += seconds / self._batch_size
        if self._searching:
            self._seconds_left -= seconds
            self._searching.observe(trial)
            return
        self._proposer.observe(candidate, trial)
        # A blind variation of a reply is worth a search of its own only if it got somewhere.
        if not trial.passed and (not candidate.blind or trial.fixed or trial.progress):
            self._misses.append(_Miss(self._problem, candidate, trial))

    def _lap(self) -> float:
        before, self._mark = self._mark, self._clock()
        return self._mark - before


class _Miss:
    """An edit search that takes the model's patched files for the snapshot."""

    def __init__(self, problem: Problem, candidate: Candidate, trial: Trial) -> None:
        self._snapshot = problem.files
        self._summary, self._kind = candidate.summary, candidate.kind
        self._trial = trial
        self._edits = _by_path(candidate.edits)
        patched = {path: spliced(problem.files.get(path, b""), e) for path, e in self._edits.items()}
        # A ChainMap writes to its first mapping only.
        self._files: Mapping[str, bytes] = ChainMap(patched, problem.files)  # type: ignore[arg-type]
        self._search = EditSearch(_focused(replace(problem, files=self._files), self._edits, trial))
        self._awaited: deque[Candidate] = deque()
        self._proposed = 0
        self.reach = REACH * (4 if trial.fixed else 2 if trial.progress else 1)

    @property
    def spent(self) -> float:
        return self._proposed / self.reach

    def propose(self, limit: int, cancel: Event) -> list[Candidate]:
        found = self._search.propose(min(limit, self.reach - self._proposed), cancel)
        self._proposed = self.reach if found is None else self._proposed + len(found)
        batch = []
        for candidate in found or []:
            # There are none where the search only undid the model's work.
            if edits := list(self._composed(_by_path(candidate.edits))):
                self._awaited.append(candidate)
                summary = f"{self._summary}, then {candidate.summary}"
                # The last edit is the one that made the tests pass, and nothing but the tests chose it.
                batch.append(
                    Candidate(
                        edits=edits,
                        summary=summary,
                        blind=True,
                        likelihood=candidate.likelihood,
                        kind=self._kind,
                    )
                )
        return batch

    def observe(self, trial: Trial) -> None:
        """Gains and losses count from where the model's patch got to."""
        before, after = set(self._trial.fixed), set(trial.fixed)
        relative = Trial(
            passed=trial.passed,
            fixed=sorted(after - before),
            progress=max(trial.progress - self._trial.progress, 0),
            regressed=trial.regressed or not before <= after,
        )
        self._search.observe(self._awaited.popleft(), relative)

    def _composed(self, added: Mapping[str, Sequence[Edit]]) -> Iterator[Edit]:
        """One edit to each file of the snapshot, between the head and the tail that neither patch touches."""
        for path in sorted({*self._edits, *added}):
            old, patched = self._snapshot.get(path, b""), self._files[path]
            new = spliced(patched, added.get(path, ()))
            kept = [(edit.start, len(old) - edit.end) for edit in self._edits.get(path, ())]
            kept += [(edit.start, len(patched) - edit.end) for edit in added.get(path, ())]
            head, tail = map(min, zip(*kept, strict=True))
            if new != old or path not in self._snapshot:
                yield Edit(
                    path=path, start=head, end=len(old) - tail, replacement=new[head : len(new) - tail]
                )


def _focused(problem: Problem, edits: Mapping[str, Sequence[Edit]], trial: Trial) -> Problem:
    """A trial has no coverage, so this makes up a survey that puts the blame on the model's lines.

    A failing test ran the functions that were changed, and a passing one all of them but the new lines.
    """
    frozen = problem.acceptance.frozen_paths
    original = next((test for test in problem.survey.tests if test.id == trial.test), TestResult())
    # Under an id that no trial reports as fixed, since the search stops looking where those point.
    failing = TestResult(id="near miss", outcome=OUTCOME_FAILED, path=original.path, message=trial.message)
    failing.traceback.extend(frame for frame in original.traceback if frame.path in frozen)
    if original.path in original.coverage:
        failing.coverage[original.path].CopyFrom(original.coverage[original.path])
    passing = TestResult(outcome=OUTCOME_PASSED)
    for path, changes in edits.items():
        if path.endswith(".py") and (source := parse(path, problem.files[path])):
            written = set(_written_lines(source.data, changes))
            functions = (node for node in statements(source.tree) if isinstance(node, Function))
            spans = (range(first_line(node.body[0]), last_line(node) + 1) for node in functions)
            around = {line for span in spans if written.intersection(span) for line in span}
            failing.coverage[path].numbers.extend(sorted(written | around))
            passing.coverage[path].numbers.extend(sorted(around - written))
    acceptance = Acceptance(targets=[failing.id], frozen_paths=frozen)
    return replace(problem, acceptance=acceptance, survey=TestReport(tests=[failing, passing]))


def _written_lines(patched: bytes, edits: Iterable[Edit]) -> Iterator[int]:
    """Where lines were only deleted, the two on either side."""
    shift = 0
    for edit in edits:
        first = patched.count(b"\n", 0, edit.start + shift) + 1
        if not edit.replacement:
            yield max(first - 1, 1)
        yield from range(first, first + edit.replacement.count(b"\n", 0, -1) + 1)
        shift += len(edit.replacement) - (edit.end - edit.start)


def _by_path(edits: Iterable[Edit]) -> dict[str, list[Edit]]:
    return {path: list(group) for path, group in groupby(edits, key=lambda edit: edit.path)}
