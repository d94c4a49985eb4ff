"""The rule that chooses the bugs.

Newest first in each repository, up to its quota: the non-merge commits that change tests, and at most six
lines of code in one source file, where some test fails on the parent's source and passes with the commit,
and at most five others fail either way.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

from benchmarks.commits.choosing import REPOSITORIES, name_of
from benchmarks.commits.clone import Clone, file_of
from benchmarks.commits.truth import failing
from benchmarks.harness import Ledger
from benchmarks.real_bugs.bugs import LIST, lay
from benchmarks.real_bugs.fixes import small_fixes

FAILURES = "real-bugs-failures"
# Fewer where the suite is slow, or where few small fixes are recent enough for their suite to pass.
QUOTAS = {"sqlparse": 18, "humanize": 12, "marshmallow": 6, "flask": 3, "click": 9}
MOST_UNRELATED = 5
TRIES_FOR_EACH = 3


@dataclass(frozen=True)
class Failures:
    """The tests that fail on the parent's source."""

    mended: list[str]
    unrelated: list[str]  # They fail with the commit too.

    @property
    def make_a_bug(self) -> bool:
        return bool(self.mended) and len(self.unrelated) <= MOST_UNRELATED

    @property
    def targets(self) -> list[str]:
        """What `solve` is told: nothing, unless it has to leave some failures alone."""
        return self.mended if self.unrelated else []


def choose(clones: Path, repositories: Sequence[str]) -> None:
    """Replace these repositories' lines of the list."""
    ledger = Ledger(FAILURES)
    for repository in repositories:
        clone, quota = Clone(clones / repository), QUOTAS[repository]
        tried = islice(small_fixes(clone, REPOSITORIES[repository][0]), TRIES_FOR_EACH * quota)
        chosen = islice((each for each in tried if failures_of(clone, each, ledger).make_a_bug), quota)
        lines = [f"{repository} {commit}\n" for commit in chosen]
        lines += [line for line in LIST.read_text().splitlines(True) if line.split()[0] != repository]
        LIST.write_text("".join(sorted(lines, key=lambda line: list(QUOTAS).index(line.split()[0]))))


def failures_of(clone: Clone, commit: str, ledger: Ledger) -> Failures:
    """Established once."""
    name = name_of(clone.name, commit)
    if name not in ledger.rows:
        found = _establish(clone, commit)
        ledger.keep(name, asdict(found))
        print(f"{name}: mends {len(found.mended)}; {len(found.unrelated)} fail either way", flush=True)
    return Failures(ledger.rows[name]["mended"], ledger.rows[name]["unrelated"])


def _establish(clone: Clone, commit: str) -> Failures:
    """The whole suite on the parent's source, and then the files that failed there with the commit."""
    lay(clone, commit)
    before = clone.run()
    if not (files := sorted({file_of(test) for test in before.tests("failed")})):
        return Failures([], [])
    clone.check_out(commit)
    after = clone.run(files)
    return Failures(failing(after.tests("passed"), before), sorted(after.tests("failed")))
