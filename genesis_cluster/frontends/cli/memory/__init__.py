"""`genesis memory`."""

from collections.abc import Callable

import typer

from genesis_cluster.frontends.cli.memory import graph, projects, recalling, storing, upkeep

PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Store": (
        storing.add,
        storing.import_,
        storing.ingest,
        storing.reinforce,
        storing.forget,
        storing.export,
    ),
    "Recall": (
        recalling.search,
        recalling.digest,
        recalling.capsule,
        recalling.knowledge,
        recalling.upcoming,
        recalling.show,
    ),
    "Links": (
        graph.conflicts,
        graph.resolve,
        graph.link,
        graph.neighbours,
        graph.path,
        graph.impact,
        graph.cycles,
    ),
    "Projects": (projects.assign, projects.merge),
    "Shards and embedder": (upkeep.status, upkeep.migrate, upkeep.rebuild),
}

app = typer.Typer(help="Remember and recall, by project.")
for panel, commands in PANELS.items():
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)
