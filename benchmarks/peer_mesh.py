"""Five paired nodes write at once, through partitions and crashes. All must end with the same records.

A partition closes connections. Silent packet loss is left to `benchmarks.simulation`.
"""

import argparse
import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import combinations, count
from random import Random
from threading import Event, Lock

from benchmarks.harness import fresh_node
from benchmarks.peer_relay import HOST, Relay, invite_through, is_synced
from genesis_cluster.client import Client
from genesis_cluster.errors import InputError
from genesis_cluster.v1.memory_pb2 import ListMemoriesRequest, Memory

NODES = 5
PROJECT = "shared"
# Below the ports that Ray and the kernel hand out, so that a node that restarts finds its own free.
FIRST_PORT = 7701
WRITES = {"add": 5, "edit": 3, "delete": 2}
CONVERGE_SECONDS = 60

Name = tuple[str, str]
"""A record's origin, and its id there."""


class Member:
    """A node, and what its acknowledged writes say that everyone should hold of it."""

    def __init__(self, client: Client) -> None:
        self.client = client
        client.peers.share(PROJECT)
        self.id = client.peers.overview().id
        self.texts: dict[str, str] = {}
        self.writes = Counter[str]()
        self.turn = Lock()
        """Held to keep the writer from starting a node that is meant to be down."""
        self.seen: set[Name] = set()
        self.seen_to_go: set[Name] = set()
        self.came_back: set[Name] = set()

    def keep_writing(self, random: Random, deleted: set[Name], stop: Event) -> None:
        for step in count():
            if stop.wait(random.uniform(0, 0.4)):
                return
            with self.turn:
                self._write(step, random, deleted)
                if step % 5 == 0:
                    self.look(deleted)

    def _write(self, step: int, random: Random, deleted: set[Name]) -> None:
        [kind] = random.choices([*WRITES], [*WRITES.values()]) if self.texts else ["add"]
        name = f"r{step}" if kind == "add" else random.choice(sorted(self.texts))
        memory = self.client.memory(PROJECT)
        if kind == "delete":
            try:
                memory.forget(name)
            except InputError as error:
                # The client repeats a call whose answer a crash took.
                if error.code != "unknown_memory":
                    raise
            del self.texts[name]
            deleted.add((self.id, name))
        else:
            text = f"Note {name} was written at step {step}, and drew {random.randrange(10**6)}."
            memory.import_([Memory(id=name, text=text)])
            self.texts[name] = text
        self.writes[kind] += 1

    def look(self, deleted: set[Name]) -> dict[Name, str]:
        """All that it holds. Notes any deleted record that was here, went, and is here again."""
        doomed = deleted.copy()
        # `export` leaves out what peers sent.
        memories = self.client.memory(PROJECT)._pages(ListMemoriesRequest(project=PROJECT))
        held = {(each.origin or self.id, each.id.partition("@")[0]): each.text for each in memories}
        self.came_back |= self.seen_to_go & held.keys()
        self.seen_to_go |= (self.seen & doomed) - held.keys()
        self.seen |= held.keys()
        return held

    def restart(self, seconds: float = 0) -> None:
        with self.turn:
            self.client.down()
            time.sleep(seconds)
            self.client.up()

    def kill(self, kind: str) -> None:
        """Its writer goes on meanwhile."""
        while not (pid := self._pid_of(kind)):
            time.sleep(0.2)
        os.kill(pid, signal.SIGKILL)
        self.client.up()

    def _pid_of(self, kind: str) -> int:
        status = self.client.up()
        return status.pid if kind == "node" else next((a.pid for a in status.actors if a.kind == kind), 0)


def pair(members: Sequence[Member]) -> dict[tuple[int, int], Relay]:
    relays = {link: Relay() for link in combinations(range(NODES), 2)}
    for (inviter, joiner), relay in relays.items():
        invite = invite_through(relay, members[inviter].client, f"{HOST}:{FIRST_PORT + inviter}")
        members[joiner].client.peers.join(invite)
    return relays


def partition(relays: Mapping[tuple[int, int], Relay], side: Sequence[int]) -> None:
    """Cut `side` off from the rest, and heal every other link."""
    for (one, other), relay in relays.items():
        (relay.cut if (one in side) != (other in side) else relay.heal)()


def wrong_records(members: Sequence[Member], deleted: set[Name]) -> list[str]:
    expected = {(each.id, name): text for each in members for name, text in each.texts.items()}
    return [
        f"{member.id} has {held.get(name)!r} for {name}, not {expected.get(name)!r}"
        for member in members
        for held in [member.look(deleted)]
        for name in sorted(held.keys() | expected.keys())
        if held.get(name) != expected.get(name)
    ]


def disturb(members: Sequence[Member], relays: Mapping[tuple[int, int], Relay], random: Random) -> None:
    """One round: each kind of fault once, each under a new partition."""
    faults: dict[str, Callable[[Member], None]] = {
        "restart": lambda member: member.restart(seconds=2),
        "SIGKILL node": lambda member: member.kill("node"),
        "SIGKILL peer actor": lambda member: member.kill("peer"),
        "SIGKILL memory actor": lambda member: member.kill("memory"),
    }
    for name in random.sample(sorted(faults), len(faults)):
        side, victim = random.sample(range(NODES), random.randint(1, 2)), random.randrange(NODES)
        print(f"  {side} cut off; {name} at {victim}", flush=True)
        partition(relays, side)
        faults[name](members[victim])
        time.sleep(random.uniform(2, 5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="fixes the writes and faults, not their timing")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    deleted: set[Name] = set()
    with ExitStack() as stack, ThreadPoolExecutor(NODES) as threads:
        members = [Member(stack.enter_context(fresh_node())) for _ in range(NODES)]
        relays, stop, random = pair(members), Event(), Random(options.seed)
        writers = [threads.submit(m.keep_writing, Random(random.random()), deleted, stop) for m in members]
        try:
            for _ in range(options.rounds):
                disturb(members, relays, random)
        finally:
            stop.set()
        for writer in writers:
            writer.result()
        print(f"writes: {dict(sum((each.writes for each in members), Counter()))}")
        print(f"before healing: {len(wrong_records(members, deleted))} copies missing, stale or undeleted")

        partition(relays, ())
        began = time.monotonic()
        while (wrong := wrong_records(members, deleted)) and time.monotonic() < began + CONVERGE_SECONDS:
            time.sleep(0.5)
        print(f"{time.monotonic() - began:.1f} s after healing, with no call to sync: {len(wrong)} wrong")

        # If anything could bring a deleted record back, it is a replay of every sequence.
        list(threads.map(Member.restart, members))
        for member in members:
            member.client.peers.sync(from_start=True)
        wrong += [f"{each.id} did not reach every peer" for each in members if not is_synced(each.client)]
        wrong += wrong_records(members, deleted)
        wrong += [f"{name} came back at {each.id}" for each in members for name in each.came_back]
        print(
            f"after restarts and a sync from the start: {sum(len(each.texts) for each in members)} records,"
            f" {len(deleted)} deleted, {sum(len(each.seen_to_go) for each in members)} copies seen to go,"
            f" {len(wrong)} wrong"
        )
    sys.exit("\n".join(wrong[:40]) or 0)


if __name__ == "__main__":
    main()
