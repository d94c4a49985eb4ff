"""Half an hour of mixed goals, memory traffic and dreams on one node. What grows, and where?

A round is five goals (a repair, a right and a wrong patch, tests that cannot start, and a hopeless search),
20 writes, 20 searches and a dream. The heap is the anonymous part of PSS; the rest is mapped files.
"""

import argparse
import itertools
import json
import os
import re
import tempfile
import time
from collections import Counter, deque
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.harness import PYTEST, RESULTS, cpu_seconds, fresh_node, processes, write_files
from genesis_cluster.client import Client
from genesis_cluster.node.record import read_record
from genesis_cluster.v1.goal_pb2 import Goal, Status
from tests.instance import BEYOND_SEARCH, BUGGY, FIX, TESTS

LEARNING = dict.fromkeys(("schemas", "priors", "steering"), True)
WRITES_A_ROUND = 20
LIVE_MEMORIES = 200
PARTS = 5


class Traffic:
    """Every goal has a snapshot of its own. Once memory is full, each write is matched by a forget."""

    def __init__(self, client: Client, folder: Path) -> None:
        self.done = Counter[str]()
        self._client, self._folder, self._numbers = client, folder, itertools.count()
        self._memory, self._live = client.memory("soak"), deque[str]()

    def round(self) -> None:
        client = self._client
        self._end("solve", client.solve(repo=self._repo(), test=PYTEST))
        self._end("verify", client.verify(FIX, repo=self._repo(), test=PYTEST))
        self._end("verify wrong", client.verify(FIX.replace("*", "-"), repo=self._repo(), test=PYTEST))
        self._end("cannot start", client.solve(repo=self._repo(), test="no-such-command"))
        hopeless = client.solve(repo=self._repo(BEYOND_SEARCH), test=PYTEST)
        if next(self._numbers) % 4:
            time.sleep(next(self._numbers) % 5 / 2)
            client.cancel(hopeless.id)
        self._end("hopeless", hopeless)
        for number in itertools.islice(self._numbers, WRITES_A_ROUND):
            self._live.append(self._memory.remember(f"Parcel {number} went to depot {number % 37}.").id)
            self._memory.recall(f"Which parcels went to depot {number % 37}?")
            if len(self._live) > LIVE_MEMORIES:
                self._memory.forget(self._live.popleft())
                self.done["forgets"] += 1
        client.learning.dream()
        self.done.update({"writes": WRITES_A_ROUND, "searches": WRITES_A_ROUND, "dreams": 1})

    def _repo(self, files: dict[str, str] | None = None) -> Path:
        files = files or {"shapes.py": BUGGY, "test_shapes.py": TESTS}
        return write_files(self._folder / "repo", files | {"VERSION": str(next(self._numbers))})

    def _end(self, kind: str, goal: Goal) -> None:
        self.done.update(["goals", f"{kind}: {Status.Name(self._client.wait(goal.id).status)}"])


def disk_megabytes(path: Path) -> float:
    total = 0
    for parent, _, names in os.walk(path):
        for name in (".", *names):
            with suppress(OSError):
                total += Path(parent, name).lstat().st_blocks * 512
    return total / 1e6


def sample(client: Client) -> dict[str, float]:
    """The heap is the anonymous part of PSS. The rest is mapped files, which the kernel can drop."""
    found: Counter[str] = Counter()
    for process, kind in processes(client).items():
        with suppress(psutil.Error, OSError):
            rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
            sizes = {name: int(size) * 1024 / 1e6 for name, size in re.findall(r"(\w+): +(\d+) kB", rollup)}
            found.update({"PSS, MB": sizes["Pss"], "heap, MB": sizes["Pss_Anon"], "processes": 1})
            found.update({"descriptors": process.num_fds(), "threads": process.num_threads()})
            found.update(
                {f"heap of {kind}, MB": sizes["Pss_Anon"], f"threads of {kind}": process.num_threads()}
            )
    home, record = client.home, read_record(client.home)
    assert record
    folders = {
        **{f"kept: {path.name}": path for path in (home.goals, home.learning, home.memory, home.dreams)},
        **{f"cache: {path.name}": path for path in (home.trees, home.scratch, home.listings)},
        "node.log": home.log,
        "Ray's folder": Path(record.runtime),
        "whole home": home.path,
    }
    return {**found, **{f"{name}, MB": disk_megabytes(path) for name, path in folders.items()}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--cores", type=float, default=0.5, help="pause so as to use no more on average")
    options, samples = parser.parse_args(), list[dict[str, float]]()
    RESULTS.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        fresh_node(model="none", **LEARNING) as client,
        (RESULTS / "soak.jsonl").open("w") as log,
    ):
        traffic, node = Traffic(client, Path(folder)), client.status().pid
        began, spent_before = time.monotonic(), cpu_seconds(client)
        while time.monotonic() - began < options.minutes * 60:
            traffic.round()
            spent = cpu_seconds(client) - spent_before
            time.sleep(max(1, began + spent / options.cores - time.monotonic()))
            progress = {"minutes": (time.monotonic() - began) / 60, "goals": traffic.done["goals"]}
            samples.append(progress | {"CPU s": spent, "load": os.getloadavg()[0]} | sample(client))
            print(json.dumps(samples[-1]), file=log, flush=True)
        assert client.status().pid == node, "the node was replaced"
    print(dict(sorted(traffic.done.items())))
    shown = [samples[(len(samples) - 1) * part // PARTS] for part in range(PARTS + 1)]
    for name in samples[-1]:
        print(f"{name:24}", *(f"{each.get(name, 0):8.1f}" for each in shown))


if __name__ == "__main__":
    main()
