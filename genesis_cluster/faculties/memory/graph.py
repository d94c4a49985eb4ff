"""Questions about links, and the settling of conflicts. No model is involved."""

from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from genesis_cluster.errors import InputError
from genesis_cluster.faculties.memory import listings
from genesis_cluster.faculties.memory.decay import weighed
from genesis_cluster.faculties.memory.linking import set_link
from genesis_cluster.faculties.memory.shards import Shards
from genesis_cluster.v1 import memory_pb2 as pb
from genesis_cluster.v1.memory_pb2 import Edge, ExploreRequest, Graph, Link, Memory, Relation
from genesis_cluster.v1.memory_pb2 import ResolveConflictRequest as Resolve

MOST_VISITED = 10_000
MOST_CYCLES = 100
MOST_CONFLICTS = 1000
# What settling a conflict leaves between the two.
SETTLED = (Relation.RELATION_SUPERSEDES, Relation.RELATION_RELATES_TO)
# Whether it is the link's source that rests on its target, or the other way round.
SOURCE_RESTS_ON_TARGET = {
    Relation.RELATION_DEPENDS_ON: True,
    Relation.RELATION_DERIVED_FROM: True,
    Relation.RELATION_EXTENDS: True,
    Relation.RELATION_CAUSED: False,
    Relation.RELATION_SUPPORTS: False,
}


class Links:
    def __init__(self, shards: Shards, clock: Callable[[], float]) -> None:
        self._shards = shards
        self._clock = clock

    def set(self, request: pb.SetLinkRequest) -> Memory:
        if request.source == request.target or request.relation not in Relation.values():
            raise InputError("bad_link", "a link needs two memories and a known relation\nCheck all three.")
        with self._shards.writing(self._shards.project(request.project)) as batch:
            source = batch.require(request.source)
            set_link(batch, source, request.relation, batch.require(request.target))
        return weighed(source.memory, self._clock())

    def explore(self, request: ExploreRequest) -> Graph:
        project = self._shards.project(request.project)
        match request.question:
            case ExploreRequest.QUESTION_NEIGHBOURS:
                graph = self._walk(project, request.id, lambda link: True, steps=1)
            case ExploreRequest.QUESTION_IMPACT:
                graph = self._walk(project, request.id, _leads_to_a_dependant)
            case ExploreRequest.QUESTION_PATH:
                graph = self._path(project, request.id, request.target)
            case ExploreRequest.QUESTION_CYCLES:
                graph = self._cycles(project)
            case _:
                raise InputError("bad_request", "no question was asked\nSet `question`.")
        for memory in graph.memories:
            weighed(memory, self._clock())
        return graph

    def conflicts(self, name: str) -> list[pb.Conflict]:
        project, now = self._shards.project(name), self._clock()
        pairs = [
            (record.memory, link.id)
            for record in self._shards.listed(project + listings.CONFLICT, limit=MOST_CONFLICTS)
            for link in record.memory.links
            if link.relation == Relation.RELATION_CONTRADICTS and not link.incoming
        ][:MOST_CONFLICTS]
        older = self._shards.get(project, (other for _, other in pairs))
        return [
            pb.Conflict(newer=weighed(newer, now), older=weighed(older[other].memory, now))
            for newer, other in pairs
            if other in older
        ]

    def resolve(self, request: Resolve) -> Memory:
        if request.resolution == Resolve.RESOLUTION_REOPEN:
            return self._reopen(request)
        if request.resolution not in (
            Resolve.RESOLUTION_ACCEPT,
            Resolve.RESOLUTION_KEEP,
            Resolve.RESOLUTION_DISMISS,
        ):
            raise InputError("bad_request", "no resolution was given\nChoose accept, keep or dismiss.")
        with self._shards.writing(self._shards.project(request.project)) as batch:
            record = batch.require(request.id)
            open_ = [
                (batch.require(link.id), link.incoming)
                for link in record.memory.links
                if link.relation == Relation.RELATION_CONTRADICTS and request.other in ("", link.id)
            ]
            if not open_:
                raise InputError(
                    "no_conflict", "there is no such conflict\n`genesis memory conflicts` lists them."
                )
            for other, other_is_newer in open_:
                newer, older = (other, record) if other_is_newer else (record, other)
                if request.resolution == Resolve.RESOLUTION_DISMISS:
                    set_link(batch, newer, Relation.RELATION_RELATES_TO, older)
                elif request.resolution == Resolve.RESOLUTION_ACCEPT:
                    set_link(batch, newer, Relation.RELATION_SUPERSEDES, older)
                else:
                    set_link(batch, older, Relation.RELATION_SUPERSEDES, newer)
        return weighed(record.memory, self._clock())

    def _reopen(self, request: Resolve) -> Memory:
        with self._shards.writing(self._shards.project(request.project)) as batch:
            newer = batch.require(request.id)
            if not any(link.id == request.other and link.relation in SETTLED for link in newer.memory.links):
                raise InputError(
                    "no_conflict", "those two have no settled conflict\nOne may have been forgotten since."
                )
            older = batch.require(request.other)
            set_link(batch, newer, Relation.RELATION_CONTRADICTS, older, inferred=True)
        return weighed(newer.memory, self._clock())

    def _walk(
        self,
        project: bytes,
        start: str,
        follows: Callable[[Link], bool],
        steps: int = MOST_VISITED,
        goal: str = "",
    ) -> Graph:
        """Breadth first. Edge n is the one by which memory n + 1 was reached."""
        frontier = [self._shards.require(project, start).memory]
        graph, seen = Graph(memories=frontier), {start}
        while frontier and steps and goal not in seen:
            reached = {
                link.id: _edge(memory, link)
                for memory in reversed(frontier)
                for link in memory.links
                if link.id not in seen and follows(link)
            }
            if len(seen) + len(reached) > MOST_VISITED:
                graph.truncated = True
                break
            records = self._shards.get(project, reached)
            frontier = [records[name].memory for name in reached if name in records]
            graph.memories.extend(frontier)
            graph.edges.extend(reached[memory.id] for memory in frontier)
            seen.update(reached)
            steps -= 1
        return graph

    def _path(self, project: bytes, start: str, goal: str) -> Graph:
        self._shards.require(project, goal)
        walked = self._walk(project, start, lambda link: True, goal=goal)
        arrivals = {
            memory.id: (memory, edge) for memory, edge in zip(walked.memories[1:], walked.edges, strict=True)
        }
        steps: list[tuple[Memory, Edge]] = []
        while goal in arrivals:
            memory, edge = arrivals[goal]
            steps.insert(0, (memory, edge))
            goal = edge.source if edge.target == goal else edge.target
        if goal != start:
            return Graph(truncated=walked.truncated)
        return Graph(memories=[walked.memories[0], *(m for m, _ in steps)], edges=[edge for _, edge in steps])

    def _cycles(self, project: bytes) -> Graph:
        memories = {
            record.memory.id: record.memory for record in self._shards.listed(project + listings.DIRECTED)
        }
        targets = {
            name: {
                link.id: _edge(memory, link)
                for link in memory.links
                if not link.incoming and link.relation in listings.DIRECTED_RELATIONS
            }
            for name, memory in memories.items()
        }
        graph = Graph(truncated=True)
        for _ in range(MOST_CYCLES):
            try:
                TopologicalSorter(targets).prepare()
            except CycleError as error:
                circle = list(pairwise(reversed(error.args[1])))
                graph.edges.extend(targets[source][target] for source, target in circle)
                # With one link less, the next cycle comes to light.
                del targets[circle[0][0]][circle[0][1]]
            else:
                graph.truncated = False
                break
        graph.memories.extend(memories[name] for name in dict.fromkeys(edge.source for edge in graph.edges))
        return graph


def _leads_to_a_dependant(link: Link) -> bool:
    return SOURCE_RESTS_ON_TARGET.get(link.relation) == link.incoming


def _edge(memory: Memory, link: Link) -> Edge:
    source, target = (link.id, memory.id) if link.incoming else (memory.id, link.id)
    return Edge(source=source, relation=link.relation, target=target)
