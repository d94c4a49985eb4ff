"""Commands on the links between memories."""

from typing import Annotated, Literal

from typer import Argument, Option

from genesis_cluster.base.enums import enum_name
from genesis_cluster.faculties.memory.ingestion.fields import RELATIONS, document_of, relation_named
from genesis_cluster.frontends.cli.memory.common import Id, Project, excerpt, memory_of
from genesis_cluster.frontends.cli.output import AsJson, notify, print_json, say
from genesis_cluster.v1.memory_pb2 import ExploreRequest, Relation, ResolveConflictRequest

Target = Annotated[str, Argument(metavar="TARGET")]


def conflicts(project: Project = None, as_json: AsJson = False) -> None:
    """List the memories that contradict one another."""
    with memory_of(project) as memory:
        found = memory.conflicts()
    if found.incomplete:
        notify("some imported memories have not been compared yet; ask again later")
    if as_json:
        pairs = [
            {"newer": document_of(each.newer), "older": document_of(each.older)} for each in found.conflicts
        ]
        print_json({"conflicts": pairs, "incomplete": found.incomplete})
        return
    for pair in found.conflicts:
        say(f"newer  {pair.newer.id}  {excerpt(pair.newer.text)}", bold=True)
        say(f"older  {pair.older.id}  {excerpt(pair.older.text)}\n")
    advice = "To settle one: genesis memory resolve ID accept|keep|dismiss"
    say(advice if found.conflicts else f"Project {memory.project} has no open conflicts.")


def resolve(
    memory_id: Id,
    resolution: Annotated[
        Literal["accept", "keep", "dismiss"],
        Argument(case_sensitive=False, help="Accept the newer, keep the older, or let both stand."),
    ],
    other: Annotated[str, Option("--with", metavar="ID", help="Only its conflict with this memory.")] = "",
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Settle a memory's conflicts."""
    chosen = ResolveConflictRequest.Resolution.Value(f"RESOLUTION_{resolution.upper()}")
    with memory_of(project) as memory:
        settled = memory.resolve(memory_id, chosen, other)
    for link in settled.links:
        winner = link.origin if link.incoming else settled.origin
        if winner and link.relation == Relation.RELATION_SUPERSEDES:
            notify(f"Peer {winner}'s memory stands. Prompts have it only if you trust that peer.")
    print_json(document_of(settled)) if as_json else say("Settled.")


def link(
    memory_id: Id,
    relation: Annotated[str, Argument(help=f"One of {', '.join(RELATIONS)}; or none, to unlink.")],
    target: Target,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Link two memories, as in `link A depends_on B`."""
    chosen = Relation.RELATION_UNSPECIFIED if relation.lower() == "none" else relation_named(relation)
    with memory_of(project) as memory:
        linked = memory.link(memory_id, chosen, target)
    print_json(document_of(linked)) if as_json else say("Linked." if chosen else "Unlinked.")


def neighbours(memory_id: Id, project: Project = None, as_json: AsJson = False) -> None:
    """Show what a memory is linked to."""
    _explore(project, ExploreRequest.QUESTION_NEIGHBOURS, "It has no links.", as_json, memory_id)


def path(memory_id: Id, target: Target, project: Project = None, as_json: AsJson = False) -> None:
    """Show a shortest chain of links between two memories."""
    _explore(project, ExploreRequest.QUESTION_PATH, "No links join them.", as_json, memory_id, target)


def impact(memory_id: Id, project: Project = None, as_json: AsJson = False) -> None:
    """Show what rests on a memory, directly or not."""
    _explore(project, ExploreRequest.QUESTION_IMPACT, "Nothing rests on it.", as_json, memory_id)


def cycles(project: Project = None, as_json: AsJson = False) -> None:
    """Show circles of dependence, cause or succession."""
    _explore(project, ExploreRequest.QUESTION_CYCLES, "There are no cycles.", as_json)


def _explore(
    project: str | None, question: ExploreRequest.Question.ValueType, if_empty: str, as_json: bool, *ids: str
) -> None:
    with memory_of(project) as memory:
        graph = memory.explore(question, *ids)
    if graph.truncated:
        notify("the graph is too large to walk in full")
    if as_json:
        edges = [
            {"source": e.source, "relation": enum_name(Relation, e.relation), "target": e.target}
            for e in graph.edges
        ]
        memories = [document_of(each) for each in graph.memories]
        print_json({"edges": edges, "memories": memories, "truncated": graph.truncated})
        return
    labels = {each.id: f"{each.id} ({excerpt(each.text, 50)})" for each in graph.memories}
    for edge in graph.edges:
        relation = enum_name(Relation, edge.relation).replace("_", " ")
        say(f"{labels[edge.source]} {relation} {labels[edge.target]}")
    if not graph.edges:
        say(if_empty)
