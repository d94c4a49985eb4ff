"""Commands on memory as a whole."""

from typing import Annotated

from typer import Option

from genesis_cluster.frontends.cli.following import connect
from genesis_cluster.frontends.cli.output import AsJson, notify, print_json, print_table, progress_bar, say
from genesis_cluster.v1.memory_pb2 import Overview


def status(as_json: AsJson = False) -> None:
    """Show the projects, the shards, the embedder and any background work."""
    from genesis_cluster.client.projects import advice_on

    with connect() as client:
        here = client.projects.find()
        told = client.projects.has_advised
        _print(client.shards.overview(), as_json, here.project)
    if here.namesake and not told:
        notify(advice_on(here))


def migrate(
    shards: Annotated[int | None, Option(metavar="N", min=1, max=64, help="The number of shards.")] = None,
    embedder: Annotated[
        str | None, Option(metavar="M", help="embedded, embedded:HUB_ID, openai:NAME, ollama:NAME or none.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Change the number of shards or the embedder. With neither, see an interrupted change through."""
    with connect() as client, progress_bar("migrating") as bar:
        task = bar.add_task("")

        def show(now: Overview) -> None:
            total = sum(now.shards)
            bar.update(
                task,
                total=total,
                completed=min(total, now.migrated) if now.migrating else total - now.unembedded,
            )

        overview = client.shards.migrate(shards or 0, embedder, show)
    _print(overview, as_json)


def rebuild(
    abandon_lost: Annotated[
        bool, Option("--abandon-lost", help="Replace shards whose files are gone with empty ones.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Derive every index afresh from the stored memories."""
    with connect() as client:
        _print(client.shards.rebuild(abandon_lost=abandon_lost), as_json)


def _print(overview: Overview, as_json: bool, here: str = "") -> None:
    projects = dict(sorted(overview.projects.items()))
    if as_json:
        print_json(
            {
                "projects": projects,
                **({"project": here} if here else {}),
                "unassigned": list(overview.unassigned),
                "shards": list(overview.shards),
                "missing": list(overview.missing),
                "embedder": overview.embedder.spec,
                "unembedded": overview.unembedded,
                "unlinked": overview.unlinked,
                "migrating": overview.migrating,
                "obstacle": overview.obstacle or None,
            }
        )
        return
    if projects:
        print_table([("PROJECT", "MEMORIES"), *((name, f"{count:,}") for name, count in projects.items())])
    if here:
        say(f"Project here: {here}")
    if overview.unassigned:
        say(f"Of no repository yet: {', '.join(overview.unassigned)}")
        say("`genesis memory merge NAME`, in a repository, gives it such a project's memories.")
    say(f"Embedder: {overview.embedder.spec}")
    say(f"Memories by shard: {', '.join(map(str, overview.shards))}{' (migrating)' * overview.migrating}")
    if overview.unembedded or overview.unlinked:
        say(f"In the background: {overview.unembedded:,} to embed, {overview.unlinked:,} to link")
    for problem in filter(None, (*overview.missing, overview.obstacle)):
        say(problem, colour="yellow")
