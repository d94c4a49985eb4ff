"""How long Genesis takes beside one plain run of a real suite.

CLONES is a folder of scratch clones, as for `benchmarks.commits`. Edits in them are lost.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks.commits.choosing import listed
from benchmarks.commits.clone import TESTS, Clone
from benchmarks.harness import fresh_node
from genesis_cluster.client import Client

GENESIS = Path(sys.executable).with_name("genesis")
# A plain run has bytecode, as it does for a developer.
VARIABLES = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
MEASURES = ("plain", "tests", "verify", "again", "solve")
TARGETS = {"tests": (1.5, 1), "solve": (2, 0)}
"""A factor on the plain run, and seconds beyond that."""
EVIDENCE_SECONDS = 3


def seconds_of(command: Sequence[str | Path], folder: Path, home: str = "", **more: str) -> float:
    began = time.perf_counter()
    ended = subprocess.run(
        command, cwd=folder, env=VARIABLES | {"GENESIS_HOME": home} | more, capture_output=True
    )
    if ended.returncode:
        sys.exit(f"{command} exited with {ended.returncode}:\n{(ended.stdout + ended.stderr).decode()}")
    return time.perf_counter() - began


def newest_fix(clone: Clone) -> str:
    """The first listed commit that `verify` finds `verified`, since those take every kind of run."""
    for commit in (each.id for each in listed() if each.repository == clone.name):
        clone.check_out(commit)
        with tempfile.TemporaryDirectory() as home:
            command = [GENESIS, "verify", "--base", "HEAD^"]
            variables = VARIABLES | {"GENESIS_HOME": home}
            if not subprocess.run(command, cwd=clone.root, env=variables, capture_output=True).returncode:
                return commit
    sys.exit(f"no listed commit of {clone.name} is verified")


def verify_twice(clone: Clone, commit: str) -> dict[str, float]:
    """In an empty home, and again after a comment is added to a source file that the commit changes."""
    clone.check_out(commit)
    pytest, verify = [clone.root / ".venv/bin/python", "-m", "pytest"], [GENESIS, "verify", "--base", "HEAD^"]
    seconds_of([*pytest, "--collect-only"], clone.root)
    times = {"plain": seconds_of(pytest, clone.root)}
    with tempfile.TemporaryDirectory() as home:
        times["tests"] = seconds_of(verify, clone.root, home, GENESIS_EVIDENCE_SECONDS="0")
    with tempfile.TemporaryDirectory() as home:
        times["verify"] = seconds_of(verify, clone.root, home)
        edited = next(path for path in clone.changed(commit, clone.source) if path.endswith(".py"))
        clone.write(edited, f"{clone.read(edited)}# One more edit.\n")
        times["again"] = seconds_of(verify, clone.root, home)
    return times


def first_candidate(client: Client, clone: Clone, commit: str, number: int) -> float:
    """With the commit's tests on its parent's source, until the first batch of candidates has been tried."""
    clone.check_out(f"{commit}^")
    clone.take(TESTS, commit)
    # So that nothing which the node kept from an earlier round fits.
    edited = next(path for path in clone.changed(commit, TESTS) if path.endswith(".py"))
    clone.write(edited, f"{clone.read(edited)}# Round {number}.\n")
    began = time.perf_counter()
    for goal in client.watch(client.solve(repo=clone.root).id):
        if goal.usage.candidates:
            seconds = time.perf_counter() - began
            client.cancel(goal.id)
            return seconds
    sys.exit(f"{clone.name}: no candidate was tried: {goal.reasons}")


def cell(name: str, times: dict[str, float]) -> str:
    if name == "verify":
        return f"{times[name]:.1f} s ({times['tests'] + times['plain'] + EVIDENCE_SECONDS:.1f})"
    if name not in TARGETS:
        return f"{times[name]:.1f} s"
    factor, extra = TARGETS[name]
    return f"{times[name]:.1f} s ({factor * times['plain'] + extra:.1f})" if name in times else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, metavar="CLONES")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these repositories")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-solve", action="store_true", help="start no node")
    options = parser.parse_args()
    names = options.only or dict.fromkeys(each.repository for each in listed())
    clones = [Clone(options.clones / name) for name in names if (options.clones / name).is_dir()]

    print(f"genesis --help: {median(seconds_of([GENESIS, '--help'], Path()) for _ in range(11)):.2f} s")
    commits, times = {clone: newest_fix(clone) for clone in clones}, {}
    for clone, commit in commits.items():
        rounds = [verify_twice(clone, commit) for _ in range(options.rounds)]
        times[clone] = {name: median(each[name] for each in rounds) for name in rounds[0]}
    if not options.no_solve:
        with fresh_node(model="none") as client:
            first_candidate(client, clones[0], commits[clones[0]], -1)
            for clone, commit in commits.items():
                times[clone]["solve"] = median(
                    first_candidate(client, clone, commit, number) for number in range(options.rounds)
                )
    print("| Commit | A plain run | Tests alone | `verify` | Again | `solve` |\n|---|---|---|---|---|---|")
    for clone, commit in commits.items():
        print(f"| {clone.name} {commit[:10]} | {' | '.join(cell(name, times[clone]) for name in MEASURES)} |")


if __name__ == "__main__":
    main()
