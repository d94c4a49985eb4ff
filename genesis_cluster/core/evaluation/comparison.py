"""Runs both versions of the tests on both versions of the source, and lines the results up test by test.

               the base's tests    the change's tests
old source     the base            only those that it adds or edits
new source     only those that     the change as submitted
               it may affect
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from genesis_cluster.core.evaluation.judged_change import JudgedChange
from genesis_cluster.core.evaluation.moves import find_moves
from genesis_cluster.core.evaluation.pairs import Pair
from genesis_cluster.core.evaluation.results import Ending, Results, ending_of, is_group, selector
from genesis_cluster.core.evaluation.runs import Run, Runs
from genesis_cluster.core.evaluation.sides import Sides, split
from genesis_cluster.core.languages.definitions import Definition
from genesis_cluster.core.languages.registry import function_of, is_named
from genesis_cluster.core.sandbox.probe.naming import pair_ids
from genesis_cluster.internal.testing_pb2 import Outcome, RunOptions, TestReport, TestResult

_NO_PLACE = "it is part of code that the change adds"


@dataclass
class Comparison:
    patch: JudgedChange
    sides: Sides
    old: list[Pair] = field(default_factory=list)
    """The base's version of each test, and any test that only the new source gives rise to."""
    own: list[Pair] = field(default_factory=list)
    """The version of each test that the change adds or affects."""
    moves: dict[str, str] = field(default_factory=dict)
    """Test functions' old and new ids."""

    @property
    def before(self) -> TestReport:
        return self.patch.request.baseline.report

    @property
    def after(self) -> TestReport:
        return self.patch.report

    def new_id(self, test: str) -> str:
        function = function_of(test)
        return self.moves.get(function, function) + test.removeprefix(function)

    def is_rewritten(self, test: str) -> bool:
        """Whether the change edits the function of an old test."""
        old, new = self._versions(test)
        return bool(old and (not new or old.own_code != new.own_code))

    def is_affected(self, test: str) -> bool:
        """Whether it edits that, or anything in its file that the test uses."""
        old, new = self._versions(test)
        return bool(old and (not new or old.all_code != new.all_code))

    def _versions(self, test: str) -> tuple[Definition | None, Definition | None]:
        """Neither is read if its file is as it was, which saves parsing most of a suite."""
        if test.partition("::")[0] not in self.patch.paths:
            return None, None
        return self.patch.old_tests.get(test), self.patch.new_tests.get(self.new_id(test))


def compare(runs: Runs, patch: JudgedChange) -> Comparison:
    comparison = Comparison(patch, split(patch))
    _match_changing_ids(comparison)
    before, after = Results(comparison.before), Results(comparison.after)
    if not comparison.sides.tests:
        comparison.old = list(_old_pairs(comparison, before, after, after))
        return comparison

    edited = {state.path for state in comparison.sides.tests}
    functions = [{function_of(name) for name in results.by_id} for results in (before, after)]
    gone = [
        t.id for t in before.report.tests if function_of(t.id) not in functions[1] and not after.answer_for(t)
    ]
    new = [name for name in after.by_id if function_of(name) not in functions[0]]
    comparison.moves = find_moves(patch, gone, new)
    unaffected = {
        comparison.new_id(test.id)
        for test in before.report.tests
        if test.path not in edited or (patch.old_tests.get(test.id) and not comparison.is_affected(test.id))
    }
    # A test file can also act on the tests in other files, so any surprise there is checked without it.
    surprising = any(
        ending_of(test) != ending_of(after.answer_for(test))
        for test in before.report.tests
        if test.path not in edited
    )
    all_old = comparison.sides.affects_all_tests or surprising
    old_files = [] if all_old else sorted(edited & patch.files.keys())
    touched = [name for name in after.by_id if name not in unaffected]
    wanted = {}
    if all_old or old_files:
        options = RunOptions(only=old_files, known=list(before.by_id))
        wanted["old"] = Run(
            "the base's tests on the change's source", comparison.sides.source, options, may_split=True
        )
    if comparison.sides.affects_all_tests or touched:
        only = [] if comparison.sides.affects_all_tests else selector(map(function_of, touched))
        options = RunOptions(only=only, known=list(after.by_id))
        wanted["new"] = Run(
            "the change's tests on the base's source", comparison.sides.new_tests, options, may_split=True
        )
    crossed = dict(zip(wanted, runs.side_by_side(*wanted.values()), strict=True))

    old_on_new = crossed.get("old", TestReport())
    if not all_old:
        rest = [test for test in after.report.tests if not is_named(test.id, edited)]
        # A reporter may run more than it was asked to.
        asked = [t for t in Results(old_on_new).with_failure_to_load if is_named(t.id, edited) or is_group(t)]
        old_on_new = TestReport(tests=[*asked, *rest])
    comparison.old = list(_old_pairs(comparison, before, Results(old_on_new), after))
    comparison.own = list(_own_pairs(comparison, Results(crossed.get("new", TestReport())), after))
    return comparison


def _match_changing_ids(comparison: Comparison) -> None:
    """An id may hold the time or a random value. If the test's code is the same, it is the same test."""
    before, after = comparison.before.tests, comparison.after.tests
    renamed = pair_ids([test.id for test in before], [test.id for test in after])
    for test in after:
        if test.id in renamed and not comparison.is_affected(renamed[test.id]):
            test.id = renamed[test.id]


def _old_pairs(comparison: Comparison, before: Results, after: Results, submitted: Results) -> Iterator[Pair]:
    def pair(test: TestResult, was: TestResult | None) -> Pair:
        moved = TestResult(id=comparison.new_id(test.id), path=test.path)
        return Pair(test, was, after.answer_for(test), submitted.answer_for(moved))

    accounted = set(before.by_id)
    for test in before.report.tests:
        members = after.members_of(test) if is_group(test) and test.id not in after.by_id else []
        for each in [member for member in members if member.id not in accounted] if members else [test]:
            accounted.add(each.id)
            yield pair(each, test)
        if answer := after.answer_for(test):
            accounted.add(answer.id)
    yield from (pair(test, None) for test in after.report.tests if test.id not in accounted)


def _own_pairs(comparison: Comparison, before: Results, after: Results) -> Iterator[Pair]:
    old = {comparison.new_id(pair.id): pair for pair in comparison.old}
    # An inline test of new code has no place in the old source.
    with_new_code = {f.path for f in comparison.patch.other_sources if len(f.functions) > len(f.edited)}
    answering = {
        pair.submitted.id
        for pair in comparison.old
        if pair.submitted and pair.after and pair.submitted.id == pair.after.id
    }
    for test in after.report.tests:
        was, twin = before.answer_for(test), old.get(test.id)
        if twin is None and test.id in answering:
            continue
        if not (twin or was) and test.path in with_new_code:
            was = TestResult(id="*.rs", outcome=Outcome.OUTCOME_NOT_COLLECTED, message=_NO_PLACE)
        if twin and ending_of(test) == ending_of(twin.after):
            failed_anyway = twin.fails_as_submitted and not comparison.is_rewritten(twin.id)
            # A fixture or a data file may have made it ask for more.
            fails_by_itself = ending_of(before.by_id.get(test.id)) is Ending.FAILED
            asks_more = fails_by_itself and ending_of(twin.before) is not Ending.FAILED
            if failed_anyway or not (asks_more or comparison.is_affected(twin.id)):
                continue
        yield Pair(test, was, test, test, own=True)
