"""Surprise and dreams, on and off: does memory still know a failure that comes back after seven months?

It takes the episodes and outcomes that `benchmarks.stream` left, and a real memory whose clock is moved.
"""

import tempfile
import time
from pathlib import Path

from benchmarks.harness import Ledger
from genesis_cluster.base.home import Home
from genesis_cluster.base.ids import episode_id
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.table import Table
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.proposers.schemas.pattern import in_words
from genesis_cluster.faculties.learning.dream.reflection import Reflection
from genesis_cluster.faculties.learning.experience import Experience
from genesis_cluster.faculties.learning.intervals import paired
from genesis_cluster.faculties.memory.decay import DAY
from genesis_cluster.faculties.memory.store import MemoryStore
from genesis_cluster.stored.learning_pb2 import Insights
from genesis_cluster.v1 import memory_pb2 as pb

DAYS = 210


def recalled(
    experience: Experience,
    episodes: list[pb.Memory],
    families: dict[str, str],
    *,
    surprise: bool,
    dream: bool,
) -> list[bool]:
    """For each episode: whether its failure's capsule holds an episode of its family, or draws on one."""
    now = time.time()
    with tempfile.TemporaryDirectory() as folder:
        memory, written = (
            MemoryStore(Path(folder, "memory"), clock=lambda: now),
            Database(Path(folder, "dreams")),
        )
        bare = [
            pb.Memory(
                id=e.id, text=e.text, kind=e.kind, confidence=e.confidence, surprise=e.surprise * surprise
            )
            for e in episodes
        ]
        memory.import_(pb.ImportRequest(memories=bare))
        if dream:
            schemas = {schema.id: in_words(schema) for schema in experience.library.all()}
            list(
                Reflection(memory, "default", Table(written, "insights", Insights)).run(
                    experience.outcomes(), schemas
                )
            )
        memory.recall(pb.RecallRequest(query="load the embedder"))
        while memory.upkeep.step():
            pass
        now += DAYS * DAY
        found = []
        for episode in episodes:
            query = "\n".join(line for line in episode.text.splitlines() if " failed: " in line)
            shown = memory.capsule(pb.GetCapsuleRequest(query=query)).ids
            links = (link for name in shown for link in memory.get(pb.GetMemoryRequest(id=name)).links)
            sources = [
                link.id for link in links if link.relation == pb.RELATION_DERIVED_FROM and not link.incoming
            ]
            found.append(families[episode.id] in map(families.get, [*shown, *sources]))
        memory.close()
        written.close()
    return found


def main() -> None:
    ledger = Ledger("stream-learning")
    home = Home(ledger.path.with_suffix(".home"))
    experience, stored = Experience(Database(home.learning), Records(home)), MemoryStore(home.memory)
    pairs = zip(experience.outcomes(), ledger.rows.values(), strict=True)
    families = {episode_id(outcome.goal): row["family"] for outcome, row in pairs}
    episodes = [stored.get(pb.GetMemoryRequest(project="shop", id=name)) for name in families]
    neither = recalled(experience, episodes, families, surprise=False, dream=False)
    for surprise, dream in ((True, False), (False, True), (True, True)):
        found = recalled(experience, episodes, families, surprise=surprise, dream=dream)
        change = paired([b - a for a, b in zip(neither, found, strict=True)], share=True)
        print(f"surprise {surprise}, dream {dream}: {sum(neither)} -> {sum(found)} of {len(found)}; {change}")


if __name__ == "__main__":
    main()
