"""How verdicts scale across a cluster, and what each goal costs its head.

It needs root and iproute2, and builds its machines from namespaces. The suites wait rather than compute, so
that this machine's cores are not the limit. A run that is interrupted goes on where it stopped.
"""

import argparse
import difflib
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

from benchmarks.harness import PYTEST, Ledger, Row, write_files
from genesis_cluster.client import Client
from genesis_cluster.v1.goal_pb2 import Goal, Status
from tests.deployment.fleet import Fleet
from tests.deployment.hosts import Network
from tests.instance import BUGGY, FIX, FIXED, TESTS

PARTS = ("throughput", "head", "split")
TESTS_IN_A_FILE = 20
MEAN_TEST_SECONDS = 0.5
# So many of the tests that wait also run the function that changes.
REACHING = 3
OWN_TEST = "from shapes import area\n\n\ndef test_oblong():\n    assert area(3, 5) == 15\n"
IN_FLIGHT = 2


@dataclass(frozen=True)
class Size:
    machines: int
    """Throughput on so many is set against that on one."""
    verdict_seconds: float
    verdicts_each: int
    goals: int
    idle_seconds: float
    split_workers: int
    long_seconds: float
    split_seconds: float


FULL = Size(4, 20, 4, 12, 30, 8, 120, 30)
SMALL = Size(2, 2, 1, 1, 2, 2, 12, 6)


def waiting_project(root: Path, seconds: float) -> Path:
    """Its tests pass, and take from a fifth to five times the mean. No two calls give the same snapshot."""
    random, count = Random(0), max(REACHING, round(seconds / MEAN_TEST_SECONDS))
    weights = [min(5.0, max(0.2, random.lognormvariate(-0.3, 0.8))) for _ in range(count)]
    files = {"shapes.py": BUGGY, "README": uuid.uuid4().hex}
    for number, weight in enumerate(weights):
        name = f"test_{number // TESTS_IN_A_FILE:03}.py"
        files.setdefault(name, "import time\n\nfrom shapes import area\n")
        files[name] += f"\n\ndef test_{number}():\n    time.sleep({seconds * weight / sum(weights):.3f})\n"
        if number % (count // REACHING) == 0:
            files[name] += "    assert area(2, 2) == 4\n"
    return write_files(root, files)


def fix(before: Mapping[str, str]) -> str:
    """It brings a test of its own, unless the project has that already."""
    after = {"shapes.py": FIXED, "test_area.py": OWN_TEST}
    lines = (
        difflib.unified_diff(
            before.get(path, "").splitlines(True),
            text.splitlines(True),
            f"a/{path}" if path in before else "/dev/null",
            f"b/{path}",
        )
        for path, text in after.items()
    )
    return "".join(line for each in lines for line in each)


def verify(client: Client, repo: Path) -> Goal:
    patch = fix({path.name: path.read_text() for path in repo.glob("*.py")})
    goal = client.wait(client.verify(patch, repo=repo, test=PYTEST).id)
    assert goal.status == Status.STATUS_VERIFIED, goal
    return goal


def verify_many(fleet: Fleet, count: int, seconds: float) -> float:
    """Each on a base of its own, so that none finds its baseline cached. Returns how long they took."""
    repos = [waiting_project(fleet.network.client / uuid.uuid4().hex[:8], seconds) for _ in range(count)]
    with fleet.client() as client, ThreadPoolExecutor(count) as threads:
        began = time.monotonic()
        list(threads.map(partial(verify, client), repos))
        return time.monotonic() - began


def start_evaluators(fleet: Fleet) -> None:
    """Starting eight at once would measure this machine's cores."""
    with fleet.client() as client:
        while len({a.host for a in client.status().actors if a.kind == "evaluator"}) <= len(fleet.workers):
            verify_many(fleet, len(fleet.workers), 0.1)


def throughput(fleet: Fleet, size: Size) -> Row:
    start_evaluators(fleet)
    count = size.verdicts_each * len(fleet.workers)
    return {"verdicts": count, "a_minute": 60 * count / verify_many(fleet, count, size.verdict_seconds)}


def head(fleet: Fleet, size: Size, environment: Path) -> Row:
    """Through that version's own command. The head's CPU is that of all its processes, Ray's included."""
    variables = {f"GENESIS_{name.upper()}": value for name, value in fleet.remote.items()}
    variables |= {"GENESIS_MODEL": "none", "HOME": str(fleet.network.client), "PATH": os.defpath}
    test = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {environment}/bin/python -m pytest"
    patch = write_files(fleet.network.client, {"fix.patch": FIX}) / "fix.patch"

    def goal(words: list[str], number: int) -> None:
        files = {"shapes.py": BUGGY, "test_shapes.py": TESTS, "README": uuid.uuid4().hex}
        repo = write_files(fleet.network.client / f"{words[0]}{number}", files)
        command = [f"{environment}/bin/genesis", *words, "--repo", str(repo), "--test", test, "--json"]
        ended = subprocess.run(command, env=variables, cwd=repo, capture_output=True, text=True)
        assert json.loads(ended.stdout).get("status") == "verified", ended.stdout + ended.stderr

    def spent(work: Callable[[], object]) -> tuple[float, float]:
        cpu, began = fleet.head.cpu_seconds(), time.monotonic()
        work()
        return fleet.head.cpu_seconds() - cpu, time.monotonic() - began

    row: Row = {}
    with ThreadPoolExecutor(IN_FLIGHT) as threads:

        def goals(words: list[str], count: int) -> None:
            list(threads.map(partial(goal, words), range(count)))

        # Actors start with the first goals.
        goals(["solve"], min(size.goals, IN_FLIGHT))
        cpu, seconds = spent(lambda: time.sleep(size.idle_seconds))
        row["idle_share"] = cpu / seconds
        for words in (["solve"], ["verify", "--patch", str(patch)]):
            cpu, seconds = spent(partial(goals, words, size.goals))
            row[words[0]] = cpu / size.goals
            row[f"{words[0]}_without_idle"] = (cpu - row["idle_share"] * seconds) / size.goals
    return row


def plain_run(fleet: Fleet, size: Size) -> Row:
    repo, began = waiting_project(fleet.network.client / "plain", size.long_seconds), time.monotonic()
    subprocess.run(f"{PYTEST} -q", shell=True, cwd=repo, check=True, capture_output=True)
    return {"seconds": time.monotonic() - began}


def split(fleet: Fleet, size: Size) -> Row:
    """Every verdict but `cached` runs both the base and the change."""
    start_evaluators(fleet)
    repo, row = fleet.network.client / "long", {}
    with fleet.client() as client:
        for case in ("first", "recorded", "cached", "last_test_fails"):
            if case != "cached":
                waiting_project(repo, size.long_seconds)
            if case == "last_test_fails":
                # The base's run has to confirm that in its usual order.
                write_files(repo, {"test_area.py": OWN_TEST})
            began = time.monotonic()
            goal = verify(client, repo)
            row[case] = {"seconds": time.monotonic() - began, "runs": goal.usage.sandbox_runs}
            print(case, row[case], flush=True)
    return row


def report(rows: Mapping[str, Row], size: Size) -> None:
    one, many = (rows.get(f"throughput on {count}") for count in (1, size.machines))
    if one and many:
        print(
            f"verdicts a minute: {one['a_minute']:.2f} on 1 machine, {many['a_minute']:.2f} on "
            f"{size.machines}: {many['a_minute'] / one['a_minute']:.2f}x"
        )
    if (plain := rows.get("plain run")) and "split" in rows:
        print(f"a plain run takes {plain['seconds']:.1f} s; a verdict with {size.split_workers} workers:")
        for case, each in ((case, each) for case, each in rows["split"].items() if case != "task"):
            share = each["seconds"] / plain["seconds"]
            print(f"  {case}: {each['seconds']:.1f} s, {share:.2f}x, in {each['runs']} sandbox runs")
    for task, row in ((task, row) for task, row in rows.items() if task.startswith("head")):
        costs = (
            f"{row[k]:.2f} a {k} ({row[f'{k}_without_idle']:.2f} without idling)" for k in ("solve", "verify")
        )
        print(f"{task}, CPU seconds: {', '.join(costs)}; idle, {row['idle_share']:.1%} of a core")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated")
    parser.add_argument("--other", type=Path, metavar="VENV", help="measure the head of the Genesis in it")
    parser.add_argument("--small", action="store_true", help="only shows that the benchmark works")
    parser.add_argument("--name", default="fleet", help="of the results' file")
    options = parser.parse_args()
    if options.other and not (options.other / "bin/genesis").exists():
        parser.error(f"{options.other} is not a virtualenv with Genesis in it")
    size, ledger = SMALL if options.small else FULL, Ledger(options.name + "-small" * options.small)
    environment = Path(os.path.abspath(options.other or sys.prefix))
    # Each with its part, and its number of workers. The cluster only grows.
    tasks: dict[str, tuple[str, int, Callable[[Fleet, Size], Row]]] = {
        "throughput on 1": ("throughput", 1, throughput),
        f"head of {options.other or 'this version'}": ("head", 2, partial(head, environment=environment)),
        f"throughput on {size.machines}": ("throughput", size.machines, throughput),
        "plain run": ("split", 0, plain_run),
        "split": ("split", size.split_workers, split),
    }
    wanted = ["head"] if options.other else options.only or PARTS
    due = {name: task for name, task in tasks.items() if task[0] in wanted and name not in ledger.rows}
    if due:
        with tempfile.TemporaryDirectory() as folder:
            network = Network(Path(folder), environment)
            try:
                fleet = Fleet(network, spare_seconds=3600, split_seconds=size.split_seconds)
                for name, (_, workers, measure) in due.items():
                    while len(fleet.workers) < workers:
                        fleet.add_worker()
                    ledger.keep(name, measure(fleet, size))
                    print(ledger.rows[name], flush=True)
            finally:
                network.close()
    report(ledger.rows, size)


if __name__ == "__main__":
    main()
