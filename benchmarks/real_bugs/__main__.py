"""`solve` on real bugs: a commit's tests on its parent's source.

CLONES is a folder of scratch clones, each named as in bugs.txt and with a `.venv` that holds an editable
install and its test dependencies. Commits are checked out in them by force, so edits there are lost.
"""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.harness import Ledger
from benchmarks.real_bugs.bugs import PARTS, listed
from benchmarks.real_bugs.choosing import QUOTAS, choose
from benchmarks.real_bugs.diagnosing import diagnose
from benchmarks.real_bugs.report import report
from benchmarks.real_bugs.solving import installed_genesis, run, this_genesis

STEPS = {
    "choose": "write bugs.txt again, by the rule",
    "run": "have Genesis try the bugs that it has not yet tried",
    "score": "print the measures, and whether each patch is right",
    "diagnose": "say why each bug that has no patch was missed",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=STEPS, help="; ".join(f"{k}: {v}" for k, v in STEPS.items()))
    parser.add_argument("clones", type=Path, metavar="CLONES")
    parser.add_argument("--part", choices=(*PARTS, "all"), default="tune")
    parser.add_argument("--only", nargs="+", default=[""], help="beginnings of REPOSITORY/COMMIT or COMMIT")
    parser.add_argument("--redo", nargs="*", metavar="STATUS", help="try again: all rows, or these")
    parser.add_argument("--seconds", type=float, default=60, help="for each bug")
    parser.add_argument("--model", default="none")
    parser.add_argument(
        "--program", type=Path, help="the `genesis` command of another release, to try instead"
    )
    parser.add_argument("--name", default="real-bugs", help="of the results files, one for each part")
    options = parser.parse_args()
    only = tuple(options.only)
    if options.step == "choose":
        choose(options.clones, [repository for repository in QUOTAS if repository.startswith(only)])
        return
    selected = [
        bug
        for bug in listed()
        if options.part in ("all", bug.part)
        and (f"{bug.repository}/{bug.commit}".startswith(only) or bug.commit.startswith(only))
    ]
    if not selected:
        parser.error(f"no such bug is in the part '{options.part}'")
    genesis = partial(installed_genesis, options.program) if options.program else this_genesis
    solver = partial(genesis, options.model, options.seconds)
    for part in PARTS:
        if bugs := [bug for bug in selected if bug.part == part]:
            attempts = Ledger(f"{options.name}-{part}")
            if options.step == "run":
                run(options.clones, bugs, attempts, options.redo, solver)
            elif options.step == "diagnose":
                missed = [bug for bug in bugs if not attempts.rows.get(bug.name, {}).get("patch")]
                diagnose(options.clones, missed, Ledger(f"{options.name}-diagnoses"))
            else:
                report(part, options.clones, bugs, attempts.rows)


if __name__ == "__main__":
    main()
