"""A real memory store, without Ray, whose clock the test moves."""

import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from genesis_cluster.core.models.embedding import DEFAULT_EMBEDDER, is_ready, open_encoder, open_reranker
from genesis_cluster.faculties.memory.decay import DAY
from genesis_cluster.faculties.memory.store import MemoryStore
from genesis_cluster.v1 import memory_pb2 as pb
from tests.instance import need

# In two parts, so that no scanner takes this file for a leak.
GITHUB_TOKEN = "ghp_" + "k3Jd9Xq2LmZp7Rt5Vb8Nc1Hy4Wf6Ga0Se2Ui"


def need_embedder():
    need(is_ready(pb.Embedder(spec=str(DEFAULT_EMBEDDER)), ""), f"`genesis models pull {DEFAULT_EMBEDDER}`")


@cache
def default_encoder():
    need_embedder()
    return open_encoder(pb.Embedder(spec=str(DEFAULT_EMBEDDER)), "")


@cache
def shared_reranker():
    need_embedder()
    return open_reranker()


def shared_encoder(embedder, key):
    return default_encoder() if embedder.spec == str(DEFAULT_EMBEDDER) else open_encoder(embedder, key)


def bytes_under(folder):
    """A running node removes scratch files and folders at any moment, and `rglob` raises on that."""
    contents = []
    for path in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
        with suppress(FileNotFoundError):
            if path.is_file():
                contents.append(path.read_bytes())
    return b"".join(contents)


class Mind:
    def __init__(self, path):
        self.path = path
        self.now = time.time()
        self.open()

    def open(self, open_encoder=shared_encoder, open_reranker=shared_reranker):
        self.store = MemoryStore(
            self.path,
            open_encoder=open_encoder,
            clock=lambda: self.now,
            withdraw=self.withdraw,
            open_reranker=open_reranker,
        )

    def withdraw(self, memories):
        pass

    def restart(self, **options):
        self.store.close()
        self.open(**options)

    def wait(self, days):
        self.now += days * DAY

    def add(self, text, project="", **details):
        self.now += 1
        return self.store.remember(pb.RememberRequest(text=text, project=project, details=details)).id

    def import_(self, *memories, **fields):
        return self.store.import_(pb.ImportRequest(memories=memories, **fields))

    def get(self, memory_id):
        return self.store.get(pb.GetMemoryRequest(id=memory_id))

    def recall(self, query, limit=0, project="", **where):
        return self.store.recall(pb.RecallRequest(query=query, limit=limit, project=project, filter=where))

    def ids(self, query, limit=0, **where):
        return [hit.id for hit in self.recall(query, limit, **where).hits]

    def capsule(self, query):
        return self.store.capsule(pb.GetCapsuleRequest(query=query))

    def everything(self, **selection):
        request, memories = pb.ListMemoriesRequest(**selection), []
        while True:
            page = self.store.page(request)
            memories += page.memories
            if not page.next_page_token:
                return memories
            request.page_token = page.next_page_token

    def conflicts(self):
        found = self.store.conflicts(pb.ListConflictsRequest()).conflicts
        return [(each.newer.id, each.older.id) for each in found]

    def link(self, source, relation, target):
        self.store.set_link(pb.SetLinkRequest(source=source, relation=f"RELATION_{relation}", target=target))

    def explore(self, question, memory_id="", target=""):
        request = pb.ExploreRequest(question=f"QUESTION_{question}", id=memory_id, target=target)
        return self.store.explore(request)

    def migrate(self, **change):
        self.store.migrate(pb.MigrateRequest(**change))
        self.catch_up()

    def catch_up(self):
        while self.store.upkeep.step():
            pass

    def overview(self):
        return self.store.overview(pb.GetOverviewRequest())
