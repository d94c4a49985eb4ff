"""Whether the current statement comes first, on BEAM's questions about updates and contradictions.

Each of the user's messages is a memory; the assistant's are left out. A question counts if it names two
separate sets of them, an earlier and a later. Every third chat is held out from tuning.
"""

import argparse
import json
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.harness import fresh_node
from genesis_cluster.client.memory import ProjectMemory
from genesis_cluster.v1.memory_pb2 import Memory

K = 10
CHATS = range(1, 21)
HELD_OUT = range(3, 21, 3)
ABILITIES = {"updates": "knowledge_update", "contradictions": "contradiction_resolution"}


@dataclass(frozen=True)
class Question:
    ability: str
    text: str
    earlier: set[str]
    later: set[str]


def messages_of(folder: Path) -> Iterator[Memory]:
    """What the user said. Each batch is a thread, dated by the chat's last mention of the day."""
    time = None
    for batch in json.loads((folder / "chat.json").read_bytes()):
        for message in (message for turn in batch["turns"] for message in turn):
            if day := message.get("time_anchor"):
                time = datetime.strptime(day, "%B-%d-%Y").replace(tzinfo=UTC)
            if message["role"] == "user":
                # What follows the arrow is the place in the generator's plan.
                text = message["content"].partition("->->")[0].strip()
                yield Memory(id=str(message["id"]), text=text, thread=str(batch["batch_number"]), time=time)


def questions_of(folder: Path, known: set[str]) -> Iterator[Question]:
    """Those that name two separate sets of the user's messages."""
    questions = json.loads((folder / "probing_questions/probing_questions.json").read_bytes())
    for ability, key in ABILITIES.items():
        for question in questions[key]:
            sides = [set(map(str, ids)) & known for ids in question["source_chat_ids"].values()]
            if len(sides) == 2 and all(sides) and not sides[0] & sides[1]:
                earlier, later = sorted(sides, key=lambda ids: min(map(int, ids)))
                yield Question(ability, question["question"], earlier, later)


def outcomes(memory: ProjectMemory, folder: Path) -> Iterator[tuple[str, dict[str, bool]]]:
    messages = list(messages_of(folder))
    memory.import_(messages)
    for question in questions_of(folder, {message.id for message in messages}):
        ids = [hit.id for hit in memory.recall(question.text, K).hits]
        earlier, later = (
            next((place for place, each in enumerate(ids) if each in side), K)
            for side in (question.earlier, question.later)
        )
        results = {
            "first": later == 0,
            "before the earlier": later < earlier,
            "both": max(earlier, later) < K,
        }
        yield question.ability, results


def report(label: str, results: list[tuple[str, dict[str, bool]]]) -> None:
    by_ability = defaultdict(list)
    for ability, result in results:
        by_ability[ability].append(result)
    for ability, rows in by_ability.items():
        shares = ", ".join(f"{name} {statistics.mean(row[name] for row in rows):.2f}" for name in rows[0])
        print(f"{label}, {len(rows)} {ability}: {shares}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="of github.com/mohammadtavakoli78/BEAM")
    chats = parser.parse_args().clone / "chats/100K"
    with fresh_node() as client:
        for label, numbers in (("tuned on", [n for n in CHATS if n not in HELD_OUT]), ("held out", HELD_OUT)):
            report(label, [each for n in numbers for each in outcomes(client.memory(str(n)), chats / str(n))])


if __name__ == "__main__":
    main()
