"""Commands that read memory."""

from datetime import datetime, time, timedelta
from itertools import takewhile
from typing import Annotated

from typer import Argument, Option

from genesis_cluster.base.enums import enum_name
from genesis_cluster.faculties.memory.ingestion.fields import document_of, filter_named, local_time
from genesis_cluster.frontends.cli.memory.common import Id, Project, Tags, excerpt, memory_of, print_memory
from genesis_cluster.frontends.cli.output import AsJson, notify, print_json, print_table, say
from genesis_cluster.v1.memory_pb2 import Brief, Filter, Kind, Relation

PARTIAL = "a shard did not answer, so this is partial; see `genesis memory status`"

Query = Annotated[str, Argument(help="Any text.")]
Limit = Annotated[
    int | None, Option("-k", metavar="N", min=1, max=1000, help="The best N, faded memories included.")
]


def search(
    query: Query,
    project: Project = None,
    limit: Limit = None,
    kinds: Annotated[list[str] | None, Option("--kind", metavar="K", help="May be repeated.")] = None,
    tags: Tags = None,
    since: Annotated[str | None, Option(metavar="TIME", help="From this day or time on.")] = None,
    until: Annotated[
        str | None, Option(metavar="TIME", help="To the end of this day, or before this time.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Search by meaning and by words. Without -k, the best ten that have not faded."""
    _search(project, query, limit, filter_named(kinds or [], tags or [], since, until), as_json)


def knowledge(
    query: Annotated[str | None, Argument(help="Default: list the documents.")] = None,
    project: Project = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """Search the knowledge base alone."""
    if query is not None:
        _search(project, query, limit, Filter(kinds=[Kind.KIND_KNOWLEDGE]), as_json)
        return
    with memory_of(project) as memory:
        sources = memory.sources()
    if as_json:
        print_json({"sources": [{"source": each.name, "passages": each.memories} for each in sources]})
    elif sources:
        print_table([("PASSAGES", "SOURCE"), *((str(each.memories), each.name) for each in sources)])
    else:
        say(f"Project {memory.project} has no documents. `genesis memory ingest` adds them.")


def digest(project: Project = None, as_json: AsJson = False) -> None:
    """Sum a project up in about 300 tokens."""
    with memory_of(project) as memory:
        _print_brief(memory.digest(), f"there is nothing to sum up in project {memory.project}", as_json)


def capsule(query: Query, project: Project = None, as_json: AsJson = False) -> None:
    """Print at most 200 tokens that bear on a question, or nothing."""
    with memory_of(project) as memory:
        _print_brief(memory.capsule(query), f"nothing in project {memory.project} bears on that", as_json)


def upcoming(
    project: Project = None,
    days: Annotated[int | None, Option(metavar="N", min=0, max=36500, help="Only the next N days.")] = None,
    as_json: AsJson = False,
) -> None:
    """List dated events from today on, soonest first."""
    today = datetime.combine(datetime.now(), time()).astimezone()
    end = float("inf") if days is None else (today + timedelta(days + 1)).timestamp()
    with memory_of(project) as memory:
        events = list(takewhile(lambda event: event.time.seconds < end, memory.upcoming(today)))
    if as_json:
        print_json({"events": [document_of(event) for event in events]})
    elif events:
        print_table(
            [("DUE", "ID", "EVENT"), *((local_time(e.time), e.id, excerpt(e.text, 100)) for e in events)]
        )
    else:
        say("Nothing is due. `genesis memory add TEXT --due TIME` adds an event.")


def show(memory_id: Id, project: Project = None, as_json: AsJson = False) -> None:
    """Show one memory in full."""
    with memory_of(project) as memory:
        found = memory.get(memory_id)
    document = document_of(found)
    if as_json:
        print_json(document)
        return
    print_memory(found, found.text)
    say(f"weight {found.weight:.2f}, confidence {document['confidence']:g}, uses {found.uses}")
    for link in found.links:
        ends = (link.id, "this") if link.incoming else ("this", link.id)
        say(f" {enum_name(Relation, link.relation).replace('_', ' ')} ".join(ends))


def _search(project: str | None, query: str, limit: int | None, where: Filter, as_json: bool) -> None:
    with memory_of(project) as memory:
        found = memory.recall(query, limit or 0, where)
    if found.partial:
        notify(PARTIAL)
    if as_json:
        hits = [
            document_of(hit.details) | {"text": hit.text, "score": round(hit.score, 4)} for hit in found.hits
        ]
        print_json({"hits": hits, "partial": found.partial, "keyword_only": found.keyword_only})
        return
    for hit in found.hits:
        print_memory(hit.details, excerpt(hit.text))
    if not found.hits:
        notify(f"nothing found in project {memory.project}; `genesis memory status` lists the projects")
    elif found.keyword_only:
        notify("found by keywords alone; see `genesis memory status`")


def _print_brief(brief: Brief, if_empty: str, as_json: bool) -> None:
    if brief.partial:
        notify(PARTIAL)
    if as_json:
        print_json({"text": brief.text, "ids": list(brief.ids), "partial": brief.partial})
    else:
        say(brief.text) if brief.text else notify(if_empty)
