"""Runs variants of rewritten tests on several versions of the source, in one warm runner."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from genesis_cluster.core.sandbox.probing import Orders
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.core.sandbox.warm import Attempt, WarmRunner
from genesis_cluster.v1.workspace_pb2 import FileState

LOADING_SECONDS = 20


@dataclass(frozen=True)
class Variant:
    """How one run departs from the test as it is written."""

    values: Mapping[str, object] = field(default_factory=dict)
    """By the key under which the test reported the input."""
    renaming: tuple[str, str] | None = None
    """A word, and what replaces it in every text."""
    times: Mapping[int, int] = field(default_factory=dict)
    """How often each of these statements runs."""


@dataclass(frozen=True)
class Job:
    test: str
    variants: Sequence[Variant]
    seconds: float
    """The CPU time after which no more are begun, once `least` have been."""
    least: int
    limit: float
    """The CPU time after which one counts as a hang."""
    most_calls: int
    apart: bool = False
    """Each runs in a process of its own."""


class Raised(NamedTuple):
    name: str
    module: str
    cause: Literal["refusal", "accident", "test"]
    """A `raise` or `assert` in the source, anything else there, or the test's own code."""
    place: str


class Call(NamedTuple):
    """Of a changed function."""

    function: str
    arguments: str
    raised: Raised | None
    result: str

    @property
    def answer(self) -> str:
        return f"raises {self.raised.name}" if self.raised else f"gives {self.result}"


class Step(NamedTuple):
    """One statement of a test, as it ran once."""

    site: int
    occurrence: int
    """Which run of the statement it was: 1 for the first, outside any loop."""
    raised: Raised | None
    holds: bool | None
    """None if it is no assertion."""
    actual: str
    expected: str
    decisions: list[str]
    """Each is a site in the changed code, a space, and what came of it."""
    calls: list[Call]

    @property
    def answer(self) -> str:
        if self.raised:
            return f"raises {self.raised.name}"
        return "runs" if self.holds is None else f"gives {self.actual}"


class Observed(BaseModel):
    """One run of a variant. Code under test can write these too, so each is validated."""

    job: int
    variant: int
    passed: bool = False
    """Nothing ended it early. An assertion that does not hold lets it go on."""
    steps: list[Step] = []
    inputs: dict[str, str] = {}
    """The `repr` of each plain value that the test began with, by key. Only for a job's first variant."""
    keys: dict[int, str] = {}
    """The key of the input at each site."""
    seconds: float = 0
    waited: float = 0
    """The time that it took besides that CPU time, and besides any wait for a core."""
    hangs: bool = False


class Explorer:
    def __init__(
        self,
        suite: Suite,
        files: Sequence[FileState],
        tests: Sequence[str],
        known: Sequence[str],
        rewritten: Collection[str],
    ) -> None:
        """`files` are laid over the base, and make the version that is kept loaded."""
        orders = Orders(
            suite.workspace.limits.test_seconds,
            only=frozenset(tests),
            known=tuple(known),
            serve="both",
            cpu_floor=LOADING_SECONDS,
            brief=True,
            varied_files=frozenset(rewritten),
            observed=True,
        )
        self._secrets = suite.secrets.known
        self._runner = WarmRunner(suite, orders, files)

    def run(self, jobs: Sequence[Job], version: Sequence[FileState] = ()) -> list[dict[int, Observed]]:
        """For each job, the variants that were run, by position. Another version is imported afresh."""
        found: list[dict[int, Observed]] = [{} for _ in jobs]
        orders = [vars(job) | {"variants": list(map(vars, job.variants))} for job in jobs]
        attempt = Attempt(version, None if version else (), LOADING_SECONDS, blind=True, jobs=orders)
        if jobs:
            self._runner.run(attempt, [job.test for job in jobs])
        for line in self._runner.answers if jobs else ():
            with suppress(ValidationError):
                seen = Observed.model_validate_json(self._without_secrets(line))
                if 0 <= seen.job < len(jobs) and 0 <= seen.variant < len(jobs[seen.job].variants):
                    found[seen.job][seen.variant] = seen
        return found

    def close(self) -> None:
        self._runner.close()

    def _without_secrets(self, line: bytes) -> bytes | str:
        """An input that holds one loses its key with it, and so is never varied."""
        return self._secrets.redact(line.decode(errors="replace")) if self._secrets else line
