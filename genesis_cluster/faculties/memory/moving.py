"""Moves memories from one project to another."""

from collections.abc import Collection

from genesis_cluster.faculties.memory import listings
from genesis_cluster.faculties.memory.linking import LINKED_KINDS, unlink
from genesis_cluster.faculties.memory.shards import Shards


def move_memories(
    shards: Shards, source: bytes, target: bytes, only: Collection[str] = (), *, with_peers: bool
) -> int:
    """With their vectors, uses and links to one another.

    A peer withdraws a memory by its project's name and its id. So peers' memories move only `with_peers`,
    when that name is about to stand for the target, and only if all of them can keep their ids.

    They are written before they are deleted, and doing it again after a crash stores nothing twice.
    """
    with shards.lock:
        listed = shards.listed(source + listings.ALL)
        received = {each.memory.id: each.order for each in listed if each.memory.origin}
        taken = any(there.order != received[name] for name, there in shards.get(target, received).items())
        staying = () if with_peers and not taken else received
        records = [r for r in listed if r.memory.id not in staying and (not only or r.memory.id in only)]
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
