"""Evidence recall on LoCoMo: each turn is a memory, and each question a search with default settings."""

import argparse
import json
import statistics
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from benchmarks.harness import fresh_node
from genesis_cluster.client.memory import ProjectMemory
from genesis_cluster.v1.memory_pb2 import Memory

K = 10
TUNED_ON = 3
ADVERSARIAL = 5
# What is imported beside each turn's id and text.
FORMS = {"threads and times": (), "bare texts": ("time", "thread")}

Sample = dict[str, Any]


def turns_of(sample: Sample) -> Iterator[Memory]:
    talk = sample["conversation"]
    for session in takewhile(talk.__contains__, (f"session_{number}" for number in count(1))):
        time = datetime.strptime(talk[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for turn in talk[session]:
            yield Memory(
                id=turn["dia_id"], text=f"{turn['speaker']}: {turn['text']}", thread=session, time=time
            )


def recalls(memory: ProjectMemory, sample: Sample, without: tuple[str, ...]) -> list[float]:
    """For each question with valid evidence, the share of it that is among the first hits."""
    turns = list(turns_of(sample))
    for turn in turns:
        for name in without:
            turn.ClearField(name)
    memory.import_(turns)
    known, shares = {turn.id for turn in turns}, []
    for question in sample["qa"]:
        evidence = set(question["evidence"])
        if evidence and evidence <= known and question["category"] != ADVERSARIAL:
            found = evidence.intersection(hit.id for hit in memory.recall(question["question"], K).hits)
            shares.append(len(found) / len(evidence))
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="locomo10.json, or its first conversations")
    samples = json.loads(parser.parse_args().data.read_bytes())
    with fresh_node() as client:
        for form, without in FORMS.items():
            results = [recalls(client.memory(f"{form} {n}"), each, without) for n, each in enumerate(samples)]
            parts = {"tuned on": results[:TUNED_ON], "held out": results[TUNED_ON:], "all": results}
            for label, part in parts.items():
                shares = [share for conversation in part for share in conversation]
                print(f"{form}, {label}: recall@{K} {statistics.mean(shares):.3f} on {len(shares)} questions")


if __name__ == "__main__":
    main()
