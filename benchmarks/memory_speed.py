"""What memory costs: the times of a capsule and a search, the rate of an import, and bytes a text."""

import argparse
import json
import random
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import cpu_seconds, fresh_node
from benchmarks.locomo import K, turns_of
from genesis_cluster.client import Client
from genesis_cluster.client.memory import BATCH
from genesis_cluster.core.models.embedding import DEFAULT_EMBEDDER, open_encoder
from genesis_cluster.v1.memory_pb2 import Embedder, Memory

WORDS = 16
WARM_UP = 20
EVERY_QUESTION = 5
RATE_SAMPLE = 1000
WRITERS, WRITES = 8, 100


def short_texts(words: Sequence[str], count: int) -> list[str]:
    """Each is two stretches of real conversation."""
    draw, half = random.Random(0), WORDS // 2
    starts = ([draw.randrange(len(words) - half) for _ in range(2)] for _ in range(count))
    return [" ".join([*words[a : a + half], *words[b : b + half]]) for a, b in starts]


def seconds_of(call: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - began


def time_recall(client: Client, questions: Sequence[str]) -> None:
    memory = client.memory("speed")
    print(f"  first search: {seconds_of(memory.recall, questions[0], K):.2f} s")
    calls = {"capsule": partial(memory.capsule, unseen=True), "search": partial(memory.recall, limit=K)}
    for name, call in calls.items():
        began = cpu_seconds(client)
        times = [seconds_of(call, text) for text in questions]
        cpu = (cpu_seconds(client) - began) / len(questions) * 1000
        p50, p95 = np.percentile(times[WARM_UP:], (50, 95)) * 1000
        print(f"  {name}: p50 {p50:.0f} ms, p95 {p95:.0f} ms; {cpu:.0f} ms of CPU each", flush=True)


def write_together(client: Client) -> None:
    def write(writer: int) -> list[str]:
        with Client(client.home.path) as own:
            memory = own.memory("writers")
            return [memory.remember(f"Writer w{writer}n{number} was here").id for number in range(WRITES)]

    began = time.perf_counter()
    with ThreadPoolExecutor(WRITERS) as threads:
        acknowledged = {each for ids in threads.map(write, range(WRITERS)) for each in ids}
    rate = WRITERS * WRITES / (time.perf_counter() - began)
    stored = acknowledged.intersection(memory.id for memory in client.memory("writers").export())
    print(f"{WRITERS} writers: {len(stored)} of {WRITERS * WRITES} writes stored, {rate:.0f} a second")


def footprint(client: Client) -> np.ndarray:
    """The memory actor's resident size, mapped files included, and the size of those files."""
    [pid] = [actor.pid for actor in client.status().actors if actor.kind == "memory"]
    disk = sum(path.stat().st_blocks * 512 for path in client.home.memory.rglob("*.mdb"))
    return np.array([psutil.Process(pid).memory_info().rss, disk])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="LoCoMo's file, for its words and questions")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    options = parser.parse_args()
    samples = json.loads(options.data.read_bytes())
    words = [word for sample in samples for turn in turns_of(sample) for word in turn.text.split()[1:]]
    questions = [each["question"] for sample in samples for each in sample["qa"]][::EVERY_QUESTION]
    texts = short_texts(words, max(options.sizes))
    encoder = open_encoder(Embedder(spec=str(DEFAULT_EMBEDDER)), "")
    assert encoder

    with fresh_node() as client:
        write_together(client)
        sample = texts[:RATE_SAMPLE]
        batches = (sample[start : start + BATCH] for start in range(0, len(sample), BATCH))
        own_rate = len(sample) / sum(seconds_of(encoder.encode, batch) for batch in batches)
        stored, before = 0, footprint(client)
        for size in sorted(options.sizes):
            memories = [Memory(id=str(number), text=texts[number]) for number in range(stored, size)]
            rate = len(memories) / seconds_of(client.memory("speed").import_, memories)
            print(f"{size:,} memories: imported {rate:.0f} a second, {rate / own_rate:.0%} of {own_rate:.0f}")
            time_recall(client, questions)
            now = footprint(client)
            ram, disk = (now - before) / len(memories)
            print(f"  each added {ram:.0f} resident bytes and {disk:.0f} on disk", flush=True)
            stored, before = size, now


if __name__ == "__main__":
    main()
