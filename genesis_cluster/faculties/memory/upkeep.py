"""Work that is done in small steps in the background. What remains is on disk, so a restart loses nothing."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby

from genesis_cluster.core.models.embedding import DEFAULT_EMBEDDER, FORMER_EMBEDDER, is_ready
from genesis_cluster.core.models.spec import NoModel, parse_spec
from genesis_cluster.errors import EnvironmentFault, GenesisError, InputError
from genesis_cluster.faculties.memory import listings
from genesis_cluster.faculties.memory.embedding import Embedding
from genesis_cluster.faculties.memory.linking import LINKED_KINDS, infer_links, unlink
from genesis_cluster.faculties.memory.shards import MAX_SHARDS, Shards
from genesis_cluster.stored.memory_pb2 import Layout, Migration, Record
from genesis_cluster.v1 import memory_pb2 as pb

MIGRATION_STEP = 256
EMBEDDING_STEP = 32
LINKING_STEP = 8


class Upkeep:
    def __init__(self, shards: Shards, embedding: Embedding) -> None:
        self._shards = shards
        self._catalogue = shards.catalogue
        self._embedding = embedding

    def step(self) -> bool:
        """Do a little, and say whether there was anything to do."""
        self._shards.finish_write()
        if (layout := self._catalogue.layout).HasField("migration"):
            return self._migrate(layout)
        return self.embed() or any(map(self.link, self._catalogue.projects.values()))

    def link(self, project: bytes) -> bool:
        if not (waiting := self._shards.listed(project + listings.UNLINKED, limit=LINKING_STEP)):
            return False
        with self._shards.writing(project) as batch:
            batch.fetch(record.memory.id for record in waiting)
            infer_links(self._shards, batch, [now for each in waiting if (now := batch.get(each.memory.id))])
        return True

    def replace_former_default(self) -> pb.Embedder | None:
        """Returns the embedder that has to be downloaded first, if any. The former one works until then."""
        layout, successor = self._catalogue.layout, pb.Embedder(spec=str(DEFAULT_EMBEDDER))
        # Release 0.1.0 did not note a choice, but it counted each change.
        if (
            layout.embedder.spec != str(FORMER_EMBEDDER)
            or layout.embedder_chosen
            or layout.embedder_number > 1
        ):
            return None
        if not is_ready(successor, ""):
            return successor
        with suppress(EnvironmentFault):
            self.begin_migration(pb.MigrateRequest(embedder=successor), chosen=False)
        return None

    def begin_migration(self, request: pb.MigrateRequest, *, chosen: bool = True) -> None:
        if request.shards > MAX_SHARDS:
            raise InputError("bad_request", f"there can be at most {MAX_SHARDS} shards\nAsk for fewer.")
        changes_embedder = (
            request.HasField("embedder") and request.embedder != self._catalogue.layout.embedder
        )
        unrelated = self._embedding.calibrate(request.embedder, request.api_key) if changes_embedder else 0
        with self._shards.lock:
            self._shards.finish_write()
            layout = self._catalogue.draft()
            # Another caller may have made the same change meanwhile.
            changes_embedder = changes_embedder and request.embedder != layout.embedder
            if chosen and request.HasField("embedder") and not layout.embedder_chosen:
                layout.embedder_chosen = True
                self._catalogue.save(layout)
                layout = self._catalogue.draft()
            if changes_embedder:
                layout.embedder.CopyFrom(request.embedder)
                layout.embedder_number, layout.unrelated = layout.embedder_number + 1, unrelated
            if changes_embedder or request.shards not in (0, layout.count):
                layout.migration.CopyFrom(Migration())
                layout.migration.SetInParent()
                self._catalogue.save(layout)
                self._shards.resize(request.shards or layout.count)
            if changes_embedder:
                self._embedding.reset(request.api_key)

    def rebuild(self, abandon_lost: bool) -> None:
        with self._shards.lock:
            for shard in self._shards.all:
                try:
                    shard.rebuild()
                except EnvironmentFault as fault:
                    if not (abandon_lost and fault.code == "shard_lost"):
                        raise
                    shard.create()
                    self._shards.recent.forget()
            for project in self._catalogue.projects.values() if abandon_lost else ():
                self._drop_dead_links(project)

    def overview(self) -> pb.Overview:
        projects, layout = self._catalogue.projects, self._catalogue.layout
        lists = [key + name for name in (listings.ALL, listings.UNLINKED) for key in projects.values()]
        overview = pb.Overview(
            embedder=layout.embedder,
            migrating=layout.HasField("migration"),
            migrated=layout.migration.done,
            obstacle=self._embedding.obstacle,
        )
        for counts in self._shards.ask(lambda shard: shard.count([*lists, listings.UNEMBEDDED])):
            if isinstance(counts, GenesisError):
                overview.missing.append(counts.message)
                overview.shards.append(0)
                continue
            overview.shards.append(sum(counts[: len(projects)]))
            overview.unlinked += sum(counts[len(projects) : -1])
            overview.unembedded += counts[-1] if self._wants_vectors() else 0
            for name, count in zip(projects, counts, strict=False):
                if count:
                    overview.projects[name] += count
        return overview

    def _drop_dead_links(self, project: bytes) -> None:
        with self._shards.writing(project) as batch:
            memories = {each.memory.id: each.memory for each in self._shards.listed(project + listings.ALL)}
            for memory in memories.values():
                if dead := [link for link in memory.links if link.id not in memories]:
                    unlink(batch, record := batch.require(memory.id), dead)
                    batch.put(record)

    def _wants_vectors(self) -> bool:
        return not isinstance(parse_spec(self._catalogue.layout.embedder.spec), NoModel)

    def embed(self, *, at_once: bool = False) -> bool:
        waiting = (
            self._shards.listed(listings.UNEMBEDDED, limit=EMBEDDING_STEP) if self._wants_vectors() else []
        )
        due = at_once or not self._embedding.can_wait(each.memory for each in waiting)
        return bool(waiting) and due and self._refresh(waiting)

    def migrate_first_page(self) -> None:
        layout = self._catalogue.layout
        if layout.HasField("migration") and not (layout.migration.done or layout.migration.shard):
            self._migrate(layout)

    def _migrate(self, layout: Layout) -> bool:
        records = self._shards.all[layout.migration.shard].page(layout.migration.after, MIGRATION_STEP)
        self._refresh(records)
        with self._shards.lock:
            if self._catalogue.layout is not layout:
                return True  # Another migration has begun, or another thread has done this step.
            draft = self._catalogue.draft()
            if records:
                draft.migration.after = listings.key_of(records[-1])
                draft.migration.done += len(records)
            elif draft.migration.shard + 1 < len(draft.shards):
                draft.migration.shard, draft.migration.after = draft.migration.shard + 1, b""
            else:
                self._shards.drop_emptied()
                return True
            self._catalogue.save(draft)
        return True

    def _refresh(self, records: Sequence[Record]) -> bool:
        """Give each the current embedder's vector, or none, and its right shard. Says whether any got one."""
        current = self._catalogue.layout.embedder_number
        embedded = self._embedding.embed([each.memory.text for each in records if each.embedder != current])
        for project, group in groupby(records, lambda record: record.project):
            ids = [record.memory.id for record in group]
            with self._shards.writing(project) as batch:
                batch.fetch(ids)
                for record in filter(None, map(batch.get, ids)):
                    # Links that were made without a vector missed what is only alike in meaning.
                    record.unlinked |= not record.vector and record.memory.kind in LINKED_KINDS
                    embedded.attach(record)
                    if record.embedder != self._catalogue.layout.embedder_number:
                        record.vector, record.embedder = b"", 0
                    if embedded.vectors or self._catalogue.layout.HasField("migration"):
                        batch.put(record)
        return bool(embedded.vectors)
