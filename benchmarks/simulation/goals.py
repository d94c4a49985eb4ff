"""A user who submits, watches and cancels goals on one machine, and what must hold of those goals."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from threading import Thread, Timer
from typing import Any, cast

from benchmarks.simulation import scripted
from benchmarks.simulation.machine import EXCUSED, Machine, Node, Stores
from benchmarks.simulation.scheduler import scheduler
from genesis_cluster.base.enums import enum_name
from genesis_cluster.core.planning.admission import admit
from genesis_cluster.core.planning.goal_run import GoalRun
from genesis_cluster.core.planning.pool import Pool
from genesis_cluster.core.planning.services import Services
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.errors import GenesisError
from genesis_cluster.peers.protocol.lender import LAPSE_SECONDS, lent_id
from genesis_cluster.peers.protocol.orders import ROOTS
from genesis_cluster.stored.goal_pb2 import Event, GoalState
from genesis_cluster.v1.goal_pb2 import Goal, GoalSpec, State, Status
from genesis_cluster.v1.memory_pb2 import ImportRequest, ListMemoriesRequest, Repository
from genesis_cluster.v1.model_pb2 import Provider
from genesis_cluster.v1.peer_pb2 import LendRequest, WorkAmount
from genesis_cluster.v1.workspace_pb2 import File, Snapshot

PROJECT = "shop"
KEYS = {"MODEL_KEY": "simulated"}
ATTEMPTS = 3
WATCH_SECONDS = 5


def _blobs(first_line: bytes) -> list[bytes]:
    """A snapshot's files, and last its listing."""
    files = {scripted.SOURCE: b"# %s\ntotal = 1\n" % first_line, "stock.txt": b"12 apples\n" * 300}
    listed = [File(path=path, digest=digest(text), size=len(text)) for path, text in files.items()]
    return [*files.values(), Snapshot(files=listed).SerializeToString()]


# No more than the cache of trees keeps, since that evicts by the files' real times.
SNAPSHOTS = {name: _blobs(name) for name in (b"base", scripted.GOOD, scripted.CHEAT)}


@dataclass
class Known:
    """What the user has asked of a goal, and has been told."""

    id: str
    spec: GoalSpec
    blobs: list[bytes]
    right_status: Status.ValueType
    is_lent: bool = False
    """A peer sent it. It has no user here, and leaves no episode."""
    accepted: bool = False
    taken_by_peer: bool = False
    may_be_cancelled: bool = False
    checkpoints: set[int] = field(default_factory=set)
    ending: Goal | None = None
    last_version: int = 0
    """That of the checkpoint which ended it."""
    passed_on_at: int | None = None
    """The machine's count of mishaps when memory was last given its episode."""


class GoalUser:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._random = scheduler.stream(f"goals {machine.name}")
        self._goals: dict[str, Known] = {}
        self._threads: list[Thread] = []
        self._lender: GoalUser | None = None
        self._id = self._lender_id = ""
        machine.on_boot += [self.audit, self._observe_checkpoints]
        machine.on_memory_call.append(self._observe_episode)

    def borrow_from(self, lender: "GoalUser", ids: Mapping[Machine, str]) -> None:
        """Once that has agreed, half of this user's goals go there."""
        self._id, self._lender_id = ids[self._machine], ids[lender._machine]
        request = LendRequest(peer=self._id, quota=WorkAmount(goals=100))
        with suppress(GenesisError):
            lender._machine.call(lambda node: node.peers.lend(request))
            self._lender = lender

    def act(self) -> None:
        thread = Thread(target=self._pursue, args=[self.new_goal()])
        self._threads.append(thread)
        thread.start()

    def new_goal(self) -> Known:
        random, name = self._random, f"{self._machine.name}goal{len(self._goals):03}"
        spec = GoalSpec(project=PROJECT, seed=random.getrandbits(32))
        spec.budget.max_seconds = random.choice((2, 60, 60, 60))
        spec.faculties.tools = False
        environment = spec.workspace.environment
        environment.root, environment.test_command = f"/{PROJECT}", "pytest"
        blobs = SNAPSHOTS[b"base"]
        spec.workspace.snapshot = digest(blobs[-1])
        lender = self._lender if random.random() < 0.5 else None
        if random.random() < 0.5:
            head = random.choice((scripted.GOOD, scripted.CHEAT))
            blobs = blobs + SNAPSHOTS[head]
            spec.head = digest(blobs[-1])
            status = Status.STATUS_VERIFIED if head == scripted.GOOD else Status.STATUS_REJECTED
        else:
            solvable = scripted.GOOD in scripted.proposals(spec.seed)
            status = Status.STATUS_VERIFIED if solvable else Status.STATUS_FAILED
            if not lender and random.random() < 0.3:
                spec.models.endpoints.add(provider=Provider.PROVIDER_OPENAI, name="m", key_name="MODEL_KEY")
        if lender:
            spec.on_peer.id, spec.on_peer.head = self._lender_id, spec.head
            (copy := spec.on_peer.workspace).CopyFrom(spec.workspace)
            copy.environment.root, copy.environment.kit.snapshot = ROOTS + PROJECT, copy.snapshot
            there = lent_id(self._id, name)
            scheduler.note(f"{name} is to run on {lender._machine.name}, as {there}")
            lender._goals[there] = Known(there, spec, [], status, is_lent=True, may_be_cancelled=True)
        known = self._goals[name] = Known(name, spec, blobs, status)
        return known

    def outstanding(self) -> tuple[str, str] | None:
        """An invariant that does not hold yet, and why. A stalled goal goes on only when it is watched."""
        if any(thread.is_alive() for thread in self._threads):
            return "every goal ends", f"a user of {self._machine.name} still waits for a goal"
        for known in list(self._goals.values()):
            state = self._machine.call(partial(_stored, known))
            if state and not (
                state.goal.state == State.STATE_DONE if known.is_lent else self._look(known, 0)
            ):
                return "every goal ends", f"{known.id} has not ended"
        if due := self._machine.call(lambda node: node.records.goals.ids_due()):
            return "an episode is passed on once", f"that of {min(due)} is still due"
        return None

    def audit(self, node: Stores) -> None:
        """While nothing else runs."""
        due = node.records.goals.ids_due()
        memories = node.store.page(ListMemoriesRequest(project=PROJECT)).memories
        episodes = Counter(memory.source for memory in memories for _ in range(1 + memory.uses))
        for known in list(self._goals.values()):
            if not (state := _stored(known, node)):
                if known.accepted:
                    scheduler.fail("nothing acknowledged is lost", f"{known.id} is gone")
                continue
            if state.version < (latest := max(known.checkpoints, default=0)):
                detail = f"{known.id} is back at checkpoint {state.version}, from {latest}"
                scheduler.fail("nothing acknowledged is lost", detail)
            if (events := len(node.records.goals.journal(known.id))) != state.version:
                scheduler.fail("stores are sound", f"{known.id} is at {state.version}, with {events} events")
            if known.ending or state.goal.state == State.STATE_DONE:
                self._see_ending(known, state.goal)
                copies = episodes[f"goal {known.id}"]
                if copies > (0 if known.is_lent else 1) or not (copies or known.is_lent or known.id in due):
                    scheduler.fail("an episode is passed on once", f"memory has {copies} of {known.id}")

    # What the user does

    def _pursue(self, known: Known) -> None:
        random = self._random
        in_client = bool(known.spec.head) and not known.spec.on_peer.id and random.random() < 0.5
        # A client never sends an id twice; a node may be sent one again.
        for _ in range(1 if in_client else ATTEMPTS):
            try:
                self._machine.call(
                    partial(self._start_here if in_client else self._submit, known), "missing_blob"
                )
                known.accepted = True
                scheduler.note(f"{known.id} is accepted", "goals accepted")
                break
            except GenesisError as error:
                scheduler.note(f"{known.id} is not accepted: {error.code}")
                scheduler.pause(1)
        else:
            return
        if random.random() < 0.3:
            scheduler.pause(1.5 * random.random() ** 2)
            self._cancel(known)
        while random.random() < 0.7 and not self._look(known, WATCH_SECONDS):
            scheduler.pause(random.random())

    def _submit(self, known: Known, node: Node) -> None:
        def submit() -> None:
            spec = GoalSpec()
            spec.CopyFrom(known.spec)
            node.planner.submit(known.id, spec, KEYS)

        def submit_again() -> None:
            scheduler.note(f"{known.id} is submitted twice", "calls duplicated")
            with suppress(GenesisError):
                submit()

        missing = node.planner.missing_blobs([digest(blob) for blob in known.blobs])
        node.planner.put_blobs([blob for blob in known.blobs if digest(blob) in missing])
        if self._random.random() < 4 * self._machine.repeat_chance:
            Timer(2 * self._random.random() ** 4, submit_again).start()
        submit()

    def _start_here(self, known: Known, node: Node) -> None:
        """As `client/local/` does: under a claim, in the store that it shares with the node."""
        records = node.records
        with records.sparing_blobs():
            records.blobs.put(known.blobs)
            state = admit(known.id, known.spec, records)
            state.repository.CopyFrom(Repository(name=PROJECT, checkout="c0ffee"))
            if not (claim := records.claims.make(known.id)):
                raise AssertionError(f"{known.id} was claimed before it was made")
            try:
                records.goals.add(state)
            except GenesisError:
                claim.let_go()
                raise
        run = GoalRun(state, records, Services(cast(Any, scripted.Sandboxes(records.trees)), Pool()))
        exits_after = self._random.choice((0.2, 60))

        def proceed() -> None:
            exit = Timer(exits_after, run.stop)
            exit.start()
            with suppress(GenesisError):
                run.proceed()
            exit.cancel()
            if run.ended:
                claim.remove()
            else:
                scheduler.note(f"the client leaves {known.id} unfinished", "goals left by their client")
                claim.let_go()

        Thread(target=proceed).start()

    def _cancel(self, known: Known) -> None:
        known.may_be_cancelled = True
        scheduler.note(f"{known.id} is to be cancelled")
        with suppress(GenesisError):
            self._see_ending(known, self._machine.call(lambda node: node.planner.cancel(known.id)))

    def _look(self, known: Known, seconds: float) -> bool:
        """As `genesis watch`. Says whether it has ended."""
        with suppress(GenesisError):
            seen = max(known.checkpoints, default=0)
            _, goal = self._machine.call(lambda node: node.planner.wait(known.id, seen, seconds))
            if goal.missing_keys:
                self._machine.call(lambda node: node.planner.supply_keys(known.id, KEYS))
            if goal.state == State.STATE_DONE:
                self._see_ending(known, goal)
                return True
        return False

    # What is observed

    def _observe_checkpoints(self, node: Stores) -> None:
        store = node.records.goals.checkpoint

        def checkpoint(event: Event, state: GoalState) -> bool:
            if stored := store(event, state):
                self._see_checkpoint(event, state)
            return stored

        vars(node.records.goals).update(checkpoint=checkpoint)

    def _see_checkpoint(self, event: Event, state: GoalState) -> None:
        if state.goal.id not in self._goals:
            scheduler.fail("a lent goal runs once", f"nobody asked for {state.goal.id}")
        known, ends = self._goals[state.goal.id], state.goal.state == State.STATE_DONE
        known.taken_by_peer |= state.peer_accepted
        scheduler.counts["answers from a lender"] += event.HasField("peer_answered")
        outcome = f", which ends it as {enum_name(Status, state.goal.status)}" if ends else ""
        scheduler.note(f"{known.id} #{state.version}: {event.WhichOneof('what')}{outcome}", "checkpoints")
        if known.last_version and (ends or state.version > known.last_version):
            scheduler.fail("a goal ends once", f"{known.id} had ended at #{known.last_version}")
        if state.version in known.checkpoints:
            scheduler.fail("a goal ends once", f"{known.id} has two checkpoints #{state.version}")
        known.checkpoints.add(state.version)
        if ends:
            known.last_version = state.version
            self._see_ending(known, state.goal)

    def _see_ending(self, known: Known, told: Goal) -> None:
        goal = Goal()
        goal.CopyFrom(told)
        # Forgetting a memory takes it out of finished goals too.
        goal.ClearField("recalled")
        status = enum_name(Status, goal.status)
        if known.ending and known.ending != goal:
            scheduler.fail("a goal ends once", f"{known.id} has changed since it ended, and is {status}")
        known.ending = goal
        if goal.HasField("fault"):
            is_right = goal.fault.code in EXCUSED or self._lender_is_excused(known, goal.fault.code)
        else:
            is_right = goal.status == known.right_status or (
                known.may_be_cancelled
                if goal.status == Status.STATUS_CANCELLED
                else max(goal.usage.seconds, goal.peer.usage.seconds) >= known.spec.budget.max_seconds
                and not known.spec.head
            )
        if not is_right:
            scheduler.fail("right result", f"{known.id} is {status}: {'; '.join(goal.reasons)[:200]}")

    def _lender_is_excused(self, known: Known, code: str) -> bool:
        """Once it has taken a goal, neither a lost link nor a crash may cost the answer."""
        if not self._lender:
            return False
        if code == "peer_away":
            return not known.taken_by_peer
        there = self._lender._machine
        return code == "peer_refused" and bool(there.disk.refusals or there.longest_jump > LAPSE_SECONDS)

    def _observe_episode(self, request: object) -> None:
        """Giving it again is right only if the first time may not have counted."""
        if not isinstance(request, ImportRequest):
            return
        if known := self._goals.get(request.memories[0].source.removeprefix("goal ")):
            scheduler.note(f"{known.id}'s episode goes to memory")
            mishaps = self._machine.mishaps + self._machine.disk.refusals
            if known.passed_on_at == mishaps:
                scheduler.fail("an episode is passed on once", f"that of {known.id} goes to memory again")
            known.passed_on_at = mishaps


def _stored(known: Known, node: Stores) -> GoalState | None:
    return node.records.goals.get(known.id)
