"""Memory as a whole, across projects: its shards and its embedder."""

import os
import time
from collections.abc import Callable

from genesis_cluster.client.connection import Connection
from genesis_cluster.client.embedder import EmbedderSupply, key_for
from genesis_cluster.core.models.embedding import choose_embedder, fetch_embedder
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.v1 import memory_pb2 as pb

POLL_SECONDS = 0.5
PATIENCE_SECONDS = 45


class MemoryShards:
    def __init__(self, node: Connection, embedder: EmbedderSupply, notify: Callable[[str], None]) -> None:
        self._call = node.call_memory
        self._remote = node.remote
        self._embedder = embedder
        self._notify = notify

    def overview(self) -> pb.Overview:
        return self._call(lambda memory: memory.GetOverview, pb.GetOverviewRequest())

    def migrate(
        self,
        shards: int = 0,
        embedder: str | None = None,
        progress: Callable[[pb.Overview], None] = lambda overview: None,
    ) -> pb.Overview:
        """Change either, and wait for the end. With neither, wait for a change that is under way."""
        request = pb.MigrateRequest(shards=shards)
        if embedder is not None:
            request.embedder.CopyFrom(choose_embedder(embedder, os.environ))
            request.api_key = key_for(request.embedder)
            if not self._remote:
                fetch_embedder(request.embedder, self._notify)
        overview = self._call(lambda memory: memory.Migrate, request)
        self._embedder.supply()
        reached, moved_at = None, 0.0
        while overview.migrating or (overview.unembedded and not shards):
            progress(overview)
            if reached != (now := (overview.migrated, overview.unembedded)):
                reached, moved_at = now, time.monotonic()
            elif overview.obstacle and time.monotonic() - moved_at > PATIENCE_SECONDS:
                cause = overview.obstacle.splitlines()[0]
                raise EnvironmentFault(
                    "migration_held_up", f"{cause}\nOnce that is fixed, `genesis memory migrate` goes on."
                )
            time.sleep(POLL_SECONDS)
            overview = self.overview()
        return overview

    def rebuild(self, *, abandon_lost: bool = False) -> pb.Overview:
        return self._call(lambda memory: memory.Rebuild, pb.RebuildRequest(abandon_lost=abandon_lost))
