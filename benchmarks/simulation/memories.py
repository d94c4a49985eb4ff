"""A user who writes, forgets and shares memories on one machine, and what must hold of them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, cast

from benchmarks.simulation.machine import Machine, Node, Stores
from benchmarks.simulation.scheduler import scheduler
from genesis_cluster.actors.forgetting import Forgetting
from genesis_cluster.errors import GenesisError
from genesis_cluster.v1 import memory_pb2 as pb
from genesis_cluster.v1.peer_pb2 import ShareRequest

PROJECTS = ("shop", "lab")
LABELS = 5
SHARED = "(shared)"
"""The label under which it is noted whether a project is shared."""

Key = tuple[str, str]
"""A project, and the first word of a memory."""


class Promises:
    """For each key, the values that it may have. A write that was not acknowledged may or may not count."""

    def __init__(self) -> None:
        self.possible = defaultdict[Key, set[Hashable]](lambda: {None})
        self.writes = defaultdict[Key, int](int)

    @contextmanager
    def writing(self, values: Mapping[Key, Hashable]) -> Iterator[None]:
        for key, value in values.items():
            self.possible[key].add(value)
            self.writes[key] += 1
        yield
        self.possible.update({key: {value} for key, value in values.items()})
        scheduler.counts["memory writes acknowledged"] += 1


class MemoryUser:
    """It makes one call at a time."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.promises = Promises()
        self._random = scheduler.stream(f"memories {machine.name}")
        self._texts = 0
        machine.on_boot.append(self.audit)

    def act(self) -> None:
        actions: tuple[Callable[[str], None], ...]
        actions = (self._import, self._remember, self._forget, self._reshard, self._share_or_withdraw)
        [action] = self._random.choices(actions, (8, 2, 3, 1, 2))
        [project] = self._random.choices(PROJECTS, (3, 1))
        try:
            action(project)
        except GenesisError as error:
            scheduler.note(f"{self.machine.name} did not acknowledge that: {error.code}")

    def share(self, project: str, *, withdraw: bool = False) -> None:
        scheduler.note(f"{self.machine.name} is to {'unshare' if withdraw else 'share'} {project}")
        request = ShareRequest(project=project, withdraw=withdraw)
        with self.promises.writing({(project, SHARED): None if withdraw else True}):
            self.machine.call(lambda node: node.peers.share(request), "not_shared")

    def audit(self, node: Stores) -> None:
        """While no call is under way."""
        held = texts_from("", node)
        for key in sorted(held.keys() | self.promises.possible.keys()):
            is_mine = key[1] != SHARED and not key[1].startswith("goal-")
            if is_mine and held.get(key) not in self.promises.possible[key]:
                detail = f"{self.machine.name} holds {brief(held.get(key))} as {'/'.join(key)}"
                scheduler.fail("nothing acknowledged is lost", detail)

    def _import(self, project: str) -> None:
        labels = self._random.sample(range(LABELS), self._random.randint(1, 3))
        texts = {(project, f"m{label}"): self._text(f"m{label}") for label in labels}
        memories = [
            pb.Memory(id=label, text=text, kind=pb.KIND_KNOWLEDGE) for (_, label), text in texts.items()
        ]
        scheduler.note(
            f"{self.machine.name} is to import into {project}: {', '.join(map(brief, texts.values()))}"
        )
        request = pb.ImportRequest(project=project, memories=memories)
        with self.promises.writing(texts):
            self.machine.call(lambda node: node.memory.import_(request))

    def _remember(self, project: str) -> None:
        """Without an id, so only the request's own keeps a repeated call from making a second memory."""
        label = f"fact{self._texts}"
        request = pb.RememberRequest(project=project, text=self._text(label), request_id=label)
        scheduler.note(f"{self.machine.name} is to remember in {project}: {brief(request.text)}")
        with self.promises.writing({(project, label): request.text}):
            self.machine.call(lambda node: node.memory.remember(request))

    def _forget(self, project: str) -> None:
        held = [key[1] for key, values in self.promises.possible.items() if key[0] == project and any(values)]
        if labels := [label for label in held if label.startswith("m")]:
            request = pb.ForgetRequest(project=project, id=self._random.choice(labels))
            scheduler.note(f"{self.machine.name} is to forget {project}/{request.id}")
            with self.promises.writing({(project, request.id): None}):
                self.machine.call(partial(_forget, request), "unknown_memory")

    def _reshard(self, project: str) -> None:
        request = pb.MigrateRequest(shards=self._random.randint(1, 3))
        scheduler.note(f"{self.machine.name} is to have {request.shards} shards")
        self.machine.call(lambda node: node.memory.migrate(request))

    def _share_or_withdraw(self, project: str) -> None:
        with suppress(GenesisError):
            self.share(project, withdraw=self.promises.possible[project, SHARED] == {True})

    def _text(self, label: str) -> str:
        """Some need a page of their own."""
        self._texts += 1
        return (
            f"{label} v{self._texts} " + "and so on " * self._random.choice((1, 1, 1, 1, 1, 1, 20, 250)) + "."
        )


def _forget(request: pb.ForgetRequest, node: Node) -> None:
    unused = cast(Any, None)
    Forgetting(node.home, node.memory, node.records, unused, lambda: node.peers, unused).forget(request)


def texts_from(origin: str, node: Stores) -> dict[Key, str]:
    """Those of a peer, or with no origin the machine's own. An episode's label is its id."""
    held: dict[Key, str] = {}
    for project in PROJECTS:
        for memory in node.store.page(pb.ListMemoriesRequest(project=project)).memories:
            if memory.origin == origin:
                label = (
                    memory.id.partition("@")[0] if memory.kind == pb.KIND_EPISODE else memory.text.split()[0]
                )
                if (project, label) in held:
                    scheduler.fail("a repeated call counts once", f"{project}/{label} is held twice")
                held[project, label] = memory.text
    return held


def brief(text: object) -> str:
    return " ".join(str(text).split()[:2]) if text else "nothing"
