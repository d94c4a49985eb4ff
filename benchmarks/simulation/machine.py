"""One machine: the objects that a node's actors hold, wired as there, on a disk and a clock of its own."""

from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import Any, TypeVar, cast

from benchmarks.simulation import scripted, threads
from benchmarks.simulation.disk import Disk
from benchmarks.simulation.network import network
from benchmarks.simulation.scheduler import Process, scheduler
from genesis_cluster.actors.forgetting import withdraw
from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.checking import check_pages, refuse_lost_stores
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.faults import Damage
from genesis_cluster.base.storage.pages import STORE_FILE, Pages
from genesis_cluster.core.planning.planner import Planner
from genesis_cluster.core.planning.pool import Pool
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Services
from genesis_cluster.core.workspace import trees
from genesis_cluster.errors import GenesisError, TransientFault, from_os_error
from genesis_cluster.faculties.learning.schemas.library import Library
from genesis_cluster.faculties.memory.store import MemoryStore
from genesis_cluster.internal.lending_pb2 import Borrowing, PeerNews
from genesis_cluster.peers.goal_access import GoalAccess
from genesis_cluster.peers.peers import Peers

T = TypeVar("T")

# The errors that the faults explain. Any other is a bug.
EXCUSED = {"disk_full", "cannot_write", "answer_lost", "node_down"}
TIDY_SECONDS = 2
LONGEST_DOWNTIME = 1


class Stores:
    """A machine's goals and memories, opened and audited. Nothing runs on them yet."""

    def __init__(self, machine: "Machine") -> None:
        self.home = home = Home(machine.disk.path)
        self.records = Records(home)
        self.store = MemoryStore(
            home.memory,
            open_encoder=lambda embedder, key: scripted.Encoder(),
            withdraw=partial(withdraw, home, self.records),
            open_reranker=lambda: None,
        )
        for audit in machine.on_boot:
            audit(self)


class Node(Stores):
    """What lasts for one boot."""

    def __init__(self, machine: "Machine") -> None:
        super().__init__(machine)
        self.store.start_upkeep()
        self.memory = cast(MemoryStore, _Actor(self.store, machine))
        sandboxes = cast(Any, scripted.Sandboxes(self.records.trees))
        self._is_up = Event()
        services = Services(
            sandboxes,
            Pool([sandboxes]),
            lambda endpoints, keys: cast(Any, scripted.Model()),
            self.memory,
            lenders=self,
        )
        self.planner = Planner(self.records, services, max_running=2)
        library = Library(Database(self.home.learning))
        self.peers = Peers(self.home, self.memory, library, GoalAccess(self.records, self.planner))
        self._is_up.set()
        Thread(target=self._supervise).start()

    def advance(self, borrowing: Borrowing) -> PeerNews:
        self._is_up.wait()
        return self.peers.borrowing.advance(borrowing)

    def _supervise(self) -> None:
        """As `node/supervision.py`, which tidies less often."""
        while True:
            for chore in (*[self.planner.follow_clients] * TIDY_SECONDS, self.planner.tidy):
                scheduler.pause(1)
                with suppress(GenesisError):
                    checked(chore)


class _Actor:
    """Calls as Ray makes them: the request is copied, a call may run twice, and its answer may be lost."""

    def __init__(self, target: object, machine: "Machine") -> None:
        self._target = target
        self._machine = machine

    def __getattr__(self, name: str) -> Callable[[Any], Any]:
        method, machine = getattr(self._target, name), self._machine

        def call(request: Any) -> Any:
            for listener in machine.on_memory_call:
                listener(request)
            answer = method(deepcopy(request))
            if machine.random.random() < machine.repeat_chance:
                scheduler.note(f"memory's {name} runs twice", "calls duplicated")
                answer = method(deepcopy(request))
            if machine.random.random() < machine.repeat_chance / 2:
                scheduler.note(f"the answer to memory's {name} is lost", "answers lost")
                machine.mishaps += 1
                raise TransientFault("answer_lost", "the actor died before it answered")
            return answer

        return call


class Machine:
    def __init__(self, name: str) -> None:
        self.name = name
        self.random = scheduler.stream(f"machine {name}")
        self.disk = Disk(Path(f"{name}.0"), self.crash)
        self.clock_error = 0.0
        self.longest_jump = 0.0
        self.repeat_chance = 0.0
        self.loses_power = False
        """At its next crash. Otherwise only its process is killed."""
        self.power_cuts = 0
        self.mishaps = 0
        """How often something has happened after which a call is rightly made again."""
        self.on_boot: list[Callable[[Stores], None]] = []
        """These see the stores before anything writes to them."""
        self.on_memory_call: list[Callable[[object], None]] = []
        self.process = Process(name, self, alive=False)
        self.node: Node | None = None
        self._boots = 0
        self._calls: list[Future[Any]] = []
        self._outside = scheduler.strand.process

    def start(self) -> None:
        self.process = Process(self.disk.path.name, self)
        scheduler.spawn(self.process, self._boot)

    def crash(self) -> None:
        """It starts again by itself. A thread of its own does not return from this."""
        process, power_cut = self.process, self.loses_power
        if not process.alive:
            return
        kind = "power cuts" if power_cut else "kills"
        scheduler.note(f"{self.name} {'loses power' if power_cut else 'is killed'}", kind)
        self.stop()
        scheduler.spawn(self._outside, partial(self._restart, power_cut))
        if scheduler.strand.process is process:
            scheduler.halt()

    def stop(self) -> None:
        self.node, self.disk.fuse = None, 0
        self.mishaps += 1
        threads.end(self.process)
        network.drop(self.process, silently=self.loses_power)
        calls, self._calls = self._calls, []
        scheduler.spawn(self._outside, lambda: [_settle(call, _down()) for call in calls])

    def call(self, work: Callable[[Node], T], *expected: str) -> T:
        """From a user, in a thread of the node's. `expected` are the error codes that are no bug."""
        if not (node := self.node):
            raise _down()
        answer: Future[T] = Future()

        def serve() -> None:
            outcome: object
            try:
                outcome = checked(partial(work, node), *expected)
            except GenesisError as error:
                outcome = error
            scheduler.spawn(self._outside, partial(_settle, answer, outcome))

        self._calls.append(answer)
        scheduler.spawn(self.process, serve)
        return answer.result()

    def check_stores(self) -> None:
        """As `genesis doctor` does, while the machine is down."""
        home, named = self.disk.path, list[str]()
        stores = sorted(str(file.parent.relative_to(home)) for file in home.rglob(STORE_FILE))
        try:
            for store in stores:
                with (home / store / STORE_FILE).open("rb") as file:
                    named += check_pages(Pages(file), store).shards
            refuse_lost_stores(home, named, stores)
        except (Damage, GenesisError) as error:
            scheduler.fail("stores are sound", f"{home / store}: {error}")

    def move_disk(self, *, power_cut: bool) -> None:
        self._boots += 1
        self.power_cuts += power_cut
        self.disk.move(Path(f"{self.name}.{self._boots}"), power_cut=power_cut)

    def _restart(self, power_cut: bool) -> None:
        scheduler.pause(LONGEST_DOWNTIME * self.random.random())
        self.move_disk(power_cut=power_cut)
        self.start()

    def _boot(self) -> None:
        try:
            self.node = checked(partial(Node, self))
            scheduler.note("is up")
        except GenesisError as error:
            scheduler.note(f"cannot start: {error.code}")
            self.loses_power = False
            self.stop()
            scheduler.spawn(self._outside, partial(self._restart, False))
            scheduler.halt()


def install() -> None:
    vars(trees).update(boot_id=_boot_id)


def _boot_id() -> bytes:
    machine = scheduler.strand.process.machine
    assert machine
    return b"boot %d" % machine.power_cuts


def checked(work: Callable[[], T], *expected: str) -> T:
    """It may raise only what a fault explains."""
    try:
        try:
            return work()
        except OSError as error:
            raise from_os_error(error) from error
    except GenesisError as error:
        if error.code not in (*EXCUSED, *expected):
            damaged = error.code in ("damaged_store", "shard_lost", "catalogue_lost")
            problem = error.message.partition("\n")[0]
            scheduler.fail("stores are sound" if damaged else "no bug", f"{error.code}: {problem}")
        raise


def _down() -> GenesisError:
    return TransientFault("node_down", "the node does not answer")


def _settle(call: Future[Any], outcome: object) -> None:
    if call.done():
        return
    # An answer and a crash may come at once.
    with suppress(InvalidStateError):
        if isinstance(outcome, GenesisError):
            call.set_exception(outcome)
        else:
            call.set_result(outcome)
