"""Commands that put memories in, and take them out."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from genesis_cluster.errors import InputError
from genesis_cluster.faculties.memory.ingestion.fields import KINDS, document_of, kind_named, time_named
from genesis_cluster.frontends.cli.following import connect
from genesis_cluster.frontends.cli.memory.common import Id, Project, Tags, excerpt, memory_of
from genesis_cluster.frontends.cli.output import AsJson, notify, print_json, progress_bar, say
from genesis_cluster.v1.memory_pb2 import Kind, Memory


def add(
    text: Annotated[str, Argument(help="What to remember.")],
    project: Project = None,
    kind: Annotated[
        str | None, Option(metavar="K", help=f"One of {', '.join(KINDS)}. Default: fact.")
    ] = None,
    tags: Tags = None,
    due: Annotated[str | None, Option(metavar="TIME", help="Makes it an event at that time.")] = None,
    thread: Annotated[str, Option(metavar="NAME", help="Adds it to a conversation.")] = "",
    source: Annotated[str, Option(metavar="TEXT", help="Where it came from.")] = "command line",
    confidence: Annotated[float | None, Option(metavar="X", help="From 0 to 1. Default: 0.8.")] = None,
    pin: Annotated[bool, Option("--pin", help="It never fades.")] = False,
    as_json: AsJson = False,
) -> None:
    """Store one memory. A repeat reinforces the first; a secret is refused."""
    details = Memory(tags=tags, thread=thread, source=source, confidence=confidence, pinned=pin)
    details.kind = kind_named(kind) if kind else details.kind
    if due:
        if details.kind not in (Kind.KIND_UNSPECIFIED, Kind.KIND_EVENT):
            raise InputError("bad_usage", "only an event can be due\nLeave out --kind or --due.")
        details.kind = Kind.KIND_EVENT
        details.time.CopyFrom(time_named(due))
    with memory_of(project) as memory:
        stored = memory.remember(text, details)
        if as_json:
            conflicts = list(stored.conflicts)
            print_json(
                {"id": stored.id, "project": memory.project, "repeat": stored.repeat, "conflicts": conflicts}
            )
            return
        say(stored.id)
        notify(f"{'reinforced' if stored.repeat else 'stored'} in project {memory.project}")
        for other in stored.conflicts:
            notify(f"it conflicts with {other}: {excerpt(memory.get(other).text, 100)}")


def import_(
    file: Annotated[Path, Argument(help='JSON lines, such as {"text": "..."}; - reads stdin.')],
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Store many memories. If a line is bad, none is stored."""
    from genesis_cluster.faculties.memory.ingestion.lines import read_lines

    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as opened:
            memories = read_lines(opened, str(file), notify)
    except OSError as error:
        raise InputError("bad_import", f"cannot read {file}: {error.strerror}\nCheck the path.") from None
    with memory_of(project) as memory, progress_bar("importing") as bar:
        task = bar.add_task("", total=len(memories))
        done = memory.import_(memories, lambda count: bar.advance(task, count))
    if done.unknown_ids:
        notify(f"left out links to ids that no memory has: {', '.join(done.unknown_ids[:10])}")
    if as_json:
        print_json({"imported": done.imported, "redacted": done.redacted, "project": memory.project})
    else:
        redacted = f"; secrets were taken out of {done.redacted:,}" if done.redacted else ""
        say(f"Imported {done.imported:,} into project {memory.project}{redacted}.")


def ingest(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help="Files, folders or URLs.")],
    project: Project = None,
    tags: Tags = None,
    as_json: AsJson = False,
) -> None:
    """Put documents in the knowledge base, or bring them up to date."""
    results = []
    with connect() as client:
        for source in sources:
            for result in client.ingest(source, project=project, tags=tags or ()):
                results.append(result)
                if result.skipped:
                    notify(f"left out: {result.skipped}")
                elif not as_json:
                    removed = f", {result.removed:,} removed" if result.removed else ""
                    say(
                        f"{result.source}: {result.passages:,} passage{'s' * (result.passages != 1)}{removed}"
                    )
    if as_json:
        print_json({"passages": sum(each.passages for each in results), "sources": [*map(asdict, results)]})
    elif not results:
        say("There were no files to read.")


def reinforce(
    memory_id: Id,
    project: Project = None,
    pin: Annotated[bool | None, Option("--pin/--unpin", help="A pinned memory never fades.")] = None,
    as_json: AsJson = False,
) -> None:
    """Count a use of a memory, so that it fades more slowly."""
    with memory_of(project) as memory:
        used = memory.reinforce(memory_id, pinned=pin)
    print_json(document_of(used)) if as_json else say(
        f"Reinforced {used.id}{', which is pinned' * used.pinned}."
    )


def forget(
    memory_id: Annotated[str | None, Argument(metavar="[ID]")] = None,
    source: Annotated[str | None, Option(metavar="S", help="Forget an ingested file, folder or URL.")] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Delete a memory for good."""
    if bool(memory_id) == bool(source):
        raise InputError("bad_usage", "give either an id or --source\nTry --help.")
    with memory_of(project) as memory:
        if memory_id:
            memory.forget(memory_id)
        count = memory.forget_source(source) if source else 1
    print_json({"forgotten": count}) if as_json else say(f"Forgot {memory_id or f'{count:,} from {source}'}.")


def export(project: Project = None, as_json: AsJson = False) -> None:
    """Print a project's memories as the JSON lines that `import` reads."""
    with memory_of(project) as memory:
        documents = map(document_of, memory.export())
        if as_json:
            print_json({"project": memory.project, "memories": list(documents)})
        else:
            for document in documents:
                print(json.dumps(document))
