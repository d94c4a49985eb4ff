"""What the state machine asks to have done. Each command ends in exactly one event."""

from dataclasses import dataclass

from genesis_cluster.stored.goal_pb2 import StoredCandidate


@dataclass(frozen=True)
class TakeBaseline:
    pass


@dataclass(frozen=True)
class Survey:
    """Run the unpatched tests with coverage, on a worker, and ask what experience says of them."""


@dataclass(frozen=True)
class Search:
    """Try one batch of a proposer's candidates."""

    proposer: str
    cold: bool = False
    """Quick trials have proved unreliable here, so run the real test command for each."""
    meanwhile: str = ""
    """A proposer that may use the workers while this one waits for a hosted model."""
    most: int | None = None
    """What is left of the budget for candidates."""


@dataclass(frozen=True)
class Compare:
    """Have the evaluator put the passing candidates in order."""


@dataclass(frozen=True)
class Delegate:
    """Have the external agents work, until one of them ends a round."""


@dataclass(frozen=True)
class CompareAttempts:
    """Have the evaluator put their passing patches in order."""


@dataclass(frozen=True)
class DraftTests:
    """Have the model write a failing test for a goal in words."""


@dataclass(frozen=True)
class Opine:
    """Ask the model what it makes of a patch that needs review."""


@dataclass(frozen=True)
class AskPeer:
    """Have a peer work on the goal, until it has something new to report."""


@dataclass(frozen=True)
class Evaluate:
    candidate: StoredCandidate
    final: bool = False
    """Include the hidden tests."""


Work = TakeBaseline | DraftTests | Survey | Search | Compare | Delegate | CompareAttempts | Evaluate | Opine
"""What this instance does itself."""
AnyWork = Work | AskPeer


@dataclass(frozen=True)
class Retry:
    """Wait, drop the goal's sandboxes so that fresh ones are made, and do the work again."""

    work: AnyWork
    delay: float


Command = AnyWork | Retry
