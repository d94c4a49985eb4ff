"""Repair bugs in real packages. Only `download` needs the network. `run` resumes, and prints the table.

Seven packages are installed from their source archives. A seeded fault is a mutation, drawn uniformly and
kept if the suite fails; such faults are close to what edit search undoes. A real one is a release with the
next one's regression test. A bug is solved if the package's own suite passes with the patch, outside
Genesis.
"""

import argparse
import ast
import statistics

from benchmarks.harness import Ledger, Row, fresh_node, row_of
from benchmarks.packages_bugs import Bug, bugs_in, releases
from genesis_cluster.client import Client
from genesis_cluster.core.workspace.git import git_apply


def attempt(client: Client, bug: Bug) -> Row:
    release = bug.release
    with release.changed(bug.changes):
        goal = client.wait(client.solve(repo=release.repo, test=release.command(bug.arguments)).id)
        applied = bool(goal.patch) and git_apply(release.repo, goal.patch.encode()).returncode == 0
        solved = applied and release.run_suite(bug.arguments).returncode == 0
        restored = solved and bug.kind != "real" and reads_as_released(bug)
    return row_of(goal) | {"kind": bug.kind, "solved": solved, "restored": restored}


def reads_as_released(bug: Bug) -> bool:
    """Layout and comments aside."""
    return all(
        now == released or ast.dump(ast.parse(now)) == ast.dump(ast.parse(released))
        for path, released in bug.release.files.items()
        if path.endswith(".py")
        for now in [(bug.release.repo / path).read_bytes()]
    )


def report(label: str, rows: list[Row]) -> None:
    solved = [row for row in rows if row["solved"]]
    median = statistics.median(row["seconds"] for row in solved) if solved else 0
    print(f"{label}: {len(solved)} of {len(rows)} solved; median {median:.1f} s to solve")
    for status in ("verified", "needs_review"):
        given = [row for row in rows if row["status"] == status]
        line = f"  {status}: {len(given)}, of which {sum(row['solved'] for row in given)} pass the suite"
        if label == "seeded":
            line += f" and {sum(row['restored'] for row in given)} restore the original code"
        print(line)


def download(options: argparse.Namespace) -> None:
    for release in releases():
        if release.repo.name.startswith(options.only):
            release.install()
            for bug in bugs_in(release, options.seed):
                print(f"{bug.name}: {bug.kind}", flush=True)


def run(options: argparse.Namespace) -> None:
    chosen = [release for release in releases() if release.repo.name.startswith(options.only)]
    if missing := [release.repo.name for release in chosen if not (release.repo / ".venv").exists()]:
        raise SystemExit(f"not downloaded: {', '.join(missing)}\nRun the download step first.")
    name = f"packages-{options.model.replace('/', '-')}-{options.seconds:g}s-seed{options.seed}"
    ledger = Ledger(options.name or name)
    bugs = [bug for release in chosen for bug in bugs_in(release, options.seed)]
    with fresh_node(model=options.model, max_seconds=options.seconds) as client:
        for bug in bugs:
            if bug.name not in ledger.rows:
                ledger.add(bug.name, attempt(client, bug))
    report("seeded", [ledger.rows[bug.name] for bug in bugs if bug.kind != "real"])
    report("real", [ledger.rows[bug.name] for bug in bugs if bug.kind == "real"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["download", "run"])
    parser.add_argument("--only", default="", metavar="NAME", help='such as "toolz" or "sqlparse-0.5.1"')
    parser.add_argument("--seed", type=int, default=2, help="draws the faults; 0 and 1 were tuned on")
    parser.add_argument("--model", default="none")
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--name", help="of the results file; by default made from the options")
    options = parser.parse_args()
    (download if options.step == "download" else run)(options)


if __name__ == "__main__":
    main()
