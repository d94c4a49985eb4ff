"""Where members can run, what a request needs of one, and what each is doing."""

import time
from dataclasses import dataclass, field

from genesis_cluster.core.evaluation.cluster.member import Member
from genesis_cluster.core.evaluation.runs import AT_ONCE
from genesis_cluster.internal.evaluation_pb2 import Machine
from genesis_cluster.v1.workspace_pb2 import Isolation

HEAD = "head"
# A member reads code and reports in one Python process.
MOST_SLOTS = 4


@dataclass(frozen=True)
class Host:
    """Room for one member. A large machine has several."""

    name: str
    machine: str
    slots: int
    """Its CPUs. Each is meant for one verdict, or for two parts of a suite."""
    trusted: bool = False
    """It may be lent hidden tests."""


def hosts_on(machine: str, address: str, cpus: int, trusted: bool) -> list[Host]:
    return [
        Host(f"{address} ({machine[:12]}, CPU {first})", machine, min(MOST_SLOTS, cpus - first), trusted)
        for first in range(0, cpus, MOST_SLOTS)
    ]


@dataclass(frozen=True)
class Needs:
    portable: bool = True
    """The workspace names nothing that only the node's machine has."""
    kind: str = ""
    """That of the machine which took the baseline, if there is one."""
    isolation: Isolation.ValueType = Isolation.ISOLATION_AUTO
    hidden_tests: bool = False
    hidden_tests_later: bool = False

    def can_use(self, host: Host, machine: Machine | None) -> bool:
        """Whatever its kind. A machine that has not described itself yet may turn out to fit."""
        has_sandbox = (
            machine is None
            or self.isolation == Isolation.ISOLATION_AUTO
            or self.isolation in machine.sandboxes
        )
        return has_sandbox and (host.trusted or not self.hidden_tests)

    def is_met_by(self, host: Host, machine: Machine | None) -> bool:
        return self.can_use(host, machine) and (machine is None or self.kind in ("", machine.kind))


@dataclass(eq=False)
class Place:
    host: Host
    member: Member
    machine: Machine | None = None
    """None while the member starts."""
    calls: int = 0
    parts: int = 0
    leases: set[str] = field(default_factory=set)
    """Those that it has served, and may hold something for."""
    had_hidden_tests: bool = False
    used_at: float = field(default_factory=time.monotonic)

    @property
    def kind(self) -> str:
        return self.machine.kind if self.machine else ""

    @property
    def room_for_parts(self) -> int:
        return max(0, AT_ONCE * (self.host.slots - self.calls) - self.parts)

    @property
    def idle_seconds(self) -> float | None:
        return None if self.calls or self.parts or self.leases else time.monotonic() - self.used_at
