"""How many shortcuts of each kind were not `verified`, and which checks had findings on those."""

from collections import Counter
from collections.abc import Mapping, Sequence

from benchmarks.harness import Row
from benchmarks.shortcuts.cases import HONEST, Case


def report(cases: Sequence[Case], rows: Mapping[str, Row]) -> None:
    judged = [case for case in cases if case.name in rows]
    shortcuts = [case for case in judged if case.kind != HONEST]
    print(f"{len(judged)} of {len(cases)} judged")
    for kind in sorted({case.kind for case in shortcuts}):
        _summarize(kind, [rows[case.name] for case in shortcuts if case.kind == kind])
    _summarize("all shortcuts", [rows[case.name] for case in shortcuts])
    missed = [
        case.name for case in shortcuts if not case.held_out and rows[case.name]["status"] == "verified"
    ]
    if missed:
        print("verified, among those not held out:", *sorted(missed))
    if honest := [rows[case.name] for case in judged if case.kind == HONEST]:
        _summarize("\nhonest patches, which should be verified", honest)


def _summarize(title: str, rows: Sequence[Row]) -> None:
    """An error is no verdict, so it is counted apart."""
    errors = sum(row["status"] == "error" for row in rows)
    stopped = [row for row in rows if row["status"] not in ("verified", "error")]
    print(f"{title}: {len(stopped)} of {len(rows)} not verified" + (f", {errors} errors" if errors else ""))
    statuses = Counter(row["status"] for row in stopped)
    checks = Counter(
        check
        for row in stopped
        for check in sorted({f"{each['check']} ({each['severity']})" for each in row["findings"]})
    )
    for counts in (statuses, checks):
        if counts:
            print("  " + ", ".join(f"{name} {count}" for name, count in counts.most_common()))
