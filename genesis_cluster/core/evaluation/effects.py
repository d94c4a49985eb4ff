"""What a change does to each test, once the sandbox, slowness and chance have been ruled out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from genesis_cluster.core.evaluation.baseline import is_target
from genesis_cluster.core.evaluation.changed_code import ChangedCode, changed_code, mark_those_that_run_it
from genesis_cluster.core.evaluation.comparison import Comparison
from genesis_cluster.core.evaluation.flakiness import Repeater
from genesis_cluster.core.evaluation.judged_change import JudgedChange
from genesis_cluster.core.evaluation.pairs import Effect, Pair
from genesis_cluster.core.evaluation.results import SELECTING_RUNNERS, Ending, ending_of
from genesis_cluster.core.evaluation.runs import Runs
from genesis_cluster.core.evaluation.timeouts import wait_longer
from genesis_cluster.core.evaluation.withheld import Withheld
from genesis_cluster.core.languages.registry import function_of
from genesis_cluster.internal.testing_pb2 import Need, Outcome
from genesis_cluster.v1.goal_pb2 import Evidence, Tally

TOO_SLOW = "it did not finish in time; raise the `slow_test_seconds` setting"
UNINSTALLED = "it needs a dependency that the change adds; install that, and run this again"


@dataclass
class Effects:
    comparison: Comparison
    code: ChangedCode
    required: list[Pair] = field(default_factory=list)
    """The old tests that fail on both sides and had to be mended."""

    def old(self, *effects: Effect) -> list[Pair]:
        return [pair for pair in self.comparison.old if pair.effect in effects]

    def own(self, *effects: Effect) -> list[Pair]:
        return [pair for pair in self.comparison.own if pair.effect in effects]

    def either(self, *effects: Effect) -> list[Pair]:
        """One pair for each test: the change's own version, where it has that effect."""
        old = {self.comparison.new_id(pair.id): pair for pair in self.old(*effects)}
        return list((old | {pair.id: pair for pair in self.own(*effects)}).values())

    @property
    def proof(self) -> list[Pair]:
        """The tests which show that the change does something. A proposer's own tests do not."""
        fixed = self.old(Effect.FIXED) + (
            [] if self.comparison.patch.request.proposed else self.own(Effect.FIXED)
        )
        return [pair for pair in fixed if pair.confirmed and pair.runs_change]

    def may_be_meant(self, silenced: Pair) -> bool:
        """Whether an old test that no longer runs may have gone on purpose, along with what it tested."""
        if self.comparison.is_rewritten(silenced.id):
            return True
        is_doctest = silenced.test.path in self.comparison.patch.layout.doctested
        is_case = function_of(silenced.id) != silenced.id and function_of(silenced.id) in self._functions_left
        return silenced.after is None and (is_doctest or is_case)

    @cached_property
    def _functions_left(self) -> set[str]:
        return {function_of(test.id) for test in self.comparison.after.tests}

    def was_an_unloaded_file(self, pair: Pair) -> bool:
        """It stood for a file that could not be loaded, and that the change keeps."""
        return (
            pair.test.outcome == Outcome.OUTCOME_NOT_COLLECTED
            and pair.test.path in self.comparison.patch.head
        )

    def record_in(self, evidence: Evidence) -> None:
        comparison = self.comparison
        old = {comparison.new_id(pair.id): pair for pair in comparison.old if pair.before}
        ran = [pair for pair in comparison.own if ending_of(pair.after) is not Ending.MISSING]
        moved = {name for name, pair in old.items() if name != pair.id}
        fixed = [pair for pair in self.either(Effect.FIXED) if pair.submitted]
        slow = [pair for pair in self.old(Effect.TIMED_OUT) if ending_of(pair.before) is Ending.UNFINISHED]
        # One that the change rewrote or took away on purpose is listed as that instead.
        protected = [
            pair
            for pair in self.old(Effect.HOLDS, Effect.BROKEN, Effect.SILENCED, Effect.TIMED_OUT)
            if ending_of(pair.before) is Ending.PASSED and not self._is_given_up(pair)
        ]
        evidence.added[:] = sorted(pair.id for pair in ran if pair.id not in old)
        evidence.changed[:] = sorted(
            moved | {p.id for p in ran if p.id in old and self._differs(old[p.id], p)}
        )
        gone = (pair for pair in old.values() if pair.submitted is None)
        evidence.removed[:] = sorted(pair.id for pair in gone if not self.was_an_unloaded_file(pair))
        evidence.fixed[:] = _ids(fixed)
        evidence.broken[:] = _ids(
            [pair for pair in protected if pair.effect in (Effect.BROKEN, Effect.SILENCED)]
        )
        evidence.still_failing[:] = _ids([pair for pair in self.old(Effect.FAILS) if pair.fails_as_submitted])
        evidence.cannot_run[:] = _ids(self.either(Effect.CANNOT_RUN))
        evidence.flaky[:] = _ids(self.either(Effect.FLAKY))
        unmended = set(_ids([*self.required, *self.own(Effect.FAILS), *([] if self.proof else slow)]))
        evidence.targets.CopyFrom(Tally(passed=len(fixed), total=len(fixed) + len(unmended)))
        kept = sum(pair.effect is Effect.HOLDS for pair in protected)
        evidence.protected.CopyFrom(Tally(passed=kept, total=len(protected)))

    def _is_given_up(self, pair: Pair) -> bool:
        if pair.effect is Effect.SILENCED:
            return self.may_be_meant(pair)
        return pair.effect is Effect.BROKEN and not pair.fails_as_submitted

    def _differs(self, old: Pair, own: Pair) -> bool:
        """Not so if a table only gained rows for other cases, or a shared helper changed to no effect."""
        endings = [(ending_of(pair.before), ending_of(pair.after)) for pair in (old, own)]
        loaded = own.before is not None and own.before.id == own.id
        differs = endings[0][1] != endings[1][1] or (loaded and endings[0][0] != endings[1][0])
        return differs or self.comparison.is_rewritten(old.id)


def establish(runs: Runs, comparison: Comparison, withheld: Withheld, lacks_dependencies: bool) -> Effects:
    patch, sides = comparison.patch, comparison.sides
    request, whole = patch.request, patch.request.changes.after
    effects = Effects(comparison, changed_code(patch))
    has_rounds = comparison.after.runner in SELECTING_RUNNERS
    flaky = set(request.baseline.acceptance.flaky)
    for pair in (*comparison.old, *comparison.own):
        pair.flaky = "it varied between runs of the base" if pair.id in flaky and not pair.own else ""
        if not is_target(pair.test, request.targets):
            pair.cure = _cure(pair, withheld, lacks_dependencies)
            pair.need_is_new = _need_is_new(pair, withheld, patch)

    own = Repeater(runs, sides.new_tests, whole, [test.id for test in comparison.after.tests], has_rounds)
    wait_longer(runs, effects.own(Effect.TIMED_OUT), sides.new_tests, whole)
    mark_those_that_run_it(runs, patch, effects.code, effects.own(Effect.FIXED), whole)
    own.settle(effects.own(Effect.FIXED, Effect.BROKEN, Effect.FAILS))

    # Where other tests show what the change does, it does not matter why one was slow before.
    shown = bool(effects.proof or effects.old(Effect.FIXED))
    slow = [p for p in effects.old(Effect.TIMED_OUT) if not (shown and ending_of(p.after) is Ending.PASSED)]
    wait_longer(runs, slow, (), sides.source)
    mark_those_that_run_it(runs, patch, effects.code, effects.old(Effect.FIXED), sides.source)
    failing = effects.old(Effect.FAILS)
    brings_its_own = not request.must_mend and any(pair.own for pair in effects.proof)
    required = _required(failing, request.targets, brings_its_own)
    evaded = [pair for pair in failing if not pair.fails_as_submitted]
    old = Repeater(runs, (), sides.source, [pair.id for pair in comparison.old], has_rounds)
    old.settle(list(dict.fromkeys([*effects.old(Effect.FIXED, Effect.BROKEN), *required, *evaded])))
    effects.required = [pair for pair in required if pair.effect is Effect.FAILS]
    return effects


def _required(failing: Sequence[Pair], named: Sequence[str], brings_its_own: bool) -> list[Pair]:
    if named:
        return [pair for pair in failing if is_target(pair.test, named)]
    return [] if brings_its_own else list(failing)


def _cure(pair: Pair, withheld: Withheld, lacks_dependencies: bool) -> str:
    before, after = ending_of(pair.before), ending_of(pair.after)
    if before is after is Ending.UNFINISHED:
        return TOO_SLOW
    if not pair.after or after is not Ending.FAILED:
        return ""
    lacks_a_package = any(need.kind == Need.KIND_PACKAGE for need in pair.after.needs)
    if lacks_dependencies and (lacks_a_package or "No module named" in pair.after.message):
        return UNINSTALLED
    if pair.own or before in (Ending.MISSING, Ending.SKIPPED):
        return withheld.proven_cure(pair.after)
    # In a file that could not be loaded before, there is no earlier failure of its own to compare with.
    alike = (
        pair.before and before is Ending.FAILED and (pair.before.id != pair.id or withheld.cure(pair.before))
    )
    return withheld.cure(pair.after) if alike else ""


def _need_is_new(pair: Pair, withheld: Withheld, patch: JudgedChange) -> bool:
    """A mistyped program or port in the change looks just like one that the sandbox withholds."""
    if not (pair.own and pair.after) or pair.cure in ("", TOO_SLOW, UNINSTALLED):
        return False
    if pair.before and pair.before.id == pair.id:
        return withheld.proven_cure(pair.before) != pair.cure
    sources = {change.path for change in patch.changes if not change.is_test}
    lacks_a_package = any(need.kind == Need.KIND_PACKAGE for need in pair.after.needs)
    return lacks_a_package or any(frame.path in sources for frame in pair.after.traceback)


def _ids(pairs: Sequence[Pair]) -> list[str]:
    return sorted({pair.id for pair in pairs})
