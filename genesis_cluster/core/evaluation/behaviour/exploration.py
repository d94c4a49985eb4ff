"""Varies the tests that reach a change, and runs the variants on each version of the source."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from genesis_cluster.base.parsing import parse_literal
from genesis_cluster.core.evaluation.behaviour.choice import Choice
from genesis_cluster.core.evaluation.behaviour.inputs import Deriver, Distance, parts_of, with_part
from genesis_cluster.core.evaluation.behaviour.observed_tests import ObservedTests, Statement
from genesis_cluster.core.evaluation.behaviour.python_file import UNREADABLE
from genesis_cluster.core.evaluation.behaviour.texts import abridged
from genesis_cluster.core.evaluation.interleaving import interleaved
from genesis_cluster.core.languages.registry import function_of
from genesis_cluster.core.sandbox.explorer import Explorer, Job, Observed, Step, Variant
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.v1.workspace_pb2 import FileState

FIRST_TRIES = 3
"""Of each input, to find those that matter."""
TURNING_TRIES = 14
MOST_TRIES = 30
MOST_VARIANTS = 400
"""Of a test."""
LEAST_VARIANTS = 12
"""In each of the two rounds, however little time there is, for the first fixed tests if they are quick."""
FIRST_FIXED = 2
QUICK_SECONDS = 0.05
FIXED_SHARE = 0.6
HANG_SECONDS = 0.15
SLOWDOWN = 10
CALLS_AS_WRITTEN = 60
CALLS_IN_A_VARIANT = 4

StepKey = tuple[int, int]


@dataclass(frozen=True)
class Input:
    """Something in a test that can be varied by itself."""

    key: str
    value: object = field(compare=False)


@dataclass(eq=False)
class Case:
    """One variant of a test, and what each version of the source made of it."""

    test: "ExploredTest" = field(repr=False)
    variant: Variant
    input: Input | None = None
    value: object = None
    distance: Distance = Distance.NEAR
    runs: dict[str, "Steps"] = field(default_factory=dict)

    @property
    def departure(self) -> str:
        """Such as "with 3 in place of 2"."""
        if self.input is None:
            return "as it is written"
        if self.variant.times:
            [(site, times)] = self.variant.times.items()
            return f"with line {self.test.statements[site].line} {'run twice' if times else 'left out'}"
        new, old = abridged(repr(self.value), repr(self.input.value))
        line = self.test.line_of(self.variant)
        return f"with {new} in place of {old}{f' on line {line}' if line else ''}"


@dataclass(frozen=True)
class Steps:
    by_key: Mapping[StepKey, Step]

    @property
    def all_hold(self) -> bool:
        return bool(self.by_key) and all(step.holds is not False for step in self.by_key.values())


@dataclass(eq=False)
class ExploredTest:
    id: str
    is_fixed: bool
    observed: ObservedTests = field(repr=False)
    seconds: float
    inputs: Mapping[str, str] = field(default_factory=dict)
    keys: Mapping[int, str] = field(default_factory=dict)
    waits: float = 0
    """For so long in each run, without using the CPU."""
    apart: bool = False
    """It cannot be run twice in one process."""
    unsteady: set[StepKey] = field(default_factory=set)
    """Steps that differ from one run to the next."""
    steady_calls: bool = True
    cases: list[Case] = field(default_factory=list)
    unvaried: int = 0
    """How many of its inputs there was no time for."""

    @property
    def path(self) -> str:
        return self.id.partition("::")[0]

    @property
    def statements(self) -> Mapping[int, Statement]:
        return self.observed.statements

    @property
    def places(self) -> Mapping[tuple[int, int], int]:
        return self.observed.places.get(self.path, {})

    @property
    def parameters(self) -> dict[str, str]:
        """The key of each that has a plain value."""
        sites = self.observed.parameters.get((self.path, function_of(self.id).rpartition("::")[2]), {})
        return {name: self.keys[site] for name, site in sites.items() if site in self.keys}

    def line_of(self, variant: Variant) -> int:
        """Where the number that it replaces is written, if the test has that number more than once."""
        numbers = Counter(text for key, text in self.inputs.items() if key != text)
        sites = [
            site for site, key in self.keys.items() if key in variant.values and numbers[self.inputs[key]] > 1
        ]
        return next((line for (line, _), site in self.places.items() if [site] == sites), 0)

    @cached_property
    def as_written(self) -> Case:
        return Case(self, Variant())

    def steps(self, case: Case, version: str) -> dict[StepKey, Step]:
        run = case.runs.get(version)
        return {key: step for key, step in run.by_key.items() if key not in self.unsteady} if run else {}

    def repeats(self, step: Step, written: Step | None) -> bool:
        """Whether a variant's step did just what the test as written does."""
        if not written or (step.answer, step.decisions) != (written.answer, written.decisions):
            return False
        return not self.steady_calls or not step.calls or step.calls == written.calls[:CALLS_IN_A_VARIANT]

    def job(self, cases: Sequence[Case], seconds: float, least: int = 0) -> Job:
        limit = HANG_SECONDS + SLOWDOWN * self.seconds
        calls = CALLS_IN_A_VARIANT if cases[-1].input else CALLS_AS_WRITTEN
        return Job(self.id, [case.variant for case in cases], seconds, least, limit, calls, self.apart)


class Exploration:
    """The first version decides which variants there are. Close it when no more versions are to be run."""

    def __init__(
        self,
        suite: Suite,
        files: Mapping[str, bytes],
        changes: Sequence[FileState],
        choice: Choice,
        known: Sequence[str],
    ) -> None:
        """`changes` lay down the first version, and `files` has the tests."""
        observed, states = ObservedTests(), {state.path: state for state in changes}
        chosen = [*choice.varied, *choice.replayed]
        for path in dict.fromkeys(test.path for test in choice.varied):
            names = {function_of(test.id).rpartition("::")[2] for test in chosen if test.path == path}
            with suppress(*UNREADABLE):
                states[path] = FileState(path=path, content=observed.rewrite(path, files[path], names))
        fixed, self._varied = ({test.id for test in group} for group in (choice.fixed, choice.varied))
        self.tests = [ExploredTest(test.id, test.id in fixed, observed, test.seconds) for test in chosen]
        self._explorer = Explorer(
            suite,
            list(states.values()),
            [test.id for test in chosen],
            known,
            {test.path for test in choice.varied},
        )

    def begin(self, version: str, constants: Collection[object], seconds: float) -> None:
        """`seconds` is CPU time. Tests that do not pass once they are rewritten are dropped."""
        self._run_as_written(version)
        values = {test: dict(_values(test.inputs)) for test in self.tests if test.id in self._varied}
        others = [part for each in values.values() for value in each.values() for _, part in parts_of(value)]
        deriver = Deriver(constants, others)
        waiting = {test: _cases_by_input(test, values[test], deriver) for test in values}
        first = {test: _spread([cases[:FIRST_TRIES] for cases in waiting[test]]) for test in waiting}
        self._run_within(first, version, seconds / 3)
        for test, groups in waiting.items():
            test.unvaried = sum(bool(cases) and not cases[0].runs for cases in groups)
        rest = {test: _further(waiting[test], version) for test in waiting}
        self._run_within(rest, version, seconds * 2 / 3)

    def repeat(self, version: str, files: Sequence[FileState], seconds: float) -> None:
        """Run every variant on another version."""
        batches = [(test, cases) for test in self.tests for cases in ([test.as_written], test.cases) if cases]
        costs = [len(cases) * test.seconds for test, cases in batches]
        jobs = [
            test.job(cases, seconds * cost / (sum(costs) or 1), 2 * self._least(test) - 1)
            for (test, cases), cost in zip(batches, costs, strict=True)
        ]
        for (_, cases), found in zip(batches, self._explorer.run(jobs, files), strict=True):
            _keep(cases, found, version)
        self._rule_out_the_clock(version)

    def close(self) -> None:
        self._explorer.close()

    def _run_as_written(self, version: str) -> None:
        jobs = [test.job([test.as_written] * 3, 0, least=3) for test in self.tests]
        kept = []
        for test, found in zip(self.tests, self._explorer.run(jobs), strict=True):
            runs = [_steps(found[at]) for at in sorted(found)]
            if not (0 in found and found[0].passed and runs[0].all_hold):
                continue
            kept.append(test)
            test.as_written.runs[version], test.inputs, test.keys = runs[0], found[0].inputs, found[0].keys
            test.seconds = min(each.seconds for each in found.values())
            test.waits = min(each.waited for each in found.values())
            test.apart = len(runs) < 3 or not (found[1].passed and runs[1].all_hold)
            for again in [] if test.apart else runs[1:]:
                for key, step in runs[0].by_key.items():
                    if key not in again.by_key or again.by_key[key].answer != step.answer:
                        test.unsteady.add(key)
            calls = [[step.calls for step in run.by_key.values()] for run in runs[1:]]
            test.steady_calls = not test.apart and calls[0] == calls[1]
        self.tests = kept

    def _rule_out_the_clock(self, version: str) -> None:
        """Where the versions differ, the first runs once more. Runs in quick succession share a timestamp."""
        first = {test: next(iter(test.as_written.runs.values())) for test in self.tests}
        differing = [
            test for test in self.tests if test.as_written.runs.get(version, first[test]) != first[test]
        ]
        jobs = [test.job([test.as_written], 0, least=1) for test in differing]
        for test, found in zip(differing, self._explorer.run(jobs), strict=True):
            for key, step in _steps(found[0]).by_key.items() if 0 in found else ():
                if earlier := first[test].by_key.get(key):
                    test.unsteady.update([key] if step.answer != earlier.answer else [])
                    test.steady_calls &= step.calls == earlier.calls

    def _run_within(self, cases: Mapping[ExploredTest, list[Case]], version: str, seconds: float) -> None:
        """The fixed tests get more of the time, and what one test does not need goes to the others."""
        tests = [test for test in cases if cases[test]]
        fixed = sum(test.is_fixed for test in tests)
        weights = {
            t: FIXED_SHARE / fixed if t.is_fixed else (1 - FIXED_SHARE) / (len(tests) - fixed) for t in tests
        }
        jobs = {}
        for test in sorted(tests, key=lambda t: len(cases[t]) * (t.seconds + t.waits) / weights[t]):
            share = seconds * weights[test] / sum(weights[other] for other in tests if other not in jobs)
            least, chosen = self._least(test), cases[test]
            if test.waits > QUICK_SECONDS:
                # A job counts only CPU time.
                chosen = chosen[: max(least, int(share / test.waits))]
            jobs[test] = test.job(chosen, share, least)
            seconds -= min(share, len(chosen) * (test.seconds + test.waits))
        for test, found in zip(jobs, self._explorer.run(list(jobs.values())), strict=True):
            _keep(cases[test], found, version)
            test.cases += [case for case in cases[test] if case.runs]

    def _least(self, test: ExploredTest) -> int:
        is_first = test.is_fixed and test in self.tests[:FIRST_FIXED]
        return LEAST_VARIANTS if is_first and test.seconds < QUICK_SECONDS else 1


def _values(inputs: Mapping[str, str]) -> Iterator[tuple[str, object]]:
    for key, text in inputs.items():
        with suppress(*UNREADABLE, TypeError):
            yield key, parse_literal(text)


def _cases_by_input(test: ExploredTest, values: Mapping[str, object], deriver: Deriver) -> list[list[Case]]:
    groups = []
    [written] = test.as_written.runs.values()
    for key, whole in values.items():
        for way, part in parts_of(whole):
            varied = Input(f"{key} {way}", part)
            groups.append(
                [
                    Case(test, Variant(values={key: with_part(whole, way, value)}), varied, value, distance)
                    for distance, value in deriver.derive(part)[:MOST_TRIES]
                ]
            )
    # A name that a test both declares and uses can only be changed in both places.
    texts = (set(re.findall(r"[^\W\d_]{2,}", text)) for key, text in test.inputs.items() if key == text)
    for word, count in Counter(chain(*texts)).most_common(4):
        if count > 1:
            varied = Input(f"word {word}", word)
            names = [f"{word}x", f"q{word[1:]}", word[:-1] or "q", word[::-1], f"z{word}", "qz", "ab"]
            groups.append(
                [
                    Case(test, Variant(renaming=(word, name)), varied, name)
                    for name in dict.fromkeys(names)
                    if name != word
                ]
            )
    # Likewise a number that the test both gives and expects.
    for number in dict.fromkeys(value for value in values.values() if type(value) is int and abs(value) > 2):
        keys = [repr(number), *(key for key, value in values.items() if repr(value) == repr(number))]
        varied = Input(f"number {number}", number)
        derived = [value for distance, value in deriver.derive(number) if distance is not Distance.EDGE]
        if any(step.expected == repr(number) for step in written.by_key.values()):
            groups.append(
                [Case(test, Variant(dict.fromkeys(keys, value)), varied, value) for value in derived[:8]]
            )
    for site in dict.fromkeys(site for site, _ in written.by_key):
        if site in test.statements and test.statements[site].may_repeat:
            varied = Input(f"step {site}", None)
            groups.append([Case(test, Variant(times={site: times}), varied) for times in (0, 2)])
    return groups


def _further(by_input: Sequence[Sequence[Case]], version: str) -> list[Case]:
    """More variants of the inputs that matter, and first of those that turn a new decision."""
    mattering = [cases for cases in by_input if _matters(cases, version)]
    turning = [cases for cases in mattering if _turns_a_decision(cases, version)]
    first = _spread([cases[FIRST_TRIES:TURNING_TRIES] for cases in turning])
    return list(dict.fromkeys([*first, *_spread([cases[FIRST_TRIES:] for cases in mattering])]))[
        :MOST_VARIANTS
    ]


def _turns_a_decision(cases: Sequence[Case], version: str) -> bool:
    def decisions(case: Case) -> set[str]:
        return {each for step in case.runs[version].by_key.values() for each in step.decisions}

    return any(decisions(case) - decisions(case.test.as_written) for case in cases if case.runs)


def _matters(cases: Sequence[Case], version: str) -> bool:
    """Whether the source did something else for one of them, and the test itself could go on."""
    for case in cases:
        steps, written = (case.test.steps(each, version) for each in (case, case.test.as_written))
        for key, step in steps.items():
            if step.raised and step.raised.cause == "test":
                break
            if not case.test.repeats(step, written.get(key)):
                return True
    return False


def _spread(groups: Sequence[Sequence[Case]]) -> list[Case]:
    return list(interleaved(groups))[:MOST_VARIANTS]


def _steps(observed: Observed) -> Steps:
    return Steps({(step.site, step.occurrence): step for step in observed.steps})


def _keep(cases: Sequence[Case], found: Mapping[int, Observed], version: str) -> None:
    for at, observed in found.items():
        sites = cases[at].test.statements
        observed.steps = [step for step in observed.steps if step.site in sites]
        cases[at].runs[version] = _steps(observed)
