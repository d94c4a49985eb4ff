"""The measures for one part of the list."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

from benchmarks.commits.clone import Clone
from benchmarks.harness import Row
from benchmarks.real_bugs.bugs import Bug
from benchmarks.real_bugs.scoring import FAILS, RIGHT, UNSCORED, WRONG, score


def report(part: str, clones: Path, bugs: Sequence[Bug], attempts: Mapping[str, Row]) -> None:
    tried = [(bug, attempts[bug.name]) for bug in bugs if bug.name in attempts]
    statuses = Counter(row["status"] for _, row in tried)
    print(f"{part}: {len(tried)} of {len(bugs)} bugs tried")
    if misses := [row["candidates"] for _, row in tried if not row["patch"]]:
        # The limit is on the clock, so this shows when other work has starved the search.
        print(f"  candidates for a miss: median {median(misses):.0f}, from {min(misses)} to {max(misses)}")
    counts: Counter[tuple[str, str]] = Counter()
    for bug, row in tried:
        if not row["patch"]:
            continue
        its = score(Clone(clones / bug.repository), bug, row["patch"])
        counts[row["status"], its.verdict] += 1
        cost = f"{row['seconds']:.0f} s, {row['candidates']} candidates"
        print(f"  {bug.name}: {row['status']}, {cost}, {its.verdict}. {its.why}".rstrip())

    def total(verdict: str) -> int:
        return sum(counts[status, verdict] for status in statuses)

    for status, count in statuses.most_common():
        verdicts = [each for each in (RIGHT, WRONG, UNSCORED, FAILS) if counts[status, each]]
        detail = ", ".join(f"{counts[status, each]} {each}" for each in verdicts)
        print(f"  {status}: {count} ({detail or 'no patch'})")
    print(f"  patches that pass the tests: {_share(counts.total() - total(FAILS), len(tried))}")
    print(f"  right: {_share(total(RIGHT), len(tried))}")
    print(f"  wrong among verified: {_share(counts['verified', WRONG], statuses['verified'])}")
    print(f"  verified among right: {_share(counts['verified', RIGHT], total(RIGHT))}")


def _share(some: int, whole: int) -> str:
    return f"{some} of {whole}" + (f" ({some / whole:.0%})" if whole else "")
