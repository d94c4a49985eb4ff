"""Opens a proposer on its host, and has it do a task. One that asks a model works on the masked project."""

from __future__ import annotations

from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING

from genesis_cluster.core.planning.hosting.messages import (
    Draft,
    GiveOpinion,
    Observations,
    Observe,
    Opening,
    Progress,
    Propose,
    Task,
)
from genesis_cluster.core.planning.hosting.relay import Relay
from genesis_cluster.core.planning.masked_project import MaskedProject
from genesis_cluster.core.planning.masked_proposer import MaskedRuns, masked_proposer
from genesis_cluster.core.planning.masking import Masking
from genesis_cluster.core.planning.proposer_registry import PROPOSERS, ProposerInputs
from genesis_cluster.core.ports import Problem, Proposer, Resumable

if TYPE_CHECKING:
    from genesis_cluster.core.proposers.agent.drafting import Drafter


class Project:
    """What one goal's proposers share."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._masked: MaskedProject | None = None
        self._lock = Lock()

    def masked(self, masking: Masking) -> MaskedProject:
        """The same for all, since it remembers the secrets in the files that any has read."""
        with self._lock:
            if self._masked is None:
                self._masked = MaskedProject(self.problem.files, masking, masking.key)
            return self._masked


class Tasks:
    def __init__(self, project: Project, opening: Opening, relay: Relay) -> None:
        self._project = project
        self._opening = opening
        self._relay = relay
        self._opened: Proposer | None = None

    def perform(self, task: Task) -> object:
        cancel = self._relay.cancel
        match task:
            case Propose(limit, observations):
                self._observe(observations)
                return self._proposer.propose(limit, cancel)
            case Observe(observations, checkpoint):
                self._observe(observations)
                if checkpoint and isinstance(proposer := self._proposer, Resumable):
                    return Progress(proposer.memo(), proposer.take_notes(), proposer.awaited())
                return None
            case Draft():
                return self._drafter.attempt(cancel)
            case GiveOpinion(patch, reasons):
                from genesis_cluster.core.proposers.agent.opinion import opinion

                description = self._project.problem.description
                return opinion(self._relay, description, self._masked.mask_output(patch), reasons, cancel)

    def _observe(self, observations: Observations) -> None:
        for candidate, trial in observations:
            self._proposer.observe(candidate, trial)

    # Not `cached_property`: before Python 3.12, all instances wait for the one that is being opened.
    @property
    def _proposer(self) -> Proposer:
        if self._opened is None:
            self._opened = self._open()
        return self._opened

    def _open(self) -> Proposer:
        opening, relay, problem = self._opening, self._relay, self._project.problem
        role = PROPOSERS[opening.name]
        if not role.waits:
            return role.open(ProposerInputs(problem, relay, opening.memo))
        masked, tools = self._masked, relay if opening.has_tools else None
        inputs = ProposerInputs(
            masked.problem(problem), MaskedRuns(relay, masked), opening.memo, relay, tools
        )
        return masked_proposer(role.open(inputs), masked)

    @cached_property
    def _drafter(self) -> Drafter:
        from genesis_cluster.core.proposers.agent.drafting import Drafter

        masked = self._masked
        return Drafter(masked.problem(self._project.problem), self._relay, MaskedRuns(self._relay, masked))

    @property
    def _masked(self) -> MaskedProject:
        assert self._opening.masking
        return self._project.masked(self._opening.masking)
