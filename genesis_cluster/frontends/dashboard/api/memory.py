"""A project's memories, their links and their decay."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from genesis_cluster.base.enums import enum_name
from genesis_cluster.base.project_names import DEFAULT_PROJECT
from genesis_cluster.faculties.memory import decay
from genesis_cluster.frontends.cli.output import document_of
from genesis_cluster.frontends.dashboard.calls import Area, Document, changes
from genesis_cluster.frontends.dashboard.paging import PAGE, Cursor, page_of
from genesis_cluster.v1 import memory_pb2 as pb

EXCERPT = 400
NEIGHBOURS = 12
FURTHER = 3
CURVE_POINTS = 48
CURVE_DAYS = 800


class Memory(Area):
    def projects(self) -> list[Document]:
        """The one in which the command was typed comes first, and then the largest."""
        here = self.client.projects.of(repo) if (repo := self.context.repo) and Path(repo).is_dir() else ""
        sizes = dict(self.client.shards.overview().projects)
        if here or not sizes:
            sizes.setdefault(here or DEFAULT_PROJECT, 0)
        names = sorted(sizes, key=lambda name: (name != here, -sizes[name], name))
        return [{"name": name, "memories": sizes[name]} for name in names]

    def page(self, project: str, after: Cursor = "") -> Document:
        memories, following = page_of(lambda token: self._fetch(project, token), after)
        return {"memories": [_row(each) for each in memories], "next": following}

    def search(self, project: str, text: str) -> Document:
        found = self.client.memory(project).recall(text, PAGE, only_matches=True)
        rows = [_row(hit.details) | {"id": hit.id, "text": excerpt(hit.text)} for hit in found.hits]
        return {"memories": rows, "keyword_only": found.keyword_only, "partial": found.partial}

    def one(self, project: str, id: str = "") -> Document | None:
        """With two rings of its neighbours. Without an id, the best linked of the project's latest."""
        if not id:
            if not (first := self._fetch(project, "")[0]):
                return None
            id = max(first, key=lambda each: len(each.links)).id
        memory, neighbours = self._around(project, id)
        ring, seen = neighbours[:NEIGHBOURS], {id, *(each["id"] for each in neighbours)}
        for neighbour in ring:
            further = [each for each in self._around(project, neighbour["id"])[1] if each["id"] not in seen]
            neighbour["further"] = further[:FURTHER]
            seen.update(each["id"] for each in further[:FURTHER])
        return {
            # Rounded, or the page would be drawn again each time that it asks.
            "memory": document_of(memory) | {"weight": round(memory.weight, 3), "doubt": _doubt_of(memory)},
            "challengers": [each for each in neighbours if each["id"] in decay.challengers(memory)][
                :NEIGHBOURS
            ],
            "neighbours": ring,
            "left_out": len(neighbours) - len(ring),
            "decay": _decay_of(memory),
        }

    def conflicts(self, project: str) -> Document:
        found = self.client.memory(project).conflicts()
        pairs = [{"newer": _row(each.newer), "older": _row(each.older)} for each in found.conflicts[:PAGE]]
        return {
            "conflicts": pairs,
            "left_out": len(found.conflicts) - len(pairs),
            "incomplete": found.incomplete,
        }

    def curves(self) -> Document:
        """How an unused memory fades. Kinds that fade alike share a curve."""
        alike: dict[int, list[pb.Kind.ValueType]] = {}
        for kind, days in decay.BASE_DAYS.items():
            alike.setdefault(days, []).append(kind)
        curves = [
            {
                "kinds": [enum_name(pb.Kind, kind) for kind in kinds],
                "points": _curve(pb.Memory(kind=kinds[0]), 0, CURVE_DAYS * decay.DAY),
            }
            for kinds in alike.values()
        ]
        return {"curves": curves, "archived_below": decay.ARCHIVE_WEIGHT}

    @changes
    def remember(self, project: str, text: str) -> pb.RememberResponse:
        return self.client.memory(project).remember(text)

    @changes
    def pin(self, project: str, id: str, pinned: bool) -> None:
        self.client.memory(project).reinforce(id, pinned=pinned)

    @changes
    def forget(self, project: str, id: str) -> None:
        self.client.memory(project).forget(id)

    @changes
    def resolve(
        self, project: str, id: str, other: str, how: Literal["accept", "keep", "dismiss", "reopen"]
    ) -> None:
        resolution = pb.ResolveConflictRequest.Resolution.Value(f"RESOLUTION_{how.upper()}")
        self.client.memory(project).resolve(id, resolution, other)

    def _fetch(self, project: str, token: str) -> tuple[Sequence[pb.Memory], str]:
        request = pb.ListMemoriesRequest(project=project, newest_first=True, page_token=token)
        page = self.client.connection.call_memory(lambda memory: memory.ListMemories, request)
        return page.memories, page.next_page_token

    def _around(self, project: str, memory_id: str) -> tuple[pb.Memory, list[Document]]:
        graph = self.client.memory(project).explore(pb.ExploreRequest.QUESTION_NEIGHBOURS, memory_id)
        centre, *others = graph.memories
        return centre, [
            _row(other)
            | {"relation": enum_name(pb.Relation, edge.relation), "incoming": edge.source == other.id}
            for other, edge in zip(others, graph.edges, strict=True)
        ]


def excerpt(text: str) -> str:
    return text[:EXCERPT] + ("…" if len(text) > EXCERPT else "")


def _row(memory: pb.Memory) -> Document:
    return {
        "id": memory.id,
        "text": excerpt(memory.text),
        "kind": enum_name(pb.Kind, memory.kind),
        "time": memory.time.ToJsonString(),
        "weight": round(memory.weight, 2),
        "links": len(memory.links),
        "doubt": _doubt_of(memory),
    }


def _doubt_of(memory: pb.Memory) -> str | None:
    if decay.is_superseded(memory):
        return "superseded"
    return "disputed" if decay.challengers(memory) else None


def _decay_of(memory: pb.Memory) -> Document | None:
    if math.isinf(end := decay.fades_at(memory)):
        return None
    start = memory.refreshed.seconds
    return {
        "points": _curve(memory, start, end),
        "today": round((time.time() - start) / decay.DAY, 1),
        "archived": end,
    }


def _curve(memory: pb.Memory, start: float, end: float) -> list[tuple[float, float]]:
    """Days since `start`, and the weight then."""
    moments = (start + (end - start) * step / CURVE_POINTS for step in range(CURVE_POINTS + 1))
    return [((moment - start) / decay.DAY, decay.weight(memory, moment)) for moment in moments]
