"""What the memory commands share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from genesis_cluster.base.enums import enum_name
from genesis_cluster.faculties.memory.ingestion.fields import local_time
from genesis_cluster.frontends.cli.following import connect
from genesis_cluster.frontends.cli.output import say
from genesis_cluster.v1.memory_pb2 import Kind, Memory, Relation

if TYPE_CHECKING:
    from genesis_cluster.client.memory import ProjectMemory

Project = Annotated[str | None, Option(metavar="P", help="Default: this repository's, or `default`.")]
Id = Annotated[str, Argument(metavar="ID")]
Tags = Annotated[list[str] | None, Option("--tag", metavar="TAG", help="May be repeated.")]

EXCERPT = 400
STANDINGS = {Relation.RELATION_CONTRADICTS: "disputed", Relation.RELATION_SUPERSEDES: "superseded"}


@contextmanager
def memory_of(project: str | None) -> Iterator[ProjectMemory]:
    with connect() as client:
        yield client.memory(project)


def excerpt(text: str, characters: int = EXCERPT) -> str:
    words = " ".join(text.split())
    return words if len(words) <= characters else f"{words[: characters - 3]}..."


def print_memory(memory: Memory, text: str) -> None:
    marks = [
        *dict.fromkeys(STANDINGS.get(link.relation) for link in memory.links if link.incoming),
        f"from peer {memory.origin}" if memory.origin else "",
        "pinned" * memory.pinned,
        "archived" * memory.archived,
        " ".join(f"#{tag}" for tag in memory.tags),
        ", ".join(filter(None, (memory.source, memory.place))),
    ]
    say(
        "  ".join(filter(None, [memory.id, enum_name(Kind, memory.kind), local_time(memory.time), *marks])),
        bold=True,
    )
    say("  " + text.replace("\n", "\n  "))
