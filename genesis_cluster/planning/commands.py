"""What the state machine asks to have done. Each command ends in exactly one event."""

from dataclasses import dataclass

from genesis_cluster.stored.goal_pb2 import Contender


@dataclass(frozen=True)
class TakeBaseline:
    pass


@dataclass(frozen=True)
class Survey:
    """Run the unpatched tests with coverage, on a worker."""


@dataclass(frozen=True)
class Search:
    """Try one batch of a proposer's candidates."""

    proposer: str
    cold: bool = False
    """Quick trials have proved unreliable here, so run the real test command for each."""


@dataclass(frozen=True)
class Evaluate:
    contender: Contender
    final: bool = False
    """Include the hidden tests."""


Work = TakeBaseline | Survey | Search | Evaluate


@dataclass(frozen=True)
class Retry:
    """Wait, drop the goal's sandboxes so that fresh ones are made, and do the work again."""

    work: Work
    delay: float


Command = Work | Retry
