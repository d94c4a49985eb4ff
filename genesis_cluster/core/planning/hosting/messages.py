"""What passes between a goal and the *host* that runs its proposers. On a node, that is one of its workers.

Only the goal makes calls. It sends a *task*, such as `Propose`. If the proposer then needs something that the
goal keeps, such as its model, the host replies with a *question*, and the goal's next call brings the answer.
So a host has no address to call and no key to show, and can ask only while a task of that goal is under way.
A proposer that waits for an answer holds a thread, but no call and no worker.

    goal                                   host
    Order(Propose) ----------------------> the proposer runs
                   <---------------------- AskModel(prompt)
    Order(Outcome(completion)) ----------> it goes on
                   <---------------------- Status.WORKING
    Order(None) ------------------------->
                   <---------------------- Outcome(candidates)
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol, Self

from genesis_cluster.core.planning.faults import as_genesis_errors
from genesis_cluster.core.planning.masking import Masking
from genesis_cluster.core.planning.token_budget import TokensSpent
from genesis_cluster.core.ports import Problem
from genesis_cluster.errors import GenesisError, Interrupted
from genesis_cluster.internal.model_pb2 import Prompt, ToolCall
from genesis_cluster.internal.search_pb2 import Candidate, Edit, Trial
from genesis_cluster.internal.values_pb2 import RecordRequest
from genesis_cluster.stored.goal_pb2 import Awaited

Observations = Sequence[tuple[Candidate, Trial]]


# Tasks


@dataclass(frozen=True)
class Propose:
    limit: int
    observations: Observations = ()
    """The proposer hears these first."""


@dataclass(frozen=True)
class Observe:
    observations: Observations
    checkpoint: bool
    """A proposer that keeps a memo answers with its `Progress`."""


@dataclass(frozen=True)
class Draft:
    """Write a failing test."""


@dataclass(frozen=True)
class GiveOpinion:
    patch: str
    reasons: Sequence[str]


Task = Propose | Observe | Draft | GiveOpinion


@dataclass(frozen=True)
class Progress:
    memo: bytes
    notes: Sequence[str]
    awaited: Awaited | None


# Questions. This is all that a host can ask for.


@dataclass(frozen=True)
class AskModel:
    prompt: Prompt


@dataclass(frozen=True)
class RunCommand:
    edits: Sequence[Edit]
    command: str
    seconds: float


@dataclass(frozen=True)
class RunTests:
    edits: Sequence[Edit]
    files: Sequence[str]


@dataclass(frozen=True)
class RecordValues:
    request: RecordRequest


@dataclass(frozen=True)
class OfferTools:
    """The answer is the tools, and why any are missing."""


@dataclass(frozen=True)
class UseTool:
    call: ToolCall


Question = AskModel | RunCommand | RunTests | RecordValues | OfferTools | UseTool


# The calls


@dataclass(frozen=True)
class Outcome:
    """Of a task or a question."""

    value: Any = None
    error: GenesisError | Interrupted | TokensSpent | None = None

    @classmethod
    def of(cls, work: Callable[[], object]) -> Self:
        try:
            with as_genesis_errors():
                return cls(work())
        except (GenesisError, Interrupted, TokensSpent) as error:
            return cls(error=error)

    def result(self) -> Any:
        if self.error:
            raise self.error
        return self.value


class Status(Enum):
    WORKING = auto()
    UNKNOWN = auto()
    """The host has restarted since the last order, or has had this one before."""


Reply = Outcome | Question | Status


@dataclass(frozen=True)
class Opening:
    name: str
    """In `PROPOSERS`."""
    memo: bytes = b""
    masking: Masking | None = None
    """Only for one that asks a model."""
    has_tools: bool = False


@dataclass(frozen=True)
class Order:
    proposer: int
    number: int
    """Counts the orders to this proposer."""
    content: Task | Outcome | None
    """None to go on waiting."""
    opening: Opening | None = None
    """With the first."""
    stop: bool = False
    """Sets the task's `cancel`."""
    context_tokens: int = 0
    """The model's, which change when it fails over."""


class Host(Protocol):
    """Problems come without their files, which the host takes from the snapshot."""

    def suspects(self, snapshot: str, problem: Problem, most: int) -> list[tuple[str, int]]:
        """Paths and lines, likeliest first."""

    def open_goal(self, handle: str, snapshot: str, problem: Problem) -> None: ...

    def carry_out(self, handle: str, order: Order) -> Reply:
        """Returns within a fraction of a second."""

    def close_goal(self, handle: str) -> None: ...
