"""All shards as one: reads fan out and merge, and a write reaches all its shards or none."""

import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from threading import RLock
from typing import NoReturn, TypeVar

from genesis_cluster.base.project_names import MAX_NAME_BYTES, project_name
from genesis_cluster.base.storage.faults import catalogue_lost
from genesis_cluster.base.storage.pages import STORE_FILE
from genesis_cluster.errors import EnvironmentFault, GenesisError, InputError
from genesis_cluster.faculties.memory.catalogue import Catalogue
from genesis_cluster.faculties.memory.ranking import Match, Query
from genesis_cluster.faculties.memory.recent import RecentChanges
from genesis_cluster.faculties.memory.shard import Shard
from genesis_cluster.stored.memory_pb2 import Intent, Record, ShardWrite
from genesis_cluster.v1.memory_pb2 import Memory

T = TypeVar("T")
OpenShard = Callable[[int, Path], Shard]

MAX_SHARDS = 64
ANSWER_SECONDS = 20
EVERYTHING = 1 << 62


class Shards:
    def __init__(self, path: Path, open_shard: OpenShard) -> None:
        # A new catalogue would hide the shards, and the next backup would pass for a good one.
        if not (path / "catalogue" / STORE_FILE).exists() and any(path.glob(f"*/{STORE_FILE}")):
            raise catalogue_lost(path / "catalogue")
        self.catalogue = Catalogue(path / "catalogue")
        self.lock = RLock()
        """Held by whoever writes."""
        self.recent = RecentChanges()
        self._path = path
        self._open_shard = open_shard
        self._threads = ThreadPoolExecutor(4 * MAX_SHARDS, thread_name_prefix="shard")
        self.all = [open_shard(n, path / name) for n, name in enumerate(self.catalogue.layout.shards)]
        if not self.all:
            self.resize(1)

    def project(self, name: str) -> bytes:
        """The key of the project that a request names."""
        return self.catalogue.project(project_name(name))

    def resize(self, count: int) -> None:
        """From now on, records belong in the first `count` shards. Nothing is moved here."""
        layout, shards = self.catalogue.draft(), list(self.all)
        while len(shards) < count:
            layout.shards.append(uuid.uuid4().hex)
            shards.append(self._open_shard(len(shards), self._path / layout.shards[-1]))
            shards[-1].create()
        layout.count = count
        self.catalogue.save(layout)
        self.all = shards

    def drop_emptied(self) -> None:
        layout, shards = self.catalogue.draft(), self.all
        del layout.shards[layout.count :]
        layout.ClearField("migration")
        self.catalogue.save(layout)
        self.all = shards[: layout.count]
        for shard in shards[layout.count :]:
            shard.destroy()

    def home_of(self, record: Record) -> int:
        """A thread stays together, since its lines are scored by their neighbours."""
        name = record.memory.thread or record.memory.id
        return zlib.crc32(record.project + name.encode()) % self.catalogue.layout.count

    def ask(self, call: Callable[[Shard], T]) -> list[T | GenesisError]:
        """Each shard's answer, or why there is none."""
        # A record on its way between shards could otherwise be missed in both.
        moving = self.catalogue.layout.HasField("migration")
        guard: AbstractContextManager[object] = self.lock if moving else nullcontext()
        with guard:
            first, *others = self.all
            deadline = time.monotonic() + ANSWER_SECONDS
            futures = [self._threads.submit(call, shard) for shard in others]
            answers = [_attempt(call, first)]
            answers += [_attempt(future.result, max(0, deadline - time.monotonic())) for future in futures]
        return answers

    def ask_all(self, call: Callable[[Shard], T]) -> list[T]:
        answers = []
        for answer in self.ask(call):
            if isinstance(answer, GenesisError):
                raise answer
            answers.append(answer)
        return answers

    def search(self, queries: Sequence[Query]) -> tuple[list[list[tuple[Match, Record]]], bool]:
        """For each query the best matches first; and whether a shard is missing."""
        answers = self.ask(lambda shard: shard.search(queries))
        given = [answer for answer in answers if not isinstance(answer, GenesisError)]
        if not given and isinstance(answers[0], GenesisError):
            raise answers[0]
        merged = []
        for number, query in enumerate(queries):
            found = {match.id: (match, record) for answer in given for match, record in answer[number]}
            merged.append(
                sorted(found.values(), key=lambda each: (-each[0].score, -each[1].order))[: query.limit]
            )
        return merged, len(given) < len(answers)

    def get(self, project: bytes, ids: Iterable[str]) -> dict[str, Record]:
        keys = keys_for(project, ids)
        answers = self.ask_all(lambda shard: shard.get(keys)) if keys else []
        return {record.memory.id: record for answer in answers for record in answer}

    def require(self, project: bytes, memory_id: str) -> Record:
        return self.get(project, [memory_id]).get(memory_id) or unknown(memory_id)

    def entries(
        self, *prefixes: bytes, after: bytes = b"", limit: int = EVERYTHING
    ) -> list[tuple[bytes, Record]]:
        answers = self.ask_all(lambda shard: shard.listed(prefixes, after, limit))
        return sorted(dict(item for answer in answers for item in answer).items())[:limit]

    def latest(self, prefix: bytes, before: bytes, limit: int) -> list[tuple[bytes, Record]]:
        answers = self.ask_all(lambda shard: shard.latest(prefix, before, limit))
        return sorted(dict(item for answer in answers for item in answer).items(), reverse=True)[:limit]

    def listed(self, *prefixes: bytes, after: bytes = b"", limit: int = EVERYTHING) -> list[Record]:
        return [record for _, record in self.entries(*prefixes, after=after, limit=limit)]

    @contextmanager
    def writing(self, project: bytes) -> Iterator["Batch"]:
        """What is put in the batch is on disk when the block ends."""
        with self.lock:
            self.finish_write()
            batch = Batch(self, project)
            yield batch
            intent = batch.intent()
            if any(write.deletes for write in intent.writes.values()):
                self.catalogue.erase_past_intents()
            if len(intent.writes) > 1:
                self.catalogue.intend(intent)
                self.finish_write()
            else:
                self._apply(intent.writes)

    def finish_write(self) -> None:
        with self.lock:
            if writes := self.catalogue.intent.writes:
                # Deletions last, so that a record on its way between shards is always in one of them.
                self._apply({n: ShardWrite(puts=each.puts) for n, each in writes.items() if each.puts})
                self._apply(
                    {n: ShardWrite(deletes=each.deletes) for n, each in writes.items() if each.deletes}
                )
                self.catalogue.intend(Intent())

    def close(self) -> None:
        self._threads.shutdown(wait=False)
        for shard in self.all:
            shard.close()
        self.catalogue.close()

    def _apply(self, writes: Mapping[int, ShardWrite]) -> None:
        for number, write in sorted(writes.items()):
            self.recent.note(write)
            self.all[number].apply(write)


class Batch:
    """Reads and writes within one project. It sees its own changes."""

    def __init__(self, shards: Shards, project: bytes) -> None:
        self.project = project
        self._shards = shards
        self._known: dict[str, Record | None] = {}
        self._found_in: dict[str, int] = {}
        self._changed: dict[str, None] = {}
        self._stored_texts: dict[str, str] = {}

    def fetch(self, ids: Iterable[str]) -> None:
        """Read these in one round, ahead of their `get`."""
        wanted = [each for each in ids if each not in self._known]
        keys = keys_for(self.project, wanted)
        self._known.update(dict.fromkeys(wanted))
        for number, records in enumerate(self._shards.ask_all(lambda shard: shard.get(keys)) if keys else []):
            for record in records:
                self._known[record.memory.id], self._found_in[record.memory.id] = record, number
                self._stored_texts[record.memory.id] = record.memory.text

    def get(self, memory_id: str) -> Record | None:
        if memory_id not in self._known:
            self.fetch([memory_id])
        return self._known[memory_id]

    def require(self, memory_id: str) -> Record:
        return self.get(memory_id) or unknown(memory_id)

    def put(self, record: Record) -> None:
        self._change(record.memory.id, record)

    def delete(self, memory_id: str) -> None:
        self._change(memory_id, None)

    def removed_texts(self) -> list[Memory]:
        """Those that were stored, and that the changes leave under no id."""
        kept = {record.memory.text for record in self._known.values() if record}
        return [Memory(id=name, text=text) for name, text in self._stored_texts.items() if text not in kept]

    def intent(self) -> Intent:
        intent = Intent()
        for memory_id in self._changed:
            record, home = self._known[memory_id], None
            if record:
                home = self._shards.home_of(record)
                intent.writes[home].puts.append(record)
            if (earlier := self._found_in.get(memory_id, home)) != home and earlier is not None:
                intent.writes[earlier].deletes.append(self.project + memory_id.encode())
        return intent

    def _change(self, memory_id: str, record: Record | None) -> None:
        self.get(memory_id)
        self._known[memory_id], self._changed[memory_id] = record, None


def keys_for(project: bytes, ids: Iterable[str]) -> list[bytes]:
    return [project + key for each in ids if 0 < len(key := each.encode()) <= MAX_NAME_BYTES]


def unknown(memory_id: str) -> NoReturn:
    raise InputError(
        "unknown_memory", f"this project has no memory {memory_id[:80]!r}\nCheck the id, and --project."
    )


def _attempt(call: Callable[..., T], argument: object) -> T | GenesisError:
    try:
        return call(argument)
    except GenesisError as error:
        return error
    except TimeoutError:
        return EnvironmentFault(
            "shard_silent", f"a memory shard did not answer in {ANSWER_SECONDS} s\nSee node.log."
        )
