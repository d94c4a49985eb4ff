"""What the search needs of a language: its single edits, best first."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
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
    @property
    def suspicion(self) -> Mapping[tuple[str, int], float]:
        """From 0 to 1, by path and line."""

    def step(self, rank: int) -> Step | None: ...

    def throughout(self, step: Step) -> Step:
        """The step, repeated wherever the code reads the same."""

    def promote(self, step: Step) -> None:
        """The step mended a target and broke another test, so a better edit of its statement may do."""


Rank = Callable[[Problem, float], Steps]
"""The number is the power that suspicion is raised to: the higher, the more it outweighs priors."""


class Merged:
    """A language's steps, with others among them. Those are given most urgent first."""

    def __init__(self, ranking: Steps, others: Iterable[Step]) -> None:
        self.ranking = ranking
        self._others = deque(others)
        self._taken = 0
        self._steps: list[Step] = []

    def step(self, rank: int) -> Step | None:
        while len(self._steps) <= rank:
            own = self.ranking.step(self._taken)
            if self._others and (not own or self._others[0].urgency >= own.urgency):
                self._steps.append(self._others.popleft())
            elif own:
                self._steps.append(own)
                self._taken += 1
            else:
                return None
        return self._steps[rank]
