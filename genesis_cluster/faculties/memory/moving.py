"""Moves memories from one project to another."""

from collections.abc import Collection

from genesis_cluster.faculties.memory import listings
from genesis_cluster.faculties.memory.linking import LINKED_KINDS, unlink
from genesis_cluster.faculties.memory.shards import Shards


def move_memories(shards: Shards, source: bytes, target: bytes, only: Collection[str] = ()) -> int:
    """With their vectors, uses and links to one another. Peers' memories follow when they are next sent.

    They are written before they are deleted, and doing it again after a crash stores nothing twice.
    """
    with shards.lock:
        listed = shards.listed(source + listings.ALL)
        records = [each for each in listed if not each.memory.origin and (not only or each.memory.id in only)]
        ids = {each.memory.id: each.memory.id for each in records}
        with shards.writing(target) as batch:
            batch.fetch(ids)
            for record in records:
                # Imported ids are unique only within a project.
                if (there := batch.get(name := record.memory.id)) and there.order != record.order:
                    ids[name] = listings.hashed(f"{source.hex()} {name}").hex()[:12]
            batch.fetch(ids.values())
            for record in records:
                memory = record.memory
                links = [link for link in memory.links if link.id in ids]
                for link in links:
                    link.id = ids[link.id]
                memory.ClearField("links")
                memory.links.extend(links)
                memory.id, record.project = ids[memory.id], target
                record.unlinked = memory.kind in LINKED_KINDS
                batch.put(record)
        with shards.writing(source) as batch:
            batch.fetch(ids)
            for name in ids:
                record = batch.require(name)
                unlink(batch, record, list(record.memory.links))
                batch.delete(name)
    return len(ids)
