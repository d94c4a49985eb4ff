"""Which memories were written lately, so that sharing need not read a whole project to find out."""

import uuid
from collections import deque
from collections.abc import Mapping
from itertools import islice

from genesis_cluster.internal.exchange_pb2 import Recent
from genesis_cluster.stored.memory_pb2 import ShardWrite

KEPT = 50_000


class RecentChanges:
    """Not stored: after a restart every mark is unknown. The caller holds the writers' lock."""

    def __init__(self) -> None:
        self._changes: deque[tuple[bytes, str]] = deque(maxlen=KEPT)
        self._count = 0
        self.forget()

    def forget(self) -> None:
        self._run = uuid.uuid4().hex

    def note(self, write: ShardWrite) -> None:
        changes = [(each.project, each.memory.id) for each in write.puts if not each.memory.origin]
        changes += [(key[:16], key[16:].decode()) for key in write.deletes]
        self._changes.extend(changes)
        self._count += len(changes)

    def since(self, mark: str, projects: Mapping[bytes, str]) -> Recent:
        run, _, count = mark.partition(" ")
        behind = self._count - int(count or 0)
        recent = Recent(mark=f"{self._run} {self._count}", unknown=run != self._run or behind > KEPT)
        latest = [] if recent.unknown else list(islice(reversed(self._changes), behind))
        for project, memory_id in dict.fromkeys(reversed(latest)):
            if project in projects:
                recent.projects[projects[project]].ids.append(memory_id)
        return recent
