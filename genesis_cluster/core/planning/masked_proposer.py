"""Stands around a proposer that asks a model, so that it works on the masked project."""

from collections import deque
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from threading import Event

from genesis_cluster.core.planning.masked_project import MaskedProject
from genesis_cluster.core.ports import Exit, Proposer, ProposerRuns, Resumable
from genesis_cluster.core.proposers.candidates import identity
from genesis_cluster.core.proposers.rewrite.replies import Unusable
from genesis_cluster.internal.search_pb2 import Candidate, Edit, Trial
from genesis_cluster.internal.testing_pb2 import TestReport
from genesis_cluster.internal.values_pb2 import Recording, RecordRequest
from genesis_cluster.stored.goal_pb2 import Awaited


@dataclass(frozen=True)
class MaskedRuns:
    runs: ProposerRuns
    project: MaskedProject

    def run(self, edits: Sequence[Edit], command: str, seconds: float) -> Exit:
        ended = self.runs.run(self.project.real_edits(edits), command, seconds)
        return replace(ended, output=self.project.mask_output(ended.output))

    def test(self, edits: Sequence[Edit], files: Sequence[str] = ()) -> TestReport:
        report = self.runs.test(self.project.real_edits(edits), files)
        report.output = self.project.mask_output(report.output)
        for test in report.tests:
            test.message = self.project.mask_output(test.message)
        return report

    def record(self, request: RecordRequest) -> Recording:
        recording = self.runs.record(request)
        for value in recording.values:
            value.text = self.project.mask_output(value.text)
            value.members[:] = map(self.project.mask_output, value.members)
        return recording


def masked_proposer(proposer: Proposer, project: MaskedProject) -> Proposer:
    """`proposer` has the masked project's problem. The result offers edits to the real files."""
    kind = _MaskedResumable if isinstance(proposer, Resumable) else _MaskedProposer
    return kind(proposer, project)


class _MaskedProposer:
    def __init__(self, proposer: Proposer, project: MaskedProject) -> None:
        self._proposer = proposer
        self._project = project
        self._unobserved: deque[tuple[Candidate, Trial | None]] = deque()
        """In the order proposed. One that was refused here has its trial already."""
        self._passed: dict[bytes, Candidate] = {}
        """The evaluator may yet refuse these, and then they are observed again."""

    def propose(self, limit: int, cancel: Event) -> list[Candidate] | None:
        if (proposed := self._proposer.propose(limit, cancel)) is None:
            return None
        candidates = []
        for masked in proposed:
            try:
                edits = self._project.real_edits(masked.edits)
            except Unusable as refusal:
                self._unobserved.append((masked, Trial(message=str(refusal))))
                continue
            self._unobserved.append((masked, None))
            candidates.append(real := deepcopy(masked))
            del real.edits[:]
            real.edits.extend(edits)
        self._report_refusals()
        return candidates

    def observe(self, candidate: Candidate, trial: Trial) -> None:
        masked = self._passed.pop(identity(candidate), None) if not trial.passed else None
        if masked is None:
            masked = self._unobserved.popleft()[0] if self._unobserved else candidate
        if trial.passed:
            self._passed[identity(candidate)] = masked
        trial = deepcopy(trial)
        trial.message = self._project.mask_output(trial.message)
        self._proposer.observe(masked, trial)
        self._report_refusals()

    def _report_refusals(self) -> None:
        while self._unobserved and (trial := self._unobserved[0][1]) is not None:
            self._proposer.observe(self._unobserved.popleft()[0], trial)


class _MaskedResumable(_MaskedProposer):
    def memo(self) -> bytes:
        return self._resumable.memo()

    def take_notes(self) -> list[str]:
        return self._resumable.take_notes()

    def awaited(self) -> Awaited | None:
        return self._resumable.awaited()

    @property
    def _resumable(self) -> Resumable:
        assert isinstance(self._proposer, Resumable)
        return self._proposer
