"""`genesis self ask` and `profile`. Neither starts a node."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from genesis_cluster.frontends.cli.output import AsJson, print_json, say

app = typer.Typer()

Repo = Annotated[Path | None, Option(metavar="DIR", help="Your project's folder. Default: Genesis itself.")]


@app.command()
def ask(
    question: Annotated[
        list[str],
        Argument(
            metavar="QUESTION",
            help='"what depends on X", "what does X depend on", "the chain from X to Y" or "cycles".',
        ),
    ],
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Answer a question from the import graph, with no model."""
    from genesis_cluster.faculties import introspection

    answer = introspection.ask(" ".join(question), repo)
    print_json({"answer": answer.text, **answer.facts}) if as_json else say(answer.text)


@app.command()
def profile(repo: Repo = None, as_json: AsJson = False) -> None:
    """Describe a project, and suggest what to improve."""
    from genesis_cluster.base.home import Home
    from genesis_cluster.config import load_settings
    from genesis_cluster.faculties.introspection import profile_project

    home = Home.from_environment()
    found = profile_project(repo, load_settings(home), exclude=[home.path])
    if as_json:
        print_json(found)
        return
    say(f"{found['project']}  {found['root']}", bold=True)
    for label, value in _rows(found).items():
        if value:
            say(f"{label:<15}{value}")
    if found["python"]:
        say("\nSuggestions" if found["suggestions"] else "\nNo suggestions.", bold=True)
    for suggestion in found["suggestions"]:
        say(f"- {suggestion['fact']}\n  {suggestion['advice']}")


def _rows(found: dict[str, Any]) -> dict[str, str]:
    def tally(counts: dict[str, int], separator: str = ", ") -> str:
        return separator.join(f"{name} ({count:,})" for name, count in counts.items())

    rows = {
        "Files": f"{found['files']:,}  {tally(found['files_by_type'])}",
        "Folders": tally(found["files_by_folder"]),
        "Manifests": ", ".join(found["manifests"]),
        "Tests": found["test_command"] or "none found",
        "Branch": found["branch"] and f"{found['branch']}, {found['uncommitted_files']} uncommitted",
    }
    if python := found["python"]:
        below = "\n" + " " * 15
        rows |= {
            "Modules": f"{python['modules']:,}, of which tests {python['test_modules']:,}",
            "Lines": f"{python['lines']:,}",
            "Imports": f"{python['imports']:,}",
            "Cycles": f"{python['cycles']}, of which at import time {python['cycles_at_import_time']}",
            "Libraries": tally(python["libraries"]),
            "Most imported": tally(python["most_imported"], below),
            "Largest": tally(python["largest"], below),
        }
    return rows
