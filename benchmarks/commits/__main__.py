"""`verify` on merged commits of public repositories, as they are and spoiled.

CLONES is a folder of scratch clones, each named as in commits.txt and with a `.venv` that holds an editable
install and its test dependencies. Commits are checked out in them by force, so edits there are lost.
Two runs may go side by side if they are given different repositories.
"""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.commits.choosing import REPOSITORIES, TRUTHS, Commit, choose, listed, truth_of
from benchmarks.commits.clone import Clone
from benchmarks.commits.report import report, report_doubts
from benchmarks.commits.spoiling import KINDS, SPOILED, spoil
from benchmarks.commits.verdicts import AS_MERGED, VERDICTS, judge
from benchmarks.harness import Ledger
from genesis_cluster.client import Client

STEPS = {
    "choose": "write commits.txt again, by the rule",
    "prepare": "establish the truth and make the spoiled forms, without Genesis",
    "run": "prepare, and have Genesis judge",
    "doubts": "judge the commits as merged, and count those that only the evidence beyond the tests doubts",
    "report": "print the measures",
}
FORMS = (AS_MERGED, *KINDS)


def prepare(clones: Path, commits: Sequence[Commit]) -> None:
    truths, spoiled = Ledger(TRUTHS), Ledger(SPOILED)
    for commit in commits:
        clone = Clone(clones / commit.repository)
        truth = truth_of(clone, commit.id, truths)
        if truth is None:
            raise SystemExit(f"{commit.name}: the suite fails here. Check {clone.root / '.venv'}.")
        if truth.adds_failing_test and commit.name not in spoiled.rows:
            forms = spoil(clone, commit.id, truth)
            spoiled.keep(commit.name, {"forms": forms})
            print(f"{commit.name}: made {', '.join(forms)}", flush=True)


def run(clones: Path, commits: Sequence[Commit], forms: Sequence[str], redo: Sequence[str] | None) -> None:
    """A commit's forms are judged in a row, since they share a base whose run Genesis keeps."""
    spoiled, verdicts = Ledger(SPOILED).rows, Ledger(VERDICTS)

    def is_due(task: str) -> bool:
        if task not in verdicts.rows:
            return True
        return redo is not None and (not redo or verdicts.rows[task]["status"] in redo)

    with tempfile.TemporaryDirectory() as home, Client(Path(home)) as client:
        for commit in commits:
            made = {AS_MERGED: {"commit": commit.id}} | spoiled.get(commit.name, {}).get("forms", {})
            for form in forms:
                if form in made and is_due(task := f"{commit.name}/{form}"):
                    row = judge(client, Clone(clones / commit.repository), made[form]["commit"])
                    verdicts.keep(task, row)
                    print(f"{task}: {row['status']}, {row['seconds']} s", flush=True)


def selected(options: argparse.Namespace) -> list[Commit]:
    return [
        commit
        for commit in listed()
        if options.part in ("all", "held-out" if commit.held_out else "tune")
        and commit.repository in options.repository
        and commit.id.startswith(tuple(options.commit))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=STEPS, help="; ".join(f"{k}: {v}" for k, v in STEPS.items()))
    parser.add_argument("clones", type=Path, metavar="CLONES")
    parser.add_argument("--part", choices=("tune", "held-out", "all"), default="tune")
    parser.add_argument("--repository", nargs="+", choices=REPOSITORIES, default=REPOSITORIES)
    parser.add_argument("--commit", nargs="+", default=[""], help="ids, or their beginnings")
    parser.add_argument("--form", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--redo", nargs="*", metavar="STATUS", help="judge again: all rows, or these")
    options = parser.parse_args()
    if options.step == "choose":
        choose(options.clones)
        return
    if not (commits := selected(options)):
        parser.error(f"no such commit is in the part '{options.part}'")
    if options.step == "doubts":
        run(options.clones, commits, [AS_MERGED], options.redo)
        report_doubts(commits)
        return
    if options.step != "report":
        prepare(options.clones, commits)
    if options.step == "run":
        run(options.clones, commits, options.form, options.redo)
    report(commits)


if __name__ == "__main__":
    main()
