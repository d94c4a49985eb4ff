"""Brings one project's memory into line with its outcomes. Only what differs is written."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from genesis_cluster.base.enums import enum_name
from genesis_cluster.base.ids import episode_id
from genesis_cluster.base.secrets.privacy import find_secrets, redact
from genesis_cluster.base.storage.table import Table
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.learning.dream.insights import insights_from, tags_of
from genesis_cluster.faculties.memory.store import MemoryStore
from genesis_cluster.internal.consolidation_pb2 import AnnotateRequest
from genesis_cluster.stored.learning_pb2 import Insights, Outcome
from genesis_cluster.v1 import memory_pb2 as pb
from genesis_cluster.v1.dream_pb2 import Stage
from genesis_cluster.v1.memory_pb2 import Kind

BATCH = 200
# What one step did: each kind of change, as in `Dream.changes`, with the id of its memory.
Changes = list[tuple[str, str]]


class Reflection:
    def __init__(self, memory: MemoryStore, project: str, written: Table[Insights]) -> None:
        self._memory = memory
        self._project = project
        self._written = written

    def run(self, outcomes: Sequence[Outcome], schemas: Mapping[str, str]) -> Iterator[Changes]:
        """Yields what it changed, after each small step. An episode that the user forgot is no evidence."""
        remembered = []
        for start in range(0, len(outcomes), BATCH):
            batch = {episode_id(each.goal): each for each in outcomes[start : start + BATCH]}
            tagged = [
                pb.Memory(
                    id=name, tags=[tag for tag in tags_of(each) if not find_secrets(tag, by_entropy=False)]
                )
                for name, each in batch.items()
            ]
            answer = self._memory.annotate(AnnotateRequest(project=self._project, memories=tagged))
            remembered += [batch[memory.id] for memory in answer.memories]
            yield [("tagged", name) for name in answer.changed]

        insights = insights_from(remembered, schemas)
        wanted = {each.id: each.memory() for each in insights if each.stage != Stage.STAGE_RETIRED}
        earlier = set((self._written.get(self._project) or Insights()).ids)
        asked = [pb.Memory(id=name) for name in sorted({*earlier, *(each.id for each in insights)})]
        found = self._memory.annotate(AnnotateRequest(project=self._project, memories=asked)).memories
        stored = {memory.id: memory for memory in found}
        forgotten = earlier - stored.keys()
        retired = [name for name, memory in stored.items() if name not in wanted and not memory.pinned]
        changed = [
            m for name, m in wanted.items() if name not in forgotten and not _same(m, stored.get(name))
        ]

        for start in range(0, len(changed), BATCH):
            memories = changed[start : start + BATCH]
            self._memory.import_(pb.ImportRequest(project=self._project, memories=memories))
            yield [(f"{enum_name(Kind, memory.kind)}s", memory.id) for memory in memories]
        # After the additions and before the removals, or a crash could pass for the user's doing.
        ids = sorted({*earlier, *wanted} - {*retired})
        self._written.put(self._project, Insights(ids=ids))
        for name in retired:
            with suppress(InputError):
                self._memory.forget(pb.ForgetRequest(project=self._project, id=name))
            yield [("retired", name)]


def _same(wanted: pb.Memory, stored: pb.Memory | None) -> bool:
    return stored is not None and (redact(wanted.text), wanted.confidence) == (stored.text, stored.confidence)
