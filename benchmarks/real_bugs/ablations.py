"""What each faculty is worth on the real bugs, taken in commit order, with no model.

Each repository has an instance of its own, which learns from the commits before each bug and from its goals
on the earlier ones. A bug's first goal has every faculty as in `USUAL`, and records the policy that it would
have had with each one switched. It is run again only for a switch that changes the policy.

Run `python -m benchmarks.real_bugs run` first. A bug that had no patch there is given just enough candidates
for the schemas, so a patch that only another order of edit search would reach in time is not seen.
"""

import argparse
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from pathlib import Path

from benchmarks.commits.clone import Clone
from benchmarks.harness import Ledger, Row
from benchmarks.real_bugs.bugs import PARTS, Bug, listed
from benchmarks.real_bugs.choosing import Failures
from benchmarks.real_bugs.learner import USUAL, Learner
from benchmarks.real_bugs.solving import Solver, run
from genesis_cluster.core.proposers.schemas.offers import MOST_CANDIDATES
from genesis_cluster.errors import GenesisError
from genesis_cluster.faculties.learning.intervals import paired


def in_commit_order(clone: Clone, bugs: Sequence[Bug]) -> list[Bug]:
    """No fix comes before one of its ancestors, so none is in the past of an earlier bug."""
    by_id = {clone.git("rev-parse", bug.commit).strip(): bug for bug in bugs}
    commits = clone.git("rev-list", "--date-order", "--reverse", *by_id).split()
    return [by_id[commit] for commit in commits if commit in by_id]


def ablate(learner: Learner, first: int, full: int, clone: Clone, failures: Failures) -> Row:
    """`first` and `full` are numbers of candidates: for the usual goal, and for those that follow it."""
    schemas = learner.learn_from_git(clone.root)
    try:
        usual, changed = learner.begin(clone.root, failures.targets, first)
    except GenesisError as error:
        return {"status": "error", "error": str(error)}
    again = changed if usual["solved"] or first == full else []
    switched = {name: learner.repeat(name, full) for name in again}
    return usual | {"schemas": schemas, "changed": changed, "switched": switched}


def ablating(learner: Learner, first: int, full: int) -> AbstractContextManager[Solver]:
    return nullcontext(partial(ablate, learner, first, full))


def report(part: str, rows: Mapping[str, Row]) -> None:
    ran = {name: row for name, row in rows.items() if row["status"] != "error"}
    print(f"{part}: {len(ran)} bugs, and {len(rows) - len(ran)} that ended in an error")
    for faculty in USUAL:
        changed = {name: row for name, row in ran.items() if faculty in row["changed"]}
        if not changed:
            print(f"  {faculty}: changed no decision")
            continue
        pairs = {name: _off_and_on(row, faculty) for name, row in ran.items()}
        repeated = sum(faculty in row["switched"] for row in changed.values())
        print(f"  {faculty}: changed {len(changed)} goals, of which {repeated} were repeated; off -> on")
        _compare("solved", list(pairs.values()))
        _compare("first_pass", [pair for pair in pairs.values() if all(side["solved"] for side in pair)])
        for name, (off, on) in pairs.items():
            if off["patch"] != on["patch"]:
                print(f"    {name}: another patch; {off['status']} -> {on['status']}")


def _off_and_on(row: Row, faculty: str) -> tuple[Row, Row]:
    """A goal that was not repeated counts the same on both sides."""
    switched = row["switched"].get(faculty, row)
    return (switched, row) if USUAL[faculty] else (row, switched)


def _compare(measure: str, pairs: Sequence[Sequence[Row]]) -> None:
    off, on = ([float(pair[side][measure]) for pair in pairs] for side in (0, 1))
    label = "solved" if measure == "solved" else "candidates up to the first that passed, where both solved"
    line = f"    {label}: {sum(off):g} -> {sum(on):g} in {len(pairs)}"
    if len(pairs) > 1:
        change = paired([b - a for a, b in zip(off, on, strict=True)], share=measure == "solved")
        line += f"; each {change.mean:+.3g} [{change.low:+.3g}, {change.high:+.3g}]"
    print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, metavar="CLONES")
    parser.add_argument("--part", choices=("tune", "all"), default="tune")
    parser.add_argument("--only", nargs="+", default=[""], help="beginnings of REPOSITORY/COMMIT")
    parser.add_argument("--candidates", type=int, default=1500, help="for each goal")
    parser.add_argument("--name", default="real-bugs", help="of the results of the run that came first")
    options = parser.parse_args()
    allowed = [bug for bug in listed() if options.part in ("all", bug.part)]
    bugs = [bug for bug in allowed if f"{bug.repository}/{bug.commit}".startswith(tuple(options.only))]
    if not bugs:
        parser.error(f"no such bug is in the part '{options.part}'")
    unseen = [bug.commit for bug in listed() if bug not in allowed]
    earlier = {name: row for part in PARTS for name, row in Ledger(f"{options.name}-{part}").rows.items()}
    ledger = Ledger(f"{options.name}-ablations-{options.part}")
    for repository in dict.fromkeys(bug.repository for bug in bugs):
        own = [bug for bug in bugs if bug.repository == repository]
        with closing(Learner(ledger.path.with_suffix(".home") / repository, unseen)) as learner:
            for bug in in_commit_order(Clone(options.clones / repository), own):
                is_hopeless = bug.name in earlier and not earlier[bug.name]["patch"]
                first = MOST_CANDIDATES if is_hopeless else options.candidates
                solver = partial(ablating, learner, first, options.candidates)
                run(options.clones, [bug], ledger, None, solver)
                # Only now, so that a run that resumes never meets a bug that it has learned from.
                if goal := ledger.rows[bug.name].get("goal"):
                    learner.learn_from_goal(goal)
    for part in PARTS:
        if names := [bug.name for bug in bugs if bug.part == part]:
            report(part, {name: ledger.rows[name] for name in names})


if __name__ == "__main__":
    main()
