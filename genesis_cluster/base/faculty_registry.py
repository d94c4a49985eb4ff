"""Every faculty by name, with its gRPC services and its commands. Nothing here imports one.

The `without` setting takes these names. To add a faculty, add it to `FACULTIES`.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from genesis_cluster.errors import InputError

FACULTY_OFF = "faculty_off"


class Faculty(NamedTuple):
    commands: Sequence[str]
    """As they are typed. `frontends/cli/commands.py` names their modules."""
    services: Mapping[str, str] = {}
    """By name, each with its module in `node/rpc/`, which is also the name of its file in `proto/`."""
    needs: Sequence[str] = ()
    """It is off whenever one of these is."""


FACULTIES = {
    "memory": Faculty(["memory"], {"MemoryService": "memory"}),
    "learning": Faculty(["learn", "dream", "learning", "schemas"], {"DreamService": "dream"}),
    "experiments": Faculty(["experiment", "evolve"], {"ExperimentService": "experiment"}, ["learning"]),
    "trust": Faculty(
        ["trust", "approvals", "approve", "deny", "audit", "act", "rollback"], {"TrustService": "trust"}
    ),
    "tools": Faculty(["tools"], {"ToolService": "tool"}, ["trust"]),
    "mind": Faculty(["mind", "watch-repo"], {"MindService": "mind"}, ["learning", "trust"]),
    "chat": Faculty(["chat", "chats"], {"ChatService": "chat"}, ["memory"]),
    "peers": Faculty(["peer"], {"PeerService": "peer"}, ["memory", "learning"]),
    "improvement": Faculty(["self improve"], needs=["trust"]),
    "introspection": Faculty(["self ask", "self profile"]),
    "command_logs": Faculty(["run"]),
    "backup": Faculty(["backup", "restore"]),
}
ALL = "all"


def known_faculty(name: str) -> str:
    if name != ALL and name not in FACULTIES:
        raise ValueError(f"name {ALL}, or some of {', '.join(FACULTIES)}")
    return name


def switches_against(faculty: str, without: Collection[str]) -> list[str]:
    """The names in `without` that switch it off. It is on if there are none."""
    return [name for name in (ALL, faculty, *FACULTIES[faculty].needs) if name in without]


def require(faculty: str, without: Collection[str]) -> None:
    if switches := switches_against(faculty, without):
        raise InputError(
            FACULTY_OFF,
            f"this needs the faculty `{faculty}`, which is switched off\n"
            f"Take {' and '.join(switches)} out of the setting `without` (GENESIS_WITHOUT), "
            "then run `genesis down`.",
        )


def faculty_of_command(arguments: Sequence[str]) -> str | None:
    typed = {" ".join(arguments[:1]), " ".join(arguments[:2])}
    return next((name for name, faculty in FACULTIES.items() if typed & set(faculty.commands)), None)
