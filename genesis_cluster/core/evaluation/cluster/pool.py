"""The members of a cluster: which one takes a request, and when one is started or stopped.

A request hardly ever waits here, since the planner starts only as many verdicts as there are slots, and a
search's time would run meanwhile. Parts of suites take only what room is left.
"""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from threading import Condition, Thread

from genesis_cluster.base.telemetry import metrics
from genesis_cluster.core.evaluation.cluster.member import Member
from genesis_cluster.core.evaluation.cluster.places import HEAD, Host, Needs, Place
from genesis_cluster.core.evaluation.runs import AT_ONCE
from genesis_cluster.errors import EnvironmentFault, GenesisError, Interrupted, TransientFault
from genesis_cluster.internal.evaluation_pb2 import Machine

log = logging.getLogger(__name__)

HOSTS_SECONDS = 3.0
"""How long a list of the cluster's machines is taken to be true."""
START_SECONDS = 60.0
"""How long a request waits for a member to start, before it makes do with another or with the head."""
RESTING_SECONDS = 30.0
"""How long a host whose member could not start is left alone."""
WISH_SECONDS = 10.0
MOST_CALLS_FOR_A_SLOT = 4
SLOTS_OF_A_LONE_HEAD = 2
# The last member spares the next goal a start.
LAST_STAYS_LONGER = 10


@dataclass(frozen=True)
class MemberSource:
    hosts: Callable[[], list[Host]]
    """The head is among them if it offers CPUs."""
    start: Callable[[Host], Member]
    """Returns at once, before the member has started."""
    stop: Callable[[Member], None]
    ask_for_cpus: Callable[[int], None]
    """Has the cluster grow to so many. Zero withdraws the request."""


class MemberPool:
    def __init__(
        self,
        head: Member,
        machine: Machine,
        head_cores: int,
        source: MemberSource,
        most_slots: int,
        spare_seconds: float,
    ) -> None:
        """`head` runs on the node's machine, and takes what no other member can."""
        self._head = Place(Host(HEAD, "", 0, trusted=True), head, machine)
        self._code, self._head_cores = machine.code, head_cores
        self._source, self._most_slots, self._spare_seconds = source, most_slots, spare_seconds
        self._changed = Condition()
        self._places = {HEAD: self._head}
        self._hosts: dict[str, Host] = {}
        self._listed_at = -math.inf
        self._machines: dict[str, Machine] = {}
        """What each host's last member said."""
        self._resting: dict[str, float] = {}
        self._goals = self._asked_for = 0
        self._wishes: deque[tuple[float, int]] = deque()
        """When splits found too little room, and for how many parts."""
        self._released: deque[str] = deque(maxlen=4096)

    @property
    def head_kind(self) -> str:
        return self._head.kind

    def expect(self, goals: int) -> int:
        """Make room for so many goals. Returns how many verdicts can run now."""
        self._goals = goals
        if goals:
            self._list_hosts()
        with self._changed:
            self._start_enough()
            if not (self._head.host.slots or any(map(self._is_willing, self._hosts.values()))):
                return SLOTS_OF_A_LONE_HEAD
            return max(1, min(self._most_slots, sum(place.host.slots for place in self._ready())))

    def adjust(self) -> None:
        """Call it about once a second, from one thread."""
        if not (self._goals or self._asked_for or self._wishes or len(self._places) > 1):
            return
        self._list_hosts()
        with self._changed:
            self._start_enough()
            for place in [place for place in self._places.values() if place is not self._head]:
                patience = self._spare_seconds * (LAST_STAYS_LONGER if len(self._places) == 2 else 1)
                is_spare = place.machine and self._slots() - place.host.slots >= min(
                    self._goals, self._most_slots
                )
                if is_spare and (idle := place.idle_seconds) is not None and idle >= patience:
                    self._remove(place)
            cpus = self._cpus_to_ask_for()
        if cpus != self._asked_for:
            self._source.ask_for_cpus(cpus)
            self._asked_for = cpus

    @contextmanager
    def place(self, lease_id: str, needs: Needs) -> Iterator[Place]:
        """On a machine of the kind that is needed, if any is left. Raises Interrupted once released."""
        deadline = time.monotonic() + START_SECONDS
        while True:
            self._list_hosts()
            with self._changed:
                if lease_id in self._released:
                    raise Interrupted
                place = self._choose(needs, may_wait=time.monotonic() < deadline)
                if place and place.calls < self._most_calls(place):
                    place.calls += 1
                    place.leases.add(lease_id)
                    place.had_hidden_tests |= needs.hidden_tests
                    break
                self._changed.wait(HOSTS_SECONDS)
        try:
            with self._noticing_loss(place):
                yield place
        finally:
            with self._changed:
                place.calls, place.used_at = place.calls - 1, time.monotonic()
                self._changed.notify_all()

    def room_for_parts(self, kind: str, wanted: int) -> int:
        self._list_hosts()
        needs = Needs(kind=kind)
        with self._changed:
            while (lacking := wanted - sum(p.room_for_parts for p in self._meeting(needs))) > 0:
                if not self._start_one(needs):
                    self._wishes.append((time.monotonic(), lacking))
                    break
            return min(wanted, sum(place.room_for_parts for place in self._meeting(needs) if place.machine))

    @contextmanager
    def place_for_part(self, kind: str) -> Iterator[Place | None]:
        with self._changed:
            roomy = [place for place in self._ready() if place.kind == kind and place.room_for_parts]
            place = max(roomy, key=lambda each: each.room_for_parts / each.host.slots, default=None)
            if place:
                place.parts += 1
        if place is None:
            yield None
            return
        try:
            with self._noticing_loss(place):
                yield place
        finally:
            with self._changed:
                place.parts, place.used_at = place.parts - 1, time.monotonic()

    def release(self, lease_id: str) -> None:
        with self._changed:
            self._released.append(lease_id)
            served = [place for place in self._places.values() if lease_id in place.leases]
            for place in served:
                place.leases.remove(lease_id)
            self._changed.notify_all()
        for place in served:
            # A member that has died holds nothing to release.
            with suppress(TransientFault), self._noticing_loss(place):
                place.member.release(lease_id)

    def release_all(self) -> None:
        with self._changed:
            leases = {lease_id for place in self._places.values() for lease_id in place.leases}
        for lease_id in leases:
            self.release(lease_id)

    def _choose(self, needs: Needs, may_wait: bool) -> Place | None:
        if not needs.portable:
            return self._head
        like = [place for place in self._meeting(needs) if place.machine]
        if needs.hidden_tests_later:
            trusted = {place.kind for place in self._places.values() if place.host.trusted}
            like = [place for place in like if place.kind in trusted] or like
        if not any(place.calls < place.host.slots for place in like):
            is_starting = any(not place.machine for place in self._meeting(needs))
            if (is_starting or self._start_one(needs, beyond_the_limit=not like)) and may_wait and not like:
                return None
        if not like and needs.kind != self._head.kind:
            like = [place for place in self._ready() if needs.can_use(place.host, place.machine)]
        return min(like, key=self._load, default=self._head)

    def _load(self, place: Place) -> tuple[float, bool, int]:
        return place.calls / place.host.slots, place is self._head, place.parts

    def _most_calls(self, place: Place) -> int:
        return MOST_CALLS_FOR_A_SLOT * (self._head_cores if place is self._head else place.host.slots)

    def _ready(self) -> list[Place]:
        return [place for place in self._places.values() if place.machine and place.host.slots]

    def _meeting(self, needs: Needs) -> list[Place]:
        """Those that are starting too."""
        places = self._places.values()
        return [place for place in places if place.host.slots and needs.is_met_by(place.host, place.machine)]

    def _slots(self) -> int:
        return sum(place.host.slots for place in self._places.values())

    def _is_willing(self, host: Host) -> bool:
        return time.monotonic() >= self._resting.get(host.name, 0)

    def _start_enough(self) -> None:
        while self._slots() < self._goals and self._start_one(Needs()):
            pass

    def _start_one(self, needs: Needs, beyond_the_limit: bool = False) -> bool:
        unused = (host for name, host in self._hosts.items() if name not in self._places)
        fitting = (
            h for h in unused if self._is_willing(h) and needs.is_met_by(h, self._machines.get(h.name))
        )
        if not (beyond_the_limit or self._slots() < self._most_slots) or not (host := next(fitting, None)):
            return False
        self._start(host)
        return True

    def _start(self, host: Host) -> None:
        place = self._places[host.name] = Place(host, self._source.start(host))
        Thread(target=self._welcome, args=[place], name="member", daemon=True).start()

    def _welcome(self, place: Place) -> None:
        try:
            machine = place.member.machine()
            if machine.code != self._code:
                raise EnvironmentFault("not_intact", "its Genesis is not the same as the node's")
            if not machine.sandboxes:
                raise EnvironmentFault("no_sandbox", "no sandbox works there")
        except GenesisError as error:
            with self._changed:
                self._resting[place.host.name] = time.monotonic() + RESTING_SECONDS
                self._lose(place, error)
            return
        with self._changed:
            place.machine = self._machines[place.host.name] = machine
            place.used_at = time.monotonic()
            self._changed.notify_all()

    @contextmanager
    def _noticing_loss(self, place: Place) -> Iterator[None]:
        try:
            yield
        except GenesisError as error:
            if error.code in ("actor_unavailable", "not_intact") and place is not self._head:
                with self._changed:
                    self._lose(place, error)
            raise

    def _lose(self, place: Place, cause: object) -> None:
        if self._places.get(place.host.name) is place:
            log.warning("the evaluator on %s was lost: %s", place.host.name, cause)
            metrics.RESTARTS.note(label="evaluator")
            self._remove(place)
            # Its successor begins by deleting the sandboxes that it left.
            if place.had_hidden_tests and place.host.name in self._hosts:
                self._start(place.host)

    def _remove(self, place: Place) -> None:
        del self._places[place.host.name]
        self._source.stop(place.member)
        self._changed.notify_all()

    def _list_hosts(self) -> None:
        if time.monotonic() - self._listed_at < HOSTS_SECONDS:
            return
        hosts = {host.name: host for host in self._source.hosts()}
        with self._changed:
            self._head.host = replace(self._head.host, slots=hosts.pop(HEAD).slots if HEAD in hosts else 0)
            self._hosts, self._listed_at = hosts, time.monotonic()
            self._machines = {name: each for name, each in self._machines.items() if name in hosts}
            self._resting = {name: until for name, until in self._resting.items() if name in hosts}
            for name in self._places.keys() - hosts.keys() - {HEAD}:
                self._lose(self._places[name], "its machine has left the cluster")

    def _cpus_to_ask_for(self) -> int:
        """Nothing is asked of a cluster that has always been large enough."""
        while self._wishes and time.monotonic() - self._wishes[0][0] > WISH_SECONDS:
            self._wishes.popleft()
        parts = sum(p.parts for p in self._places.values()) + max((n for _, n in self._wishes), default=0)
        wanted = min(self._most_slots, self._goals + math.ceil(parts / AT_ONCE))
        offered = self._head.host.slots + sum(host.slots for host in self._hosts.values())
        return wanted if self._asked_for or wanted > offered else 0
