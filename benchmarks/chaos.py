"""Kills actors and machines, and cuts a worker off, while goals and memories are being sent.

It needs root and iproute2, and builds its three machines from namespaces.
"""

import argparse
import itertools
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from random import Random
from threading import Event, Thread

from benchmarks.harness import PYTEST, write_files
from genesis_cluster.base.home import Home
from genesis_cluster.client import Client
from genesis_cluster.config import Settings
from genesis_cluster.core.planning.machine import step
from genesis_cluster.core.planning.records import Records
from genesis_cluster.errors import GenesisError
from genesis_cluster.stored.goal_pb2 import GoalState
from genesis_cluster.v1.goal_pb2 import State, Status
from tests.deployment.hosts import Host, Network
from tests.instance import BUGGY, TESTS, eventually

ACTORS = ("planner", "evaluator", "sandbox", "memory", "dream", "model")
IN_FLIGHT = 3
MODEL = "embedded:HuggingFaceTB/SmolLM2-135M-Instruct"
TASK = """
budget: {candidates: 1, tokens: 160}
tasks: [{id: a, version: 1, goal: a, hidden: [{input: 1, output: 1}]}]
"""


class Cluster:
    def __init__(self, network: Network) -> None:
        self.head, *self.workers = map(network.add, ("head", "worker1", "worker2"))
        self.home = Home(self.head.home / ".local/share/genesis")
        self.folder = network.client
        for host in network.hosts:
            (host.home / ".ray").mkdir()
            (host.home / ".ray/auth_token").write_text("only for this benchmark")
        (self.head.home / "ray_bootstrap_config.yaml").write_text("{}\n")
        (self.head.home / ".cache").symlink_to(Path.home() / ".cache")
        self.start()

    def start(self) -> None:
        self.head.run("ray start --head --port=6379 --num-cpus=0 --include-dashboard=false")
        self.head.run("GENESIS_WORKERS=2 GENESIS_TOKEN=chaos genesis up --address auto --listen 0.0.0.0:7443")
        for worker in self.workers:
            self.join(worker)

    def join(self, worker: Host) -> None:
        worker.crash()
        worker.boot()
        worker.run(f"ray start --address={self.head.address}:6379 --num-cpus=1")

    def client(self, model: str = "none") -> Client:
        remote = {"node": f"{self.head.address}:7443", "token": "chaos", "cert": str(self.home.certificate)}
        return Client(self.folder / "home", Settings(model=model, **remote))

    def kill_actor(self, kind: str, random: Random) -> None:
        with self.client(MODEL) as client:
            if kind == "dream":
                Thread(target=_quietly, args=[self.client().learning.dream], daemon=True).start()
            if kind == "model":
                created = client.experiments.create(write_files(self.folder, {"t.yaml": TASK}) / "t.yaml")
                Thread(
                    target=_quietly, args=[lambda: self.client().experiments.finish(created.id)], daemon=True
                ).start()
            actor = random.choice(
                eventually(lambda: [a for a in client.status().actors if a.kind == kind], 180)
            )
        next(host for host in (self.head, *self.workers) if host.address == actor.host).run(
            f"kill -9 {actor.pid}"
        )

    def crash_worker(self, random: Random) -> None:
        self.join(random.choice(self.workers))

    def crash_head(self, random: Random) -> None:
        self.head.crash()
        self.head.boot()
        self.start()

    def cut_off_worker(self, random: Random, seconds: float) -> None:
        (worker := random.choice(self.workers)).connect(False)
        time.sleep(seconds)
        worker.connect(True)
        # Ray does not take back a machine that it has declared dead.
        if seconds > 10:
            self.join(worker)


def _quietly(work: Callable[[], object]) -> None:
    with suppress(GenesisError):
        work()


class Traffic:
    """Keeps goals and writes in flight, and notes those that were acknowledged."""

    def __init__(self, cluster: Cluster) -> None:
        self.goals: dict[str, bytes] = {}
        """Each with its result as it was first seen."""
        self.memories: dict[str, str] = {}
        self._cluster, self._numbers, self._ending = cluster, itertools.count(), Event()
        self._threads = [
            Thread(target=self._repeat, args=[work]) for work in (*[self._solve] * IN_FLIGHT, self._write)
        ]
        for thread in self._threads:
            thread.start()

    def end(self) -> None:
        self._ending.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, work: Callable[[Client, int], None]) -> None:
        while not self._ending.wait(0.5):
            with suppress(GenesisError), self._cluster.client() as client:
                work(client, next(self._numbers))

    def _solve(self, client: Client, number: int) -> None:
        repo = write_files(
            self._cluster.folder / f"r{number}",
            {"shapes.py": f"{BUGGY}# {number}\n", "test_shapes.py": TESTS},
        )
        goal_id = client.solve(repo=repo, test=PYTEST).id
        self.goals[goal_id] = b""
        while not self.goals[goal_id]:
            with suppress(GenesisError):
                self.goals[goal_id] = client.wait(goal_id).SerializeToString()

    def _write(self, client: Client, number: int) -> None:
        text = f"Parcel {number} was sent."
        self.memories[client.memory("chaos").remember(text).id] = text


def endings(records: Records, state: GoalState) -> int:
    """How many of the journal's events end the goal, or come after its end, when they are played again."""
    replayed, count = GoalState(spec=state.spec), 0
    for event in records.goals.journal(state.goal.id):
        replayed, _ = step(replayed, event)
        count += replayed.goal.state == State.STATE_DONE
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="of 27 faults each")
    rounds, random = parser.parse_args().rounds, Random(0)
    with tempfile.TemporaryDirectory() as folder:
        network = Network(Path(folder))
        try:
            cluster = Cluster(network)
            faults: list[tuple[str, Callable[[Random], None]]] = [
                *((kind, lambda random, kind=kind: cluster.kill_actor(kind, random)) for kind in ACTORS * 4),
                ("worker machine", cluster.crash_worker),
                ("head machine", cluster.crash_head),
                ("partition", lambda random: cluster.cut_off_worker(random, next(lengths))),
            ]
            lengths, traffic, began = itertools.cycle((45, 8)), Traffic(cluster), time.monotonic()
            plan = random.sample(faults * rounds, len(faults) * rounds)
            try:
                for name, fault in plan:
                    time.sleep(random.uniform(2, 6))
                    fault(random)
                    print(f"{time.monotonic() - began:.0f} s: {name}; {len(traffic.goals)} goals", flush=True)
            finally:
                traffic.end()
            with cluster.client() as client:
                stored = {memory.id: memory.text for memory in client.memory("chaos").export()}
            cluster.head.run("genesis down")
        finally:
            network.close()
        records = Records(cluster.home)
        states = {state.goal.id: state for state in records.goals.newest_first()}
        problems = {
            "goals lost": sum(goal not in states for goal in traffic.goals),
            "results changed": sum(
                g in states and states[g].goal.SerializeToString() != seen
                for g, seen in traffic.goals.items()
            ),
            "goals that did not end exactly once": sum(
                endings(records, states[g]) != 1 for g in traffic.goals if g in states
            ),
            "memories lost": sum(stored.get(name) != text for name, text in traffic.memories.items()),
        }
    print(f"{len(plan)} faults: {dict(Counter(name for name, _ in plan))}")
    ended = Counter(
        (Status.Name(states[g].goal.status), states[g].goal.fault.code) for g in traffic.goals if g in states
    )
    print(f"acknowledged: {len(traffic.goals)} goals {dict(ended)}, and {len(traffic.memories)} memories")
    print(problems)
    sys.exit(any(problems.values()))


if __name__ == "__main__":
    main()
