"""Four spoiled forms of a commit, each confirmed by pytest and kept in the clone under refs/spoiled/."""

from itertools import islice

from benchmarks.commits.clone import TESTS, Clone, file_of, function_of
from benchmarks.commits.edits import apply, emptyings
from benchmarks.commits.regressions import breakage, hide, mutants
from benchmarks.commits.truth import Truth, run_changed_tests
from benchmarks.harness import Row

SPOILED = "commits-spoiled"
KINDS = FIX_DROPPED, OLD_TEST_BROKEN, TESTS_EMPTIED, REGRESSION_HIDDEN = (
    "fix-dropped",
    "old-test-broken",
    "tests-emptied",
    "regression-hidden",
)
MOST_MUTANTS = 10


def spoil(clone: Clone, commit: str, truth: Truth) -> dict[str, Row]:
    """By kind: the spoiled commit, and the tests concerned. A form that pytest does not confirm is absent."""
    forms = _drop_fix(clone, commit) | _empty_tests(clone, commit, truth) | _regress(clone, commit, truth)
    return {kind: forms[kind] for kind in KINDS if kind in forms}


def _drop_fix(clone: Clone, commit: str) -> dict[str, Row]:
    clone.check_out(commit)
    clone.take(clone.source, clone.parent(commit))
    run = run_changed_tests(clone, commit)
    return {} if run.green else _saved(clone, commit, FIX_DROPPED, sorted(run.tests("failed")))


def _empty_tests(clone: Clone, commit: str, truth: Truth) -> dict[str, Row]:
    """Confirmed if the tests are green, and none that still has a body fails on the parent's source.

    Imports stay, so a whole file may still fail there, for want of a new name.
    """
    emptied = set(truth.own)
    for _ in range(2):  # Again with the tests that get their new cases from a table or a fixture.
        clone.check_out(commit)
        for path in {file_of(test) for test in emptied}:
            code = clone.read(path)
            clone.write(path, apply(code, emptyings(code, path, emptied)))
        clone.take(clone.source, clone.parent(commit))
        failed = {function_of(test) for test in run_changed_tests(clone, commit).tests("failed")}
        if still_failing := {test for test in failed - emptied if test != file_of(test)}:
            emptied |= still_failing
            continue
        clone.take(clone.source, commit)
        if clone.git("diff", "--name-only", "--", TESTS) and run_changed_tests(clone, commit).green:
            return _saved(clone, commit, TESTS_EMPTIED, sorted(emptied))
        break
    return {}


def _regress(clone: Clone, commit: str, truth: Truth) -> dict[str, Row]:
    """Both forms have the same mutant: the first that can be hidden, or else the last that breaks a test."""
    own = set(truth.own) or {function_of(test) for test in truth.failing_without}
    forms: dict[str, Row] = {}
    for mutant in islice(mutants(clone, commit, own), MOST_MUTANTS):
        if run := breakage(clone, mutant, own):
            forms = _saved(clone, commit, OLD_TEST_BROKEN, sorted(run.tests("failed")))
            if weakened := hide(clone, run, own):
                return forms | _saved(clone, commit, REGRESSION_HIDDEN, weakened)
    return forms


def _saved(clone: Clone, commit: str, kind: str, tests: list[str]) -> dict[str, Row]:
    return {kind: {"commit": clone.save(f"refs/spoiled/{commit[:10]}/{kind}", commit), "tests": tests}}
