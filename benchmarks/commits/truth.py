"""What a commit does to its tests, from four runs of pytest outside Genesis."""

from dataclasses import dataclass

from benchmarks.commits.clone import TESTS, Clone, Run, file_of, function_of
from benchmarks.commits.functions import code_in_changed_files, is_test_module


class SuiteFails(Exception):
    """At the commit or its parent, so the commit is of no use."""


@dataclass(frozen=True)
class Truth:
    suite_seconds: float
    suite_tests: int
    own: list[str]  # The test functions that it adds or edits.
    failing_without: list[str]  # Its tests that pass, and fail on the parent's source.
    broken: list[str]  # The parent's passing tests that, in their old form, do not pass on its source.
    lost: list[str]  # The parent's passing tests that it deletes or skips. Moving or renaming is neither.

    @property
    def adds_failing_test(self) -> bool:
        return bool(self.failing_without)

    @property
    def old_tests_hold(self) -> bool:
        return not self.broken and not self.lost


def establish(clone: Clone, commit: str) -> Truth:
    parent = clone.parent(commit)
    clone.check_out(commit)
    after, new_code = _green_run(clone, "the commit"), code_in_changed_files(clone, commit)
    clone.check_out(parent)
    before, old_code = _green_run(clone, "its parent"), code_in_changed_files(clone, commit)

    clone.take(TESTS, commit)
    new_on_old = run_changed_tests(clone, commit)
    clone.check_out(commit)
    clone.take(TESTS, parent)
    old_on_new = run_changed_tests(clone, commit)

    arrived = {code for test, code in new_code.items() if test not in old_code}
    moved = {test for test, code in old_code.items() if test not in new_code and code in arrived}
    # An id that holds the time or a random value is in no second run, and says nothing by its absence.
    steady = before.tests("passed") & (old_on_new.outcomes.keys() | after.outcomes.keys())
    return Truth(
        suite_seconds=round(after.seconds, 2),
        suite_tests=len(after.outcomes),
        own=sorted(test for test, code in new_code.items() if old_code.get(test) != code),
        failing_without=failing(after.tests("passed"), new_on_old),
        broken=failing(before.tests("passed"), old_on_new),
        lost=sorted(test for test in steady - after.tests("passed") if function_of(test) not in moved),
    )


def run_changed_tests(clone: Clone, commit: str) -> Run:
    """The test modules that the commit changes; all of them if it changes fixtures, helpers or data."""
    changed = clone.changed(commit, TESTS)
    if not all(map(is_test_module, changed)):
        return clone.run()
    present = [path for path in changed if (clone.root / path).exists()]
    return clone.run(present) if present else Run(exit_code=0, seconds=0)


def failing(tests: set[str], run: Run) -> list[str]:
    """A test also fails if its file cannot be imported, or the run never gets as far as a report."""
    if not run.green and not run.outcomes:
        return sorted(tests)
    failed = run.tests("failed")
    return sorted(test for test in tests if test in failed or file_of(test) in failed)


def _green_run(clone: Clone, where: str) -> Run:
    run = clone.run(["--exitfirst"])
    if not run.green:
        raise SuiteFails(f"at {where}: {min(run.tests('failed'), default=f'exit code {run.exit_code}')}")
    return run
