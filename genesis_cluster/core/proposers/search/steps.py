"""What the search needs of a language: its single edits, best first."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Protocol

from genesis_cluster.core.ports import Problem
from genesis_cluster.internal.search_pb2 import Edit


@dataclass(frozen=True)
class Step:
    edits: tuple[Edit, ...]
    likelihood: float
    urgency: float
    """Its likelihood, tilted by what has been learned. That sets the order, and never reaches a verdict."""
    summary: str
    kind: str
    home: Hashable
    """The function or statement that it is in."""


class Steps(Protocol):
    def step(self, rank: int) -> Step | None: ...

    def throughout(self, step: Step) -> Step:
        """The step, repeated at every place in its file that reads the same."""

    def promote(self, step: Step) -> None:
        """The step mended a target and broke another test, so a better edit of its statement may do."""


Rank = Callable[[Problem, float], Steps]
"""The number is the power that suspicion is raised to: the higher, the more it outweighs priors."""
