import json
import shutil

import numpy as np
import pytest

from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.faculties.memory import upkeep
from genesis_cluster.faculties.memory.shard import Shard
from genesis_cluster.internal.exchange_pb2 import RecentRequest
from genesis_cluster.v1 import memory_pb2 as pb
from tests.memories import bytes_under

NOTES = [{"id": f"n{n}", "text": f"Invoice {n} was paid"} for n in range(60)]
ALL = sorted(note["id"] for note in NOTES)


def shard_folders(mind):
    return [path for path in mind.path.iterdir() if path.name != "catalogue"]


@pytest.mark.parametrize(("before", "after"), [(1, 3), (4, 2)])
def test_a_change_of_shards_survives_restarts_and_hides_nothing_meanwhile(mind, monkeypatch, before, after):
    monkeypatch.setattr(upkeep, "MIGRATION_STEP", 16)
    mind.migrate(shards=before)
    mind.import_(*NOTES)
    mind.store.migrate(pb.MigrateRequest(shards=after))
    while mind.overview().migrating:
        mind.store.upkeep.step()
        mind.restart()
        assert sorted(mind.ids("invoice", 100)) == ALL
    counts = mind.overview().shards
    assert (len(counts), len(shard_folders(mind)), sum(counts)) == (after, after, 60)
    assert all(counts)
    assert mind.ids("invoice 17", 1) == ["n17"]


def test_a_missing_shard_makes_the_answer_partial_and_is_never_replaced_unasked(mind):
    mind.migrate(shards=2)
    mind.import_(*(note | {"links": [{"id": "n0", "relation": "RELATION_EXTENDS"}]} for note in NOTES))
    mind.store.close()
    shutil.rmtree(shard_folders(mind)[0])
    mind.open()
    found = mind.recall("invoice", 100)
    assert found.partial
    assert 0 < len(found.hits) < 60
    with pytest.raises(EnvironmentFault, match="--abandon-lost"):
        mind.add("Something new")
    mind.store.rebuild(pb.RebuildRequest(abandon_lost=True))
    assert not mind.recall("invoice").partial
    left = {hit.id for hit in found.hits}
    assert {memory.id for memory in mind.everything()} == left
    assert {link.id for memory in mind.everything() for link in memory.links} <= left


def test_a_write_cut_off_between_two_shards_is_completed(mind, monkeypatch):
    mind.migrate(shards=2)
    apply, calls = Shard.apply, []

    def dying(shard, write):
        calls.append(write)
        if len(calls) == 2:
            raise KeyboardInterrupt
        apply(shard, write)

    monkeypatch.setattr(Shard, "apply", dying)
    with pytest.raises(KeyboardInterrupt):
        mind.import_(*NOTES)
    mind.restart()
    mind.store.upkeep.step()
    assert sorted(mind.ids("invoice", 100)) == ALL


def test_a_served_embedder_takes_over_and_its_key_is_not_stored(mind, stand_in):
    def embeddings(handler):
        """One direction for two words and one for all else, in reverse order."""
        texts = list(enumerate(server.bodies[-1]["input"]))
        data = [
            {"index": n, "embedding": [t in ("cat", "slumber"), t not in ("cat", "slumber")] * 4}
            for n, t in texts
        ]
        handler.send(200, "application/json", json.dumps({"data": data[::-1]}))

    server = stand_in()
    server.replies.append(embeddings)
    mind.import_({"id": "cat", "text": "cat"}, {"id": "sleep", "text": "snoring in bed"})
    assert mind.ids("slumber")[0] == "sleep"
    served = {"spec": "openai:tiny", "base_url": server.url, "key_name": "OPENAI_API_KEY"}
    mind.migrate(embedder=served, api_key="only-in-memory")
    assert mind.ids("slumber")[0] == "cat"
    assert b"only-in-memory" not in bytes_under(mind.path)
    assert server.headers[-1]["authorization"] == "Bearer only-in-memory"
    mind.restart()
    assert mind.recall("slumber").keyword_only


def test_a_memory_without_a_vector_is_found_beside_an_embedder_that_puts_all_texts_close(mind):
    class Close:
        def encode(self, texts):
            if "The vault opens at noon" in texts:
                raise EnvironmentFault("embedder_not_ready", "not now")
            return np.full((len(texts), 16), 0.25, np.float32)

    mind.restart(open_encoder=lambda *_: Close())
    mind.migrate(embedder={"spec": "ollama:close"})
    mind.add("Parking is behind the office")
    vault = mind.add("The vault opens at noon")
    assert vault in mind.capsule("vault opens").ids


def test_an_embedder_that_does_not_work_is_refused_and_changes_nothing(mind, dead_url):
    before = mind.overview()
    with pytest.raises(EnvironmentFault, match="gave no embeddings"):
        mind.migrate(embedder={"spec": "ollama:tiny", "base_url": dead_url})
    assert mind.overview() == before


def fail_at_commit(monkeypatch, number):
    apply, calls = Shard.apply, []

    def failing(shard, write):
        calls.append(write)
        if len(calls) == number:
            raise EnvironmentFault("disk_full", "the disk is full")
        apply(shard, write)

    monkeypatch.setattr(Shard, "apply", failing)


def test_a_move_between_shards_that_is_cut_off_hides_no_memory(mind, monkeypatch):
    mind.restart(open_encoder=lambda *_: None)
    mind.import_(*NOTES)
    mind.store.migrate(pb.MigrateRequest(shards=3))
    fail_at_commit(monkeypatch, 3)
    with pytest.raises(EnvironmentFault):
        mind.store.upkeep.step()
    assert sorted(memory.id for memory in mind.everything()) == ALL


def test_a_write_that_is_completed_after_a_restart_is_reported_to_sharing(mind, monkeypatch):
    mind.restart(open_encoder=lambda *_: None)
    mind.migrate(shards=2)
    fail_at_commit(monkeypatch, 2)
    with pytest.raises(EnvironmentFault):
        mind.import_(*NOTES)
    mind.restart(open_encoder=lambda *_: None)
    mark = mind.store.recent(RecentRequest()).mark
    mind.store.upkeep.step()
    recent = mind.store.recent(RecentRequest(mark=mark, projects=["default"]))
    assert sorted(recent.projects["default"].ids) == ALL
