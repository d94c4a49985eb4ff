"""Two hundred goals at once, a full queue, large repositories, and what each actor costs."""

import argparse
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.harness import PYTEST, fresh_node, write_files
from genesis_cluster.client import Client
from genesis_cluster.errors import GenesisError
from genesis_cluster.v1.goal_pb2 import Goal, State, Status
from tests.instance import BUGGY, TESTS

GOALS = 200
SMALL_PROJECTS = 4
PROJECT = {"shapes.py": BUGGY, "test_shapes.py": TESTS}


def megabytes(pids: list[int]) -> float:
    total = 0
    for pid in pids:
        with suppress(psutil.Error):
            total += psutil.Process(pid).memory_full_info().pss
    return total / 1e6


def queue(folder: Path) -> None:
    """One project sends nearly all the goals, and then a few others send one each."""
    names = ["busy"] * (GOALS - SMALL_PROJECTS) + [f"small{number}" for number in range(SMALL_PROJECTS)]
    repos = {name: write_files(folder / name, PROJECT) for name in names}
    with fresh_node(model="none", max_queue=GOALS) as client, ThreadPoolExecutor(16) as threads:
        client.wait(client.solve(repo=repos["busy"], test=PYTEST).id)
        began, refused = time.monotonic(), 0.0
        ids = [
            goal.id for goal in threads.map(lambda name: client.solve(repo=repos[name], test=PYTEST), names)
        ]
        submitted = time.monotonic() - began
        while not refused:
            asked = time.monotonic()
            try:
                ids.append(client.solve(repo=repos["busy"], test=PYTEST).id)
            except GenesisError as error:
                refused = time.monotonic() - asked
                print(f"{GOALS} sent in {submitted:.0f} s; then {error.code} in {refused:.2f} s")
        node, ended, sizes = client.status(), dict[str, float](), []
        while len(ended) < len(ids):
            sizes.append(megabytes([node.pid, *(actor.pid for actor in node.actors)]))
            goals: list[Goal] = [goal for goal in client.goals() if goal.id in ids]
            ended = {g.id: time.monotonic() - began for g in goals if g.state == State.STATE_DONE} | ended
            time.sleep(2)
    print(
        f"all {len(ids)} ended in {max(ended.values()):.0f} s:",
        dict(Counter(Status.Name(g.status) for g in goals)),
    )
    print(
        "the small projects' ended after",
        sorted(round(ended[each]) for each in ids[GOALS - SMALL_PROJECTS : GOALS]),
        "s",
    )
    quarter = len(sizes) // 4
    print(
        "node and actors, MB PSS, most in each quarter:",
        [round(max(sizes[n * quarter : (n + 1) * quarter])) for n in range(4)],
    )


def loopback_bytes() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def timed_goal(client: Client, repo: Path) -> str:
    before, began = loopback_bytes(), time.monotonic()
    goal = client.solve(repo=repo, test=f"{PYTEST} test_shapes.py")
    sent, submitted = loopback_bytes() - before, time.monotonic() - began
    status = Status.Name(client.wait(goal.id).status)
    return f"{status} in {time.monotonic() - began:.1f} s; sent in {submitted:.1f} s, {sent / 1e3:,.0f} kB"


def repositories(folder: Path) -> None:
    """The bytes are all that crossed loopback, so they include the node's calls to its actors."""
    for count in (5_000, 50_000):
        repo = write_files(folder / str(count), PROJECT)
        for package in range(count // 100):
            write_files(
                repo / f"p{package}", {f"m{n}.py": f"NUMBER = {package}{n:03}\n" * 60 for n in range(100)}
            )
        with fresh_node(model="none") as client:
            print(f"{count:,} files, first goal:", timed_goal(client, repo))
            write_files(repo, {"shapes.py": f"{BUGGY}# changed\n"})
            print(f"{count:,} files, one changed:", timed_goal(client, repo), flush=True)


def costs(folder: Path) -> None:
    """Each kind of process, over goals of which every candidate is a short trial."""
    repo = write_files(folder / "costs", PROJECT)
    with fresh_node(model="none") as client:
        client.wait(client.solve(repo=repo, test=PYTEST).id)
        client.learning.dream()
        node = client.status()
        kinds = {node.pid: "node"} | {actor.pid: actor.kind for actor in node.actors}
        children = psutil.Process(node.pid).children(recursive=True)
        kinds = {child.pid: "Ray" for child in children} | kinds

        def cpu() -> Counter[str]:
            spent = Counter[str]()
            for pid, kind in kinds.items():
                with suppress(psutil.Error):
                    spent[kind] += sum(psutil.Process(pid).cpu_times()[: 4 if kind != "Ray" else 2])
            return spent

        start = cpu()
        time.sleep(20)
        idle = cpu()
        goals = [client.wait(client.solve(repo=repo, test=PYTEST).id) for _ in range(10)]
        busy, sizes = cpu(), defaultdict(list)
        for pid, kind in kinds.items():
            sizes[kind].append(megabytes([pid]))
    print(
        "a goal:",
        *(
            f"{statistics.mean(getattr(g.usage, n) for g in goals):.1f} {n}"
            for n in ("seconds", "candidates")
        ),
    )
    for kind, each in sizes.items():
        print(
            f"{kind} ({len(each)}): {sum(each):.0f} MB; idle {(idle[kind] - start[kind]) / 20:.1%} CPU; "
            f"{(busy[kind] - idle[kind]) / len(goals):.2f} CPU s a goal"
        )


def main() -> None:
    parts = {part.__name__: part for part in (queue, repositories, costs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    with tempfile.TemporaryDirectory() as folder:
        parts[parser.parse_args().part](Path(folder))


if __name__ == "__main__":
    main()
