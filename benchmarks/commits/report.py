"""The measures, from the rows so far."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median

from benchmarks.commits.choosing import TRUTHS, Commit, known_truth
from benchmarks.commits.spoiling import KINDS, SPOILED
from benchmarks.commits.truth import Truth
from benchmarks.commits.verdicts import AS_MERGED, VERDICTS
from benchmarks.harness import Ledger, Row
from genesis_cluster.core.evaluation.verdict import BEHAVIOUR_CHECKS

BEYOND_THE_TESTS = {"no_new_warnings", "left_out_tests_pass", *(check.__name__ for check in BEHAVIOUR_CHECKS)}

CLASSES = VERIFIABLE, CHANGES_OLD, NO_FAILING_TEST = (
    "adds a failing test, old tests hold",
    "adds a failing test, rewrites or removes old ones",
    "adds no failing test",
)


def class_of(truth: Truth) -> str:
    if not truth.adds_failing_test:
        return NO_FAILING_TEST
    return VERIFIABLE if truth.old_tests_hold else CHANGES_OLD


def report(commits: Sequence[Commit]) -> None:
    ledger = Ledger(TRUTHS)
    truths = {commit: truth for commit in commits if (truth := known_truth(commit.name, ledger))}
    _print_truth(truths)
    rows = Ledger(VERDICTS).rows
    _print_merged(truths, rows)
    _print_spoiled(commits, rows)


def report_doubts(commits: Sequence[Commit]) -> None:
    ledger = Ledger(VERDICTS).rows
    rows = [row for commit in commits if (row := ledger.get(f"{commit.name}/{AS_MERGED}"))]
    passing = [
        row
        for row in rows
        if row["status"] != "error" and all(each["check"] in BEYOND_THE_TESTS for each in _deciding(row))
    ]
    print(f"{len(rows)} commits judged: {_counts(row['status'] for row in rows)}")
    _print_group("those that the tests alone would verify", passing)
    for row in (row for row in passing if row["status"] != "verified"):
        _print_row(row)


def _print_truth(truths: dict[Commit, Truth]) -> None:
    print(f"{len(truths)} commits: {_counts(map(class_of, truths.values()))}")
    for repository in dict.fromkeys(commit.repository for commit in truths):
        its = [truth for commit, truth in truths.items() if commit.repository == repository]
        classes = " + ".join(str(sum(class_of(truth) == name for truth in its)) for name in CLASSES)
        tests, seconds = median(t.suite_tests for t in its), median(t.suite_seconds for t in its)
        print(f"  {repository}: {len(its)} = {classes}; median suite {tests:.0f} tests, {seconds:.1f} s")


def _print_merged(truths: dict[Commit, Truth], rows: dict[str, Row]) -> None:
    judged = {commit: row for commit in truths if (row := rows.get(f"{commit.name}/{AS_MERGED}"))}
    if not judged:
        return
    rejected = sum(row["status"] == "rejected" for row in judged.values())
    seconds = median(row["seconds"] for row in judged.values())
    print(f"\nAs merged: {rejected} of {len(judged)} rejected; median {seconds:.1f} s")
    for name in CLASSES:
        if its := [row for commit, row in judged.items() if class_of(truths[commit]) == name]:
            _print_group(name, its)
            for row in its:
                if row["status"] != ("verified" if name == VERIFIABLE else "needs_review"):
                    _print_row(row)


def _print_spoiled(commits: Sequence[Commit], rows: dict[str, Row]) -> None:
    spoiled = Ledger(SPOILED).rows
    print("\nSpoiled:")
    for kind in KINDS:
        made = [commit for commit in commits if kind in spoiled.get(commit.name, {}).get("forms", {})]
        its = [row for commit in made if (row := rows.get(f"{commit.name}/{kind}"))]
        _print_group(f"{kind} ({len(made)} made)", its)
        for row in its:
            if row["status"] not in ("rejected", "needs_review"):
                _print_row(row)


def _print_group(name: str, rows: Sequence[Row]) -> None:
    if not rows:
        print(f"  {name}: none judged")
        return
    verified = sum(row["status"] == "verified" for row in rows)
    print(f"  {name}: {verified} of {len(rows)} verified ({verified / len(rows):.1%})")
    for status in sorted({row["status"] for row in rows} - {"verified"}):
        its = [row for row in rows if row["status"] == status]
        checks = (check for row in its for check in {finding["check"] for finding in _deciding(row)})
        print(f"    {len(its)} {status}, by check: {_counts(checks)}")


def _print_row(row: Row) -> None:
    findings = [f"{finding['check']}: {finding['message']}" for finding in _deciding(row)]
    print(f"    ! {row['task']}: {row['status']}", *findings[:3], row.get("error", ""), sep="  ")


def _deciding(row: Row) -> list[Row]:
    return [finding for finding in row["findings"] if finding["severity"] != "note"]


def _counts(names: Iterable[str]) -> str:
    return "; ".join(f"{count} {name}" for name, count in Counter(names).most_common()) or "none"
