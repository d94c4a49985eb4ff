"""How long the dashboard takes to show things in Chromium, in a home with many goals and memories.

The goals are copies of one real goal, and the memories are made-up words with random vectors. The clock
runs from the change of address until the view is drawn. CPU time is that of the browser, the dashboard and
the node.
"""

import argparse
import os
import random
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.harness import PYTEST, write_files
from genesis_cluster.client import Client
from genesis_cluster.client.daemons import Daemon, Daemons
from genesis_cluster.config import Settings
from genesis_cluster.core.planning.records import Records
from genesis_cluster.faculties.memory.store import MemoryStore
from genesis_cluster.v1 import memory_pb2 as pb

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PROJECT = {
    "shapes.py": "def area(width, height):\n    return width + height\n",
    "test_shapes.py": "from shapes import area\n\ndef test_area():\n    assert area(3, 5) == 15\n",
}
WORDS = ["".join(parts) for parts in product(("ba", "ke", "li", "mo", "su", "ta"), "dglmnprstv", "aio")]
BATCH = 5000
LINKED = 200
DIMENSIONS = 384
PATIENCE_MS = 300_000

# Each step's address, and what is there once it is drawn. All are made in a page that has kept no answer.
STEPS = {
    "Goals, with the newest goal's diff": ("goals", ".diff"),
    "Goals, filtered for the oldest": ("goals?text=area", ".diff"),
    "Memory, with the newest one's links": ("memory/search", ".chart"),
    "Memory, searched": ("memory/search?text={word}", ".chart"),
    "Memory graph": ("memory/graph", ".graph"),
    "Conflicts": ("memory/conflicts", "[data-key=conflicts] .empty"),
    "Learning": ("learning", ".chart"),
    "Mind": ("mind", ".gauges"),
    "System": ("system", ".figures"),
}
TIMED = """async ([place, sign]) => {
    const began = performance.now();
    location.hash = `#/${place}`;
    const frame = () => new Promise(requestAnimationFrame);
    const drawn = () => document.querySelector(sign) && !document.querySelector(".loading");
    await new Promise((resolve, reject) => {
        const look = () => {
            const problem = document.querySelector("[role=alert]");
            if (problem) reject(new Error(`${place}: ${problem.textContent}`));
            else if (drawn()) resolve();
        };
        new MutationObserver(look).observe(document.body, { childList: true, subtree: true });
    });
    await frame();
    await frame();
    return [performance.now() - began, document.querySelectorAll("*").length];
}"""


class Timing(NamedTuple):
    wall: float
    cpu: float
    """Both in milliseconds. Other work on the machine changes this one far less."""
    elements: int


class RandomEncoder:
    """Embedding would take most of the time, and a flat search takes as long whatever its vectors are."""

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        vectors = np.random.default_rng().standard_normal((len(texts), DIMENSIONS), np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def sentence() -> str:
    return " ".join(random.choices(WORDS, k=12))


def fill_goals(client: Client, folder: Path, count: int) -> None:
    """Copies of one real goal, without its journal."""
    solved = client.wait(client.solve(repo=write_files(folder, PROJECT), test=PYTEST).id)
    client.down()
    records = Records(client.home)
    state = records.goals.find(solved.id)
    for _ in range(count - 1):
        state.goal.id, state.goal.description = random.randbytes(6).hex(), sentence()
        state.goal.created.FromMicroseconds(state.goal.created.ToMicroseconds() + 1)
        records.goals.add(state)
    records.close()


def fill_memory(client: Client, count: int) -> None:
    def memory(number: int) -> pb.Memory:
        earlier = random.sample(range(number), 6) if number >= max(6, count - LINKED) else []
        links = [pb.Link(id=str(each), relation=pb.RELATION_SUPPORTS) for each in earlier]
        return pb.Memory(id=str(number), text=sentence(), kind=pb.KIND_CONVERSATION, links=links)

    store = MemoryStore(client.home.memory, open_encoder=lambda embedder, key: RandomEncoder())
    for start in range(0, count, BATCH):
        batch = map(memory, range(start, min(count, start + BATCH)))
        store.import_(pb.ImportRequest(project="large", memories=batch))
    store.close()


def cpu_seconds() -> float:
    """Under scripts/loopback-only, the only processes in sight are ours: browser, dashboard and node."""
    spent = (process.info["cpu_times"] for process in psutil.process_iter(["cpu_times"]))
    return sum(sum(times[:4]) for times in spent if times)


def one_round(page: Page, url: str) -> Iterator[Timing]:
    for place, sign in STEPS.values():
        page.goto("about:blank")
        page.goto(f"{url}#/memory/logs")
        page.wait_for_selector(".empty")
        page.wait_for_selector(".dot.good")
        before = cpu_seconds()
        milliseconds, elements = page.evaluate(TIMED, [place.format(word=random.choice(WORDS)), sign])
        yield Timing(milliseconds, 1000 * (cpu_seconds() - before), elements)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--goals", type=int, default=10_000)
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=7, help="after the first, which meets a cold node")
    options = parser.parse_args()
    random.seed(0)
    settings = Settings(model="none", dreams=False, workers=1)
    with tempfile.TemporaryDirectory() as folder, Client(Path(folder, "home"), settings) as client:
        try:
            fill_goals(client, Path(folder, "shapes"), options.goals)
            fill_memory(client, options.memories)
            client.up()
            module, user = "genesis_cluster.frontends.dashboard", {"HOME": folder}
            daemon = Daemon(module=module, arguments=[""], variables=user, port=0, lasting=False)
            port = Daemons(client.home).start("dashboard", daemon).port
            url = f"http://127.0.0.1:{port}/?{urlencode({'token': client.token()})}"
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
                page = browser.new_page(reduced_motion="reduce")
                page.set_default_timeout(PATIENCE_MS)
                rounds = [list(one_round(page, url)) for _ in range(1 + options.rounds)]
            stored = sum(client.shards.overview().projects.values())
            print(f"{len(list(client.goals())):,} goals, {stored:,} memories, load {os.getloadavg()[0]:.1f}")
        finally:
            client.down()
    for name, (first, *later) in zip(STEPS, zip(*rounds, strict=True), strict=True):
        wall, cpu, _ = map(median, zip(*later, strict=True))
        print(
            f"{name}: first {first.wall:.0f} ms ({first.cpu:.0f} of CPU), "
            f"then median {wall:.0f} ms ({cpu:.0f} of CPU); {first.elements} elements"
        )


if __name__ == "__main__":
    main()
