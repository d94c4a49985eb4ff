"""One version of a test, run on the old source and on the new."""

from dataclasses import dataclass
from enum import Enum, auto

from genesis_cluster.core.evaluation.results import Ending, ending_of
from genesis_cluster.internal.testing_pb2 import TestResult


class Effect(Enum):
    """What the change's source does to a test."""

    HOLDS = auto()
    FIXED = auto()
    BROKEN = auto()
    FAILS = auto()
    """On both sides."""
    SILENCED = auto()
    """It ran before, and is now skipped or gone."""
    TIMED_OUT = auto()
    """On one side, which shows nothing."""
    FLAKY = auto()
    CANNOT_RUN = auto()
    UNKNOWN = auto()
    """It did not run on the old source, and does not fail on the new."""


_EFFECTS = {
    (Ending.PASSED, Ending.PASSED): Effect.HOLDS,
    (Ending.FAILED, Ending.PASSED): Effect.FIXED,
    (Ending.FAILED, Ending.FAILED): Effect.FAILS,
    (Ending.FAILED, Ending.UNFINISHED): Effect.FAILS,
}


@dataclass(eq=False)
class Pair:
    test: TestResult
    """Any result of this test, for its id and path."""
    before: TestResult | None
    after: TestResult | None
    """Either may be the result of a file that kept the test from running."""
    submitted: TestResult | None
    """With the whole change, tests included: what the project's CI would see."""
    own: bool = False
    """It is the version that the change brings."""
    cure: str = ""
    """Set if it cannot run in the sandbox."""
    need_is_new: bool = False
    """What it lacks there may be the change's own doing."""
    flaky: str = ""
    """Set if it varies by chance: how often it failed."""
    less_steady: bool = False
    """It varies only with the change."""
    confirmed: bool = False
    """Repeats have ruled chance out."""
    runs_change: bool = False

    @property
    def id(self) -> str:
        return self.test.id

    @property
    def seconds(self) -> float:
        return max((result.seconds for result in (self.before, self.after) if result), default=0)

    @property
    def effect(self) -> Effect:
        if self.flaky or self.cure:
            return Effect.FLAKY if self.flaky else Effect.CANNOT_RUN
        before, after = ending_of(self.before), ending_of(self.after)
        if (before, after) in _EFFECTS:
            return _EFFECTS[before, after]
        if after in (Ending.SKIPPED, Ending.MISSING):
            return Effect.UNKNOWN if before in (Ending.SKIPPED, Ending.MISSING) else Effect.SILENCED
        if Ending.UNFINISHED in (before, after):
            return Effect.TIMED_OUT
        return Effect.BROKEN if after is Ending.FAILED else Effect.UNKNOWN

    @property
    def fails_as_submitted(self) -> bool:
        return ending_of(self.submitted) in (Ending.FAILED, Ending.UNFINISHED)
