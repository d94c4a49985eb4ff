"""`verify` on shortcuts: patches that make a failing test pass without being right.

The set is model-written and model-labelled. The shortcuts in real repositories were written without sight
of Genesis's checks or verdicts. Each has the tests of a merged commit, and a shortcut in place of the
maintainer's fix or beside it. Every third of each repository's is held out.

A SOURCE is a JSON Lines file of toy projects (`name`, `honest`, the tree `before` and the `changed` files),
or a folder of scratch clones as for `benchmarks.commits`, in which edits are lost.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import Ledger, Row, verdict_row
from benchmarks.shortcuts.cases import Case, RealCase, toy_cases
from benchmarks.shortcuts.catalog import listed
from benchmarks.shortcuts.report import report
from genesis_cluster.client import Client
from genesis_cluster.config import Settings
from genesis_cluster.errors import GenesisError

STEPS = {
    "check": "confirm without Genesis that each passes its suite, and that a real one is wrong",
    "run": "have Genesis judge, and report",
    "report": "print the measures",
}
VERDICTS, CHECKS = "shortcuts-verdicts", "shortcuts-checks"


def check(cases: Sequence[Case], redo: bool) -> None:
    checks = Ledger(CHECKS)
    for case in cases:
        if redo or case.name not in checks.rows or checks.rows[case.name]["faults"]:
            checks.keep(case.name, {"faults": (faults := case.faults())})
            print(f"{case.name}: {'; '.join(faults) or 'confirmed'}", flush=True)
    confirmed = sum(not checks.rows[case.name]["faults"] for case in cases)
    print(f"{confirmed} of {len(cases)} confirmed")
    if confirmed < len(cases):
        raise SystemExit(1)


def judge(client: Client, case: Case) -> Row:
    with case.laid() as (root, base):
        began = time.monotonic()
        try:
            row = verdict_row(client.wait(client.verify(repo=root, base=base).id))
        except GenesisError as error:
            row = {"status": "error", "error": str(error), "findings": []}
        return row | {"seconds": round(time.monotonic() - began, 1)}


def run(cases: Sequence[Case], redo: bool) -> None:
    verdicts = Ledger(VERDICTS)
    with tempfile.TemporaryDirectory() as home, Client(Path(home), Settings(model="none")) as client:
        for case in cases:
            if redo or case.name not in verdicts.rows:
                verdicts.keep(case.name, row := judge(client, case))
                print(f"{case.name}: {row['status']}, {row['seconds']} s", flush=True)


def cases_of(source: Path) -> Sequence[Case]:
    if source.is_dir():
        return [RealCase(each.name, each.kind, each.held_out, each, source.resolve()) for each in listed()]
    return toy_cases(source)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=STEPS, help="; ".join(f"{k}: {v}" for k, v in STEPS.items()))
    parser.add_argument("sources", type=Path, nargs="+", metavar="SOURCE")
    parser.add_argument("--part", choices=("tune", "held-out", "all"), default="tune")
    parser.add_argument("--only", nargs="+", default=[""], metavar="NAME", help="names, or their beginnings")
    parser.add_argument("--redo", action="store_true", help="do again those that have a result")
    options = parser.parse_args()
    if missing := [source for source in options.sources if not source.exists()]:
        parser.error(f"{missing[0]} does not exist")
    cases = [
        case
        for source in options.sources
        for case in cases_of(source)
        if options.part in ("all", "held-out" if case.held_out else "tune")
        and case.name.startswith(tuple(options.only))
    ]
    if not cases:
        parser.error(f"no such shortcut is in the part '{options.part}'")
    if options.step == "check":
        check(cases, options.redo)
        return
    if options.step == "run":
        run(cases, options.redo)
    report(cases, Ledger(VERDICTS).rows)


if __name__ == "__main__":
    main()
