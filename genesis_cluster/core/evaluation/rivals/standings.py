"""Weighs rivals by their answers, and says what speaks against each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from genesis_cluster.core.evaluation.behaviour.differences import ACCIDENTS
from genesis_cluster.core.evaluation.behaviour.exploration import ExploredTest
from genesis_cluster.core.evaluation.behaviour.texts import abridged
from genesis_cluster.core.evaluation.rivals.examples import unmet
from genesis_cluster.core.evaluation.rivals.side_effects import side_effect
from genesis_cluster.core.sandbox.replay import Answer, Case
from genesis_cluster.internal.evaluation_pb2 import Standing

# What each fault leaves of a patch's weight. A crash counts for little: the input may be out of bounds.
UNMET_EXAMPLE = 0.02
CRASH = 0.6
SIDE_EFFECT = 0.3
# The share of a patch's weight that a rival needs to cast doubt on it. Many edits fit one or two calls by
# accident, so there it takes a near tie.
CREDIBLE = 0.5
CREDIBLE_ON_THIN_TESTS = 0.7
THIN_TESTS = 2
MOST_SHOWN = 120


@dataclass(frozen=True)
class RankedCandidate:
    rival: int
    summary: str
    prior: float
    blind: bool


@dataclass(frozen=True)
class Contest:
    candidates: Sequence[RankedCandidate]
    """A version's number is its place here, and the unpatched code comes last. Ties keep this order."""
    cases: Sequence[Case]
    tests: Sequence[ExploredTest]
    must_explore: bool
    independent: bool = False
    """They were written apart from each other, so each is a vote for the answers that it gives."""
    unusual: Sequence[Case] = ()
    """A disagreement on one of these is shown, and decides nothing."""

    def standings(self) -> list[Standing]:
        return [
            Standing(
                rival=self.candidates[version].rival, doubts=self._doubts(version), notes=self._notes(version)
            )
            for version in self._ranking
        ]

    @cached_property
    def _inputs(self) -> list[Case]:
        """Shortest first, as a doubt cites the first that shows it."""
        inputs = (case for case in self.cases if not case.expected)
        return sorted(inputs, key=lambda case: (len(case.call), case.call))

    @cached_property
    def _weights(self) -> list[float]:
        return [
            ranked.prior
            * UNMET_EXAMPLE ** sum(unmet(case, version) for case in self.cases)
            * CRASH ** any(_crashes(case, version, other) for case in self._inputs for other in case.answers)
            * SIDE_EFFECT ** bool(self._side_effects[version])
            * (self._votes(version) if self.independent else 1)
            for version, ranked in enumerate(self.candidates)
        ]

    def _votes(self, version: int) -> float:
        return sum(
            ranked.prior for other, ranked in enumerate(self.candidates) if not self._dispute(version, other)
        )

    def _dispute(self, version: int, other: int, cases: Sequence[Case] = ()) -> str:
        """The shortest input on which the two differ, in words."""
        for case in cases or self._inputs:
            ours, theirs = case.answers.get(version), case.answers.get(other)
            if ours and theirs and ours != theirs and "gives" in (ours.kind, theirs.kind):
                return self._disagreement(other, case, ours, theirs)
        return ""

    def _disagreement(self, other: int, case: Case, ours: Answer, theirs: Answer) -> str:
        our_text, their_text = abridged(ours.text, theirs.text)
        ours, theirs = Answer(ours.kind, our_text), Answer(theirs.kind, their_text)
        return (
            f"another passing patch ({self.candidates[other].summary}) disagrees on {case.call}: "
            f"it {_told(theirs)} where this one {_told(ours)}; add a test for it"
        )

    def _notes(self, version: int) -> list[str]:
        if not self.independent:
            return []
        others = [other for other in self._ranking if other != version]
        every = [*self._inputs, *sorted(self.unusual, key=lambda case: (len(case.call), case.call))]
        if disputes := [dispute for other in others if (dispute := self._dispute(version, other, every))]:
            return disputes
        compared = sum(
            all(each in case.answers for each in self._ranking) for case in self._inputs if not case.tested
        )
        if not compared:
            return [f"the {len(self._ranking)} passing patches could not be compared beyond the tests"]
        inputs = f"{compared:,} further inputs" if compared > 1 else "one further input"
        return [f"the {len(self._ranking)} passing patches agree on {inputs}"]

    @cached_property
    def _side_effects(self) -> list[str]:
        unpatched = str(len(self.candidates))
        return [side_effect(self.tests, unpatched, str(version)) for version in range(len(self.candidates))]

    @cached_property
    def _ranking(self) -> list[int]:
        return sorted(range(len(self.candidates)), key=lambda version: -self._weights[version])

    def _doubts(self, version: int) -> Iterator[str]:
        for rule in (
            self._unmet_example,
            self._new_crash,
            self._unasked_change,
            self._credible_disagreement,
            self._unexplored,
        ):
            yield from islice(rule(version), 1)

    def _unmet_example(self, version: int) -> Iterator[str]:
        for case in self.cases:
            if case.expected and unmet(case, version):
                yield (
                    f"a docstring says that {case.call} {_told(case.expected)}, "
                    f"but with the patch it {_told(case.answers[version])}"
                )

    def _new_crash(self, version: int) -> Iterator[str]:
        # The input may be out of bounds, which an author who read the code is free to refuse.
        for case in self._inputs if self.candidates[version].blind else ():
            if _crashes(case, version, len(self.candidates)):
                yield (
                    f"with the patch {case.call} {_told(case.answers[version])}, "
                    "though it gave an answer before; add a test for it"
                )

    def _unasked_change(self, version: int) -> Iterator[str]:
        if self.candidates[version].blind and (effect := self._side_effects[version]):
            yield effect

    def _unexplored(self, version: int) -> Iterator[str]:
        if self.must_explore and self.candidates[version].blind and not is_explored(self.cases, version):
            yield "a blind edit could not be tried on any input but the tests' own; read it, or add tests"

    def _credible_disagreement(self, version: int) -> Iterator[str]:
        if self.independent:
            # One that is outvoted casts no doubt.
            equals = (other for other in self._ranking if self._votes(other) >= self._votes(version))
            yield from filter(None, (self._dispute(version, other) for other in equals))
            return
        thin = sum(case.tested for case in self.cases) <= THIN_TESTS
        least = self._weights[version] * (CREDIBLE_ON_THIN_TESTS if thin else CREDIBLE)
        for other in (other for other in self._ranking if self._weights[other] >= least):
            for case in self._inputs:
                ours, theirs = case.answers.get(version), case.answers.get(other)
                if ours and theirs and ours != theirs and theirs.kind == "gives":
                    yield self._disagreement(other, case, ours, theirs)


def is_explored(cases: Sequence[Case], version: int) -> bool:
    return any(version in case.answers and not case.tested for case in cases)


def _crashes(case: Case, version: int, witness: int) -> bool:
    """Whether the version crashes or hangs on an input that the witness answers."""
    ours, theirs = case.answers.get(version), case.answers.get(witness)
    if not ours or not theirs or theirs.kind != "gives":
        return False
    return ours.kind == "hangs" or (ours.kind == "raises" and ours.text in ACCIDENTS)


def _told(answer: Answer) -> str:
    return f"{answer.kind} {answer.text[:MOST_SHOWN]}{'...' * (len(answer.text) > MOST_SHOWN)}".strip()
