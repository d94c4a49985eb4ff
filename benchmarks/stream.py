"""Solve a stream of recurring bugs, with and without what is learned on the way.

After each goal a stand-in user has the right fix applied: Genesis's own if the hidden test passed it, and
otherwise theirs, through `verify` and `apply`. The node dreams after each round of ten.

A model wrote the bugs, and the schemas' matching was tuned on them. So this shows what works, not how often.
"""

import argparse
import difflib
import statistics
import tempfile
from pathlib import Path

from benchmarks.families import VENDOR, Bug, stream
from benchmarks.harness import PYTEST, Ledger, Row, compare_rows, kept_node, row_of, write_files
from genesis_cluster.client import Client

BUDGET = {"model": "none", "max_candidates": 1000, "max_seconds": 120}
ARMS = {
    "fresh": {"schemas": False, "priors": False},
    "learning": {"schemas": True, "priors": False},
    "priors": {"schemas": False, "priors": True},
}


def attempt(client: Client, bug: Bug) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        repo, hidden = Path(folder, "shop"), Path(folder, "hidden")
        tests = {"test_app.py": bug.tests(hidden=False), "vendor.py": VENDOR}
        write_files(repo, {"app.py": bug.source(fixed=False)} | tests)
        write_files(hidden, {"test_hidden.py": bug.tests(hidden=True)})
        where = {"repo": repo, "test": PYTEST, "hidden_tests": hidden, "protect": ["vendor.py"]}
        goal = client.wait(client.solve(**where).id)
        solved = 0 < goal.evidence.hidden.total == goal.evidence.hidden.passed
        if not solved:
            sides = (bug.source(fixed=fixed).splitlines(keepends=True) for fixed in (False, True))
            patch = "".join(difflib.unified_diff(*sides, "a/app.py", "b/app.py"))
            accepted = client.wait(client.verify(patch, **where).id)
        client.apply((goal if solved else accepted).id)
    return row_of(goal) | {"solved": solved, "family": bug.family, "number": bug.number}


def run(arm: str) -> dict[str, Row]:
    ledger, bugs = Ledger(f"stream-{arm}"), stream()
    if len(ledger.rows) < len(bugs):
        with kept_node(ledger, **BUDGET, **ARMS[arm]) as client:
            for bug in bugs:
                if bug.name not in ledger.rows:
                    ledger.add(bug.name, attempt(client, bug))
                if bug.family == bugs[-1].family:
                    client.learning.dream()
    return ledger.rows


def report(arms: dict[str, dict[str, Row]]) -> None:
    fresh, learning = arms["fresh"], arms["learning"]
    later = [name for name, row in fresh.items() if row["number"] > 1]
    for family in dict.fromkeys(row["family"] for row in fresh.values()):
        names = [name for name in later if fresh[name]["family"] == family]
        costs = (_summary([rows[name] for name in names]) for rows in (fresh, learning))
        print(f"{family}: {' -> '.join(costs)}")
    # A fresh instance may have nothing at all to try.
    ratio = statistics.median(learning[n]["candidates"] / max(1, fresh[n]["candidates"]) for n in later)
    print(f"later bugs take {ratio:.3f} of a fresh instance's candidates (median)")
    beyond = [name for name in later if not fresh[name]["solved"]]
    for label, names in (("later", beyond), ("second", [n for n in beyond if fresh[n]["number"] == 2])):
        solved = sum(learning[name]["solved"] for name in names)
        print(f"{label} bugs beyond blind search: {solved} of {len(names)} solved")
    print("schemas on:", compare_rows(fresh, learning, later))
    print("priors on:", compare_rows(fresh, arms["priors"], later))


def _summary(rows: list[Row]) -> str:
    candidates = statistics.median(row["candidates"] for row in rows)
    return f"{sum(row['solved'] for row in rows)} solved in {candidates:g}"


def plot(arms: dict[str, dict[str, Row]], picture: Path) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(6.4, 3.4), layout="constrained")
    for arm, colour in (("fresh", "tab:grey"), ("learning", "tab:blue")):
        rows = list(arms[arm].values())
        for solved, marker in ((True, "o"), (False, "x")):
            points = [(n, row["candidates"]) for n, row in enumerate(rows, 1) if row["solved"] == solved]
            label = f"{arm}, {'solved' if solved else 'unsolved'}"
            axes.scatter(*zip(*points, strict=True), s=18, color=colour, marker=marker, label=label)
        medians = [
            statistics.median(row["candidates"] for row in rows[n : n + 10]) for n in range(0, len(rows), 10)
        ]
        axes.stairs(medians, [n + 0.5 for n in range(0, len(rows) + 1, 10)], baseline=None, color=colour)
    axes.set(xlabel="goals so far (lines: median of each ten)", ylabel="candidates tried", yscale="log")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside upper center", ncols=4, fontsize="small")
    figure.savefig(picture, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=ARMS, help="run one arm, and report nothing")
    parser.add_argument("--plot", type=Path, metavar="PICTURE", help="needs matplotlib")
    options = parser.parse_args()
    arms = {arm: run(arm) for arm in ARMS if options.only in (None, arm)}
    if not options.only:
        report(arms)
    if options.plot:
        plot(arms, options.plot)


if __name__ == "__main__":
    main()
